// Compares the benchmarks of stored runs: two of them, or one with those of the commit where it left a branch.
#pragma once

#include "analysis/comparison.hpp"
#include "store/history.hpp"

namespace testd {

struct BaselineOutcome {
    std::vector<Problem> regressions;
    std::string summary;
};

/// Throws UsageError if neither git nor the store knows the request's baseline branch.
void check_baseline(Store& store, const RunRequest& request);

/// The base is the nearest commit of the baseline branch, among the run's ancestors, that has stored benchmarks from
/// the same model of GPU.
BaselineOutcome compare_with_baseline(Store& store, RunId run, const RunRequest& request);

/// The benchmarks of two stored runs, side by side. Throws UsageError if one is missing.
Comparisons compare_runs(Store& store, const ComparisonQuery& query);

/// The benchmarks of the latest runs on that model of GPU.
Page<PastTimes> recent_times(Store& store, const TimesQuery& query);

/// With `with_suites`, each name starts with its suite's.
Side history_of(const std::vector<PastTimes>& benchmarks, bool with_suites);
Side benchmarks_of(const RunReport& report, bool with_suites);

/// Leaves in each report only the cases that are benchmarks. One that went wrong has no time, and is taken for a
/// benchmark if its framework says so, if it has a time on the other side, or if all that passed in its suite have.
void keep_benchmarks(RunReport& base, RunReport& candidate);

bool has_several_suites(const RunReport& report);

} // namespace testd
