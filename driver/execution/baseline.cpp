#include "execution/baseline.hpp"

#include "model/error.hpp"
#include "report/comparison.hpp"
#include "store/history.hpp"

#include <fmt/format.h>

#include <ranges>

namespace testd {
namespace {

constexpr std::size_t most_runs = 20;
constexpr std::string_view after_suite = ": ";

void add_report(Side& side, const RunReport& report, bool with_suites) {
    for (const auto& result : report.cases) {
        add_launches(side, result, report.run.provenance.gpus,
                     with_suites ? result.suite + std::string(after_suite) : "");
    }
}

/// Only their times: that a case once failed says nothing of them.
Side times_of(Store& store, const std::vector<RunId>& newest_first, bool with_suites) {
    Side side;
    for (const auto id : newest_first | std::views::reverse) {
        auto report = store.report(id, Store::Cases::measured).value_or(RunReport{});
        std::erase_if(report.cases, [](const CaseResult& result) {
            const auto& measurements = result.deciding_attempt().measurements;
            return result.status != Status::passed ||
                   std::ranges::contains(measurements, foreign_processes, &Measurement::name);
        });
        add_report(side, report, with_suites);
    }
    return side;
}

std::string model_of(const std::vector<Gpu>& gpus) { return gpus.empty() ? "" : gpus.front().name; }

} // namespace

Side benchmarks_of(const RunReport& report, bool with_suites) {
    Side side;
    add_report(side, report, with_suites);
    return side;
}

Side recent_benchmarks(Store& store, const std::vector<Gpu>& gpus, const std::vector<RunId>& except, bool with_suites,
                       const std::string& project) {
    auto runs = store.benchmark_runs(project, model_of(gpus), std::nullopt, most_runs + except.size());
    std::erase_if(runs, [&](RunId id) { return std::ranges::contains(except, id); });
    return times_of(store, runs, with_suites);
}

Comparisons compare_runs(Store& store, RunId base, RunId candidate, const GateRules& rules) {
    const auto load = [&](RunId id) {
        auto report = store.report(id, Store::Cases::measured);
        if (!report) throw UsageError(fmt::format("there is no run {}", id));
        return std::move(*report);
    };
    const auto before = benchmarks_of(load(base), true);
    auto after = load(candidate);
    // A benchmark that went wrong has no time.
    for (const auto& failure : marked_failures(store, candidate, 0, after.run.total).items) {
        if (before.contains(failure.suite + std::string(after_suite) + failure.name))
            after.cases.push_back(
                {.suite = failure.suite, .name = failure.name, .status = failure.status, .message = failure.message});
    }
    const auto& provenance = after.run.provenance;
    return {compare({before}, {benchmarks_of(after, true)},
                    recent_benchmarks(store, provenance.gpus, {candidate}, true, provenance.project), rules)};
}

BaselineOutcome compare_with_baseline(Store& store, RunId run, const std::vector<std::string>& commits,
                                      const GateRules& rules) {
    const auto report = store.report(run, Store::Cases::measured).value_or(RunReport{});
    const auto& gpus = report.run.provenance.gpus;
    const auto candidate = benchmarks_of(report, true);
    if (candidate.empty()) return {.summary = "nothing was compared with the baseline: the run has no benchmark"};

    for (const auto& commit : commits) {
        // A commit is the same source, whatever its checkout is called.
        auto runs = store.benchmark_runs("", model_of(gpus), commit, most_runs);
        std::erase(runs, run);
        auto base = times_of(store, runs, true);
        // This run may have been given fewer targets, or a filter.
        std::erase_if(base, [&](const auto& entry) { return !candidate.contains(entry.first); });
        if (base.empty()) continue;

        const auto comparisons = compare(
            {base}, {candidate}, recent_benchmarks(store, gpus, {run}, true, report.run.provenance.project), rules);
        BaselineOutcome outcome{
            .summary = fmt::format("benchmarks against {:.8}: {}", commit, render_comparison_counts(comparisons))};
        for (const auto& comparison : comparisons) {
            if (comparison.verdict != Change::slower) continue;
            const auto suite_size = comparison.name.find(after_suite);
            outcome.regressions.push_back(
                {.suite = comparison.name.substr(0, suite_size),
                 .kind = ProblemKind::regression,
                 .message = fmt::format("{} is slower than at {:.8}: {}",
                                        comparison.name.substr(suite_size + after_suite.size()), commit,
                                        render_change(comparison))});
        }
        return outcome;
    }
    return {
        .summary = fmt::format(
            "nothing was compared: the store has none of these benchmarks from this model of GPU at {:.8} or before",
            commits.front())};
}

} // namespace testd
