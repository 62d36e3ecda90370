// What a run is asked to do.
#pragma once

#include "model/outcome.hpp"

#include <string>
#include <vector>

namespace testd {

enum class Isolation : std::uint8_t { automatic, per_case };

constexpr auto names(Isolation /*tag*/) { return std::to_array<std::string_view>({"auto", "case"}); }

/// A tool of compute-sanitizer's.
enum class Sanitizer : std::uint8_t { memcheck, racecheck, initcheck, synccheck };

constexpr auto names(Sanitizer /*tag*/) {
    return std::to_array<std::string_view>({"memcheck", "racecheck", "initcheck", "synccheck"});
}

struct Shard {
    std::size_t index = 1; ///< From 1.
    std::size_t count = 1;
    std::string durations; ///< A file that all shards balance by.
    std::string key;       ///< Shards that report to one daemon under one key form one run.
};

/// Which entries of a build folder or manifest run. The patterns are regular expressions, as CTest's are.
struct EntryChoice {
    std::string names;
    std::string excluded_names;
    std::vector<std::string> labels; ///< Each must match a label.
    std::vector<std::string> excluded_labels;
    std::string configuration;
    bool benchmarks = false; ///< Meson's benchmarks, in place of its tests.
};

struct SlurmRequest {
    bool enabled = false;
    std::size_t tasks = 0; ///< 0 leaves it to the planner.
    std::string partition;
    std::string account;
    std::string time_limit;
    std::vector<std::string> options; ///< For sbatch.
};

inline constexpr double default_timeout_s = 300;

struct RunRequest {
    std::vector<std::string> targets;
    std::vector<std::string> args;
    std::string directory; ///< Where the children run, and where relative targets start.
    std::string framework;
    std::vector<std::string> filters;
    EntryChoice entries;
    std::vector<std::string> expected_faults;
    Isolation isolation = Isolation::automatic;
    Shard shard;
    std::size_t jobs = 0; ///< 0 leaves it to the host.
    std::size_t repeat = 1;
    std::optional<double> timeout_s; ///< With none, a project's own holds, or else `default_timeout_s`.
    std::string baseline;            ///< A branch, with whose benchmarks this run's are compared.
    double min_effect = 0.02;
    bool fail_fast = false;
    bool allow_flaky = false;
    bool rerun_failed = false;
    bool require_gpu = false;
    bool diagnose = true;
    std::optional<Sanitizer> sanitizer;
    std::string suppressions; ///< A file of compute-sanitizer's.
    SlurmRequest slurm;
    int priority = 0; ///< Among the runs of one daemon, higher goes first.

    /// What the run is filed under. Git supplies the first three where they are empty.
    std::string project;
    std::string branch;
    std::string commit;
    bool modified = false; ///< The source that was built differed from the commit.
    std::vector<std::string> tags;

    /// NAME=VALUE for every child. The values may be secrets, so they are never written as JSON.
    std::vector<std::string> environment;

    [[nodiscard]] bool fails_on(Status status) const {
        return status == Status::flaky ? !allow_flaky : status != Status::passed && status != Status::skipped;
    }
};

} // namespace testd
