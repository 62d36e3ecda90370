#include "execution/baseline.hpp"

#include "analysis/history.hpp"
#include "model/error.hpp"
#include "projects/git.hpp"
#include "report/comparison.hpp"
#include "store/coverage.hpp"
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

/// The run's benchmarks that passed with the card to themselves.
RunReport sound_times(Store& store, RunId id) {
    auto report = store.report(id, Store::Cases::measured).value_or(RunReport{});
    std::erase_if(report.cases, [](const CaseResult& result) {
        const auto& measurements = result.deciding_attempt().measurements;
        return result.status != Status::passed ||
               std::ranges::contains(measurements, foreign_processes, &Measurement::name);
    });
    return report;
}

/// The times in those runs, under the names that they have in the run `subject`.
Side times_of(Store& store, const std::vector<RunId>& newest_first, RunId subject, bool with_suites) {
    Side side;
    for (const auto id : newest_first | std::views::reverse) {
        if (id == subject) continue;
        auto report = sound_times(store, id);
        name_suites_as_in(store.database(), subject, report);
        for (const auto& result : report.cases)
            add_launches(side, result, report.run.provenance.gpus, prefix_of(result.suite, with_suites));
    }
    return side;
}

std::vector<RunId> recent_runs(Store& store, const TimesQuery& query) {
    auto runs = store.benchmark_runs(query.project, query.gpu, std::nullopt, most_runs + 1);
    std::erase(runs, query.except);
    runs.resize(std::min(runs.size(), most_runs));
    return runs;
}

/// A project's latest times on the run's model of GPU.
Side noise_for(Store& store, const Run& run, const std::string& project, bool with_suites) {
    return times_of(store, recent_runs(store, {project, run.provenance.gpu_model(), run.id}), run.id, with_suites);
}

/// The cases with a time in full, and of the others the name, status and message.
RunReport load_side(Store& store, RunId id, const std::vector<std::string>& filters) {
    auto report = store.report(id, Store::Cases::measured);
    if (!report) throw UsageError(fmt::format("there is no run {}", id));
    std::set<std::size_t> known;
    known.insert_range(report->cases | std::views::transform(&CaseResult::index));
    report->run.counts.each([&](Status status, std::size_t count) {
        if (count == 0 || !is_failure(status)) return;
        for (auto& [sequence, result] : store.results({.run = id, .status = status, .with_logs = false})) {
            if (!known.insert(result.index).second) continue;
            result.message = headline_of(result.message);
            report->cases.push_back(std::move(result));
        }
    });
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

/// "main" for "origin/main", since runs are filed under that.
std::string local_name(const std::string& branch) {
    constexpr std::string_view remote = "origin/";
    return branch.starts_with(remote) ? branch.substr(remote.size()) : branch;
}

/// The commit at which the run left the baseline branch, and then its ancestors. Git is asked first. The store's graph
/// serves for an upload, a shallow clone, and a run whose checkout is on another host.
std::vector<std::string> baseline_commits(Store& store, const Run& run, const RunRequest& request) {
    std::vector<std::string> commits;
    if (run.origin == Origin::here) commits = merge_base_history(revision_of(request), request.policy.baseline);
    if (!commits.empty()) return commits;
    for (const auto& each : lineage(store.database(), run.id) | std::views::drop(1)) {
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
    std::map<std::pair<std::string, std::string>, std::vector<double>> seconds;
    for (const auto id : recent_runs(store, query) | std::views::reverse) {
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
            if (has_time || result.is_benchmark) timed.emplace(result.suite, result.name);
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
    name_suites_as_in(store.database(), query.candidate, base);
    keep_benchmarks(base, candidate);
    const bool with_suites = has_several_suites(base) || has_several_suites(candidate);
    auto comparisons = compare({benchmarks_of(base, with_suites)}, {benchmarks_of(candidate, with_suites)},
                               noise_for(store, candidate.run, candidate.run.provenance.project, with_suites),
                               {.min_effect = query.min_effect});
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
    const auto commits = baseline_commits(store, report.run, request);
    // An earlier run may have had a filter, so each benchmark takes the nearest commit that has it. A commit is the
    // same source whatever its checkout was called, so other projects' runs serve where this one has none.
    const std::array projects{provenance.project, std::string()};
    Side base;
    std::string nearest;
    for (const auto& [commit, project] : std::views::cartesian_product(commits, projects)) {
        auto found =
            times_of(store, store.benchmark_runs(project, provenance.gpu_model(), commit, most_runs), run, true);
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
    auto noise = noise_for(store, report.run, provenance.project, true);
    std::erase_if(noise, [](const auto& entry) { return !noise_of(entry.second.times); });
    if (noise.empty()) noise = noise_for(store, report.run, "", true);
    return outcome_of(compare({base}, {candidate}, noise, {.min_effect = request.policy.min_effect}), nearest);
}

} // namespace testd
