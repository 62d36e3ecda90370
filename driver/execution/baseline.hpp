// Holds a run's benchmarks to those that are stored for the commit where it left a branch.
#pragma once

#include "analysis/comparison.hpp"
#include "store/store.hpp"

namespace testd {

struct BaselineOutcome {
    std::vector<Problem> regressions;
    std::string summary;
};

/// `commits` are the merge base and its ancestors, nearest first. The first that has stored benchmarks from the same
/// model of GPU is the base.
BaselineOutcome compare_with_baseline(Store& store, RunId run, const std::vector<std::string>& commits,
                                      const GateRules& rules);

/// The benchmarks of two stored runs, side by side. Throws UsageError if one is missing.
Comparisons compare_runs(Store& store, RunId base, RunId candidate, const GateRules& rules);

/// The benchmarks of the latest runs on that model of GPU, but for the runs in `except`, oldest first.
Side recent_benchmarks(Store& store, const std::vector<Gpu>& gpus, const std::vector<RunId>& except, bool with_suites,
                       const std::string& project = "");

/// With `with_suites`, each name starts with its suite's.
Side benchmarks_of(const RunReport& report, bool with_suites);

} // namespace testd
