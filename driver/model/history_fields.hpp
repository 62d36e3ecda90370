// The JSON names of history.
#pragma once

#include "model/history.hpp"
#include "model/json.hpp"
#include "model/run_fields.hpp"

namespace testd {

/// What the routes of history answer with.
using HistoryAnswers = std::tuple<CaseRecord, Page<MarkedFailure>, Page<PastTimes>, Page<Project>, Page<RankedCase>,
                                  Page<Series>, Page<SkipGroup>, RunChanges, RunTimeline, Trend>;

void fields(auto& io, Project& project) {
    io("name", project.name);
    io("runs", project.runs);
    io("latest_run", project.latest_run);
    io("branches", project.branches);
    io("gpus", project.gpus);
}

void fields(auto& io, PastOutcome& outcome) {
    io("run", outcome.run);
    io("index", outcome.index);
    io("created_at", outcome.created_at);
    io("commit", outcome.commit);
    io("modified", outcome.modified);
    io("branch", outcome.branch);
    io("gpu", outcome.gpu);
    io("sanitizer", outcome.sanitizer);
    io("status", outcome.status);
    io("duration_s", outcome.duration);
    io("message", outcome.message);
}

void fields(auto& io, CaseFigures& figures) {
    io("runs", figures.runs);
    io("failures", figures.failures);
    io("flakes", figures.flakes);
    io.derived("flake_rate", figures.flake_rate());
    io("duration_s", figures.median);
    io("longest_s", figures.longest);
    io("own_s", figures.own_median);
}

void fields(auto& io, CaseKey& key) {
    io("project", key.project);
    io("suite", key.suite);
    io("name", key.name);
}

void fields(auto& io, CaseRecord& record) {
    fields(io, record.key);
    fields(io, record.figures);
    io("items", record.outcomes);
    io("next", record.next);
    io("has_newer", record.has_newer);
    io("others", record.others);
}

void fields(auto& io, CaseInRun& place) {
    io("suite", place.suite);
    io("name", place.name);
    io("run", place.run);
    io("index", place.index);
}

void fields(auto& io, RankedCase& ranked) {
    fields(io, ranked.latest);
    fields(io, ranked.figures);
    io("statuses", ranked.statuses);
}

void fields(auto& io, SkipGroup& group) {
    io("reason", group.reason);
    io("count", group.count);
    io("cases", group.cases);
}

void fields(auto& io, ProjectHealth& health) {
    io("project", health.project);
    io("flakiest", health.flakiest);
    io("slowest", health.slowest);
    io("skips", health.skips);
    io("more_flaky", health.more_flaky);
    io("more_skips", health.more_skips);
}

void fields(auto& io, CaseState& state) {
    io("index", state.index);
    io("status", state.status);
    io("duration_s", state.duration);
    io("cached", state.cached);
}

void fields(auto& io, CaseChange& change) {
    io("change", change.shift);
    io("suite", change.suite);
    io("name", change.name);
    io("before", change.before);
    io("after", change.after);
}

void fields(auto& io, ShiftCounts& counts) {
    for (auto [name, count] : std::views::zip(names(Shift{}), counts.of)) io(name, count);
}

void fields(auto& io, RunChanges& changes) {
    io("base", changes.base);
    io("run", changes.run);
    io("counts", changes.counts);
    io("uncompared", changes.uncompared);
    io("items", changes.items);
    io("next", changes.next);
}

void fields(auto& io, Series& series) {
    io("project", series.project);
    io("suite", series.suite);
    io("name", series.name);
    io("case", series.case_name);
    io("unit", series.unit);
    io("gpu", series.gpu);
    io("branch", series.branch);
    io("run", series.run);
    io("index", series.index);
    io("value", series.value);
    io("recent", series.recent);
}

void fields(auto& io, TrendPoint& point) {
    io("run", point.run);
    io("index", point.index);
    io("created_at", point.created_at);
    io("commit", point.commit);
    io("branch", point.branch);
    io("value", point.value);
    io("low", point.low);
    io("high", point.high);
    io("doubtful", point.doubtful);
}

void fields(auto& io, Step& step) {
    io("point", step.point);
    io("run", step.run);
    io("commit", step.commit);
    io("previous_point", step.previous_point);
    io("previous_commit", step.previous_commit);
    io("untested", step.untested);
    io("before", step.before);
    io("after", step.after);
    io.derived("change", (step.after / step.before) - 1);
}

void fields(auto& io, Trend& trend) {
    io("series", trend.series);
    io("branch", trend.branch);
    io("points", trend.points);
    io("steps", trend.steps);
    io("too_few", trend.too_few);
    io("next", trend.next);
}

void fields(auto& io, PastTimes& times) {
    io("suite", times.suite);
    io("name", times.name);
    io("seconds", times.seconds);
}

void fields(auto& io, ChildSpan& span) {
    fields(io, span.life);
    io("whole", span.is_whole);
    io("cases", span.cases);
    io("in_cases_s", span.in_cases);
    io("status", span.status);
    io("case", span.worst_case);
}

void fields(auto& io, PhaseTime& spent) {
    io("phase", spent.phase);
    io("duration_s", spent.time);
}

void fields(auto& io, RunTimeline& timeline) {
    io("items", timeline.children);
    io.derived("next", std::optional<std::string>());
    io("phases", timeline.phases);
    io("advice", timeline.advice);
}

void fields(auto& io, Pruning& pruning) {
    io("dry_run", pruning.dry_run);
    io("runs", pruning.runs);
    io("results", pruning.results);
    io("bytes_before", pruning.bytes_before);
    io("bytes_after", pruning.bytes_after);
}

} // namespace testd
