#include "execution/baseline.hpp"

#include "model/error.hpp"
#include "projects/git.hpp"
#include "report/comparison.hpp"
#include "store/history.hpp"
#include "store/lineage.hpp"

#include <fmt/format.h>

#include <ranges>
#include <set>

namespace testd {
namespace {

constexpr std::size_t most_runs = 20;
constexpr std::string_view after_suite = ": ";

std::string prefix_of(const std::string& suite, bool with_suites) {
    return with_suites ? suite + std::string(after_suite) : "";
}

/// Only the cases with a sound time: that a case once failed says nothing of it.
RunReport sound_times(Store& store, RunId id) {
    auto report = store.report(id, Store::Cases::measured).value_or(RunReport{});
    std::erase_if(report.cases, [](const CaseResult& result) {
        const auto& measurements = result.deciding_attempt().measurements;
        return result.status != Status::passed ||
               std::ranges::contains(measurements, foreign_processes, &Measurement::name);
    });
    return report;
}

Side times_of(Store& store, const std::vector<RunId>& newest_first) {
    Side side;
    for (const auto id : newest_first | std::views::reverse) {
        const auto report = sound_times(store, id);
        for (const auto& result : report.cases)
            add_launches(side, result, report.run.provenance.gpus, prefix_of(result.suite, true));
    }
    return side;
}

Side noise_for(Store& store, const Run& run, bool with_suites) {
    return history_of(recent_times(store, {run.provenance.project, run.provenance.gpu_model(), run.id}).items,
                      with_suites);
}

/// Its cases with a time, and the others in brief.
RunReport load_side(Store& store, RunId id, const std::vector<std::string>& filters) {
    auto report = store.report(id, Store::Cases::measured);
    if (!report) throw UsageError(fmt::format("there is no run {}", id));
    std::set<std::size_t> known;
    known.insert_range(report->cases | std::views::transform(&CaseResult::index));
    for (const auto& failure : marked_failures(store, id, 0, report->run.total).items) {
        if (!known.insert(failure.index).second) continue;
        report->cases.push_back(
            {.suite = failure.suite, .name = failure.name, .status = failure.status, .message = failure.message});
    }
    each_case(store, id, 0, report->run.total + 1, [&](const CaseRow& row) {
        if (!known.contains(row.index)) {
            report->cases.push_back({.suite = std::string(row.suite),
                                     .name = std::string(row.name),
                                     .status = row.status,
                                     .message = std::string(row.reason)});
        }
    });
    std::erase_if(report->cases,
                  [&](const CaseResult& result) { return !filters.empty() && !matches_any(filters, result.name); });
    return std::move(*report);
}

/// As runs are filed under it.
std::string local_name(const std::string& branch) {
    constexpr std::string_view remote = "origin/";
    return branch.starts_with(remote) ? branch.substr(remote.size()) : branch;
}

/// Nearest first. Git knows best where the run left the branch; an upload or a shallow clone leaves that to the store.
std::vector<std::string> baseline_commits(Store& store, RunId run, const RunRequest& request) {
    auto commits = merge_base_history(revision_of(request), request.policy.baseline);
    if (!commits.empty()) return commits;
    for (const auto& each : lineage(store.database(), run) | std::views::drop(1)) {
        const auto& facts = each.run.facts;
        if (facts.branch == local_name(request.policy.baseline) && !facts.commit.empty())
            commits.push_back(facts.commit);
    }
    return commits;
}

BaselineOutcome outcome_of(const std::vector<Comparison>& comparisons, const std::string& commit) {
    BaselineOutcome outcome{
        .summary = fmt::format("benchmarks against {:.8}: {}", commit, render_comparison_counts(comparisons))};
    for (const auto& comparison : comparisons) {
        if (comparison.verdict != Change::slower) continue;
        const auto suite_size = comparison.name.find(after_suite);
        outcome.regressions.push_back({.suite = comparison.name.substr(0, suite_size),
                                       .kind = ProblemKind::regression,
                                       .message = fmt::format("{} is slower than at {:.8}: {}",
                                                              comparison.name.substr(suite_size + after_suite.size()),
                                                              commit, render_change(comparison))});
    }
    return outcome;
}

} // namespace

Side benchmarks_of(const RunReport& report, bool with_suites) {
    Side side;
    for (const auto& result : report.cases)
        add_launches(side, result, report.run.provenance.gpus, prefix_of(result.suite, with_suites));
    return side;
}

Page<PastTimes> recent_times(Store& store, const TimesQuery& query) {
    auto runs = store.benchmark_runs(query.project, query.gpu, std::nullopt, most_runs + 1);
    std::erase(runs, query.except);
    std::map<std::pair<std::string, std::string>, std::vector<double>> seconds;
    for (const auto id : runs | std::views::take(most_runs) | std::views::reverse) {
        const auto report = sound_times(store, id);
        for (const auto& result : report.cases) {
            Side side;
            add_launches(side, result, report.run.provenance.gpus);
            for (const auto& [name, launches] : side)
                seconds[{result.suite, name}].append_range(launches.times | std::views::transform(&Measurement::value));
        }
    }
    Page<PastTimes> page;
    for (auto& [names, times] : seconds) page.items.push_back({names.first, names.second, std::move(times)});
    return page;
}

Side history_of(const std::vector<PastTimes>& benchmarks, bool with_suites) {
    Side side;
    for (const auto& [suite, name, seconds] : benchmarks) {
        auto& times = side[prefix_of(suite, with_suites) + name].times;
        for (const double each : seconds) times.push_back({.value = each});
    }
    return side;
}

void keep_benchmarks(RunReport& base, RunReport& candidate) {
    std::set<std::pair<std::string, std::string>> timed;
    std::map<std::string, bool> all_timed; ///< By suite, for those with a pass.
    for (const auto* report : {&base, &candidate}) {
        for (const auto& result : report->cases) {
            const bool has_time = result.has_benchmark_time();
            if (has_time) timed.emplace(result.suite, result.name);
            if (result.status == Status::passed && !is_cached(result))
                all_timed.try_emplace(result.suite, true).first->second &= has_time;
        }
    }
    const auto is_test = [&](const CaseResult& result) {
        return !timed.contains({result.suite, result.name}) && !all_timed[result.suite];
    };
    // Programs that are compared may have different names.
    if (!base.cases.empty() && !candidate.cases.empty() && !has_several_suites(base) &&
        !has_several_suites(candidate)) {
        for (const auto& [suite, name] : auto(timed)) {
            timed.emplace(base.cases.front().suite, name);
            timed.emplace(candidate.cases.front().suite, name);
        }
    }
    std::erase_if(base.cases, is_test);
    std::erase_if(candidate.cases, is_test);
}

bool has_several_suites(const RunReport& report) {
    return std::ranges::any_of(report.cases,
                               [&](const CaseResult& result) { return result.suite != report.cases.front().suite; });
}

Comparisons compare_runs(Store& store, const ComparisonQuery& query) {
    check_min_effect(query.min_effect);
    const auto lines = split(query.filters, '\n');
    const std::vector<std::string> filters(lines.begin(), lines.end());
    const Transaction snapshot(store.database(), Transaction::Mode::read);
    auto base = load_side(store, query.base, filters);
    auto candidate = load_side(store, query.candidate, filters);
    keep_benchmarks(base, candidate);
    const bool with_suites = has_several_suites(base) || has_several_suites(candidate);
    auto comparisons = compare({benchmarks_of(base, with_suites)}, {benchmarks_of(candidate, with_suites)},
                               noise_for(store, candidate.run, with_suites), {.min_effect = query.min_effect});
    const auto& any = candidate.cases.empty() ? base.cases : candidate.cases;
    for (auto& each : comparisons)
        each.suite = with_suites ? each.name.substr(0, each.name.find(after_suite)) : any.front().suite;
    return {std::move(comparisons)};
}

void check_baseline(Store& store, const RunRequest& request) {
    const auto& branch = request.policy.baseline;
    if (branch.empty() || !merge_base_history(revision_of(request), branch).empty()) return;
    if (!store.runs({.project = project_of(request), .branch = local_name(branch)}).empty()) return;
    throw UsageError(fmt::format("git finds no merge base of HEAD and {}, and the store has no run of it: run in a "
                                 "checkout that has that branch and its history",
                                 branch));
}

BaselineOutcome compare_with_baseline(Store& store, RunId run, const RunRequest& request) {
    const auto report = store.report(run, Store::Cases::measured).value_or(RunReport{});
    const auto& provenance = report.run.provenance;
    const auto candidate = benchmarks_of(report, true);
    if (candidate.empty()) return {.summary = "nothing was compared with the baseline: the run has no benchmark"};
    const auto commits = baseline_commits(store, run, request);
    // An earlier run may have had a filter, so each benchmark takes the nearest commit that has it.
    Side base;
    std::string nearest;
    for (const auto& commit : commits) {
        auto runs = store.benchmark_runs(provenance.project, provenance.gpu_model(), commit, most_runs);
        std::erase(runs, run);
        auto found = times_of(store, runs);
        std::erase_if(found, [&](const auto& entry) { return !candidate.contains(entry.first); });
        if (nearest.empty() && !found.empty()) nearest = commit;
        base.merge(found);
        if (base.size() == candidate.size()) break;
    }
    if (base.empty()) {
        return {
            .summary = fmt::format(
                "nothing was compared: the store has none of these benchmarks from this model of GPU at {} or before",
                commits.empty() ? request.policy.baseline : commits.front().substr(0, 8))};
    }
    return outcome_of(
        compare({base}, {candidate}, noise_for(store, report.run, true), {.min_effect = request.policy.min_effect}),
        nearest);
}

} // namespace testd
