// What a run is asked to do.
#pragma once

#include "model/text.hpp"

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
    std::string setup;       ///< One of Meson's test set-ups.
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

/// The gpu-testd.toml from which named targets take their settings, and whose quarantine holds.
struct SettingsFile {
    std::string file;
    std::string text;          ///< If not empty, it stands for the file, which an upload need not hold.
    std::string upload_folder; ///< Where that upload was made. Empty for any other run.
    std::string profile;       ///< The [profile.NAME] whose options were applied.
};

/// What there is to run, how it is started, and which of its cases are wanted.
struct Selection {
    std::vector<std::string> targets;
    std::vector<std::string> args;
    std::string directory; ///< Where the children run, and where relative targets start.
    std::string framework;
    std::string launcher; ///< Such as "mpiexec -n 2".
    std::string python;   ///< Runs `-m pytest`. If empty, the pytest on PATH is used.
    std::vector<std::string> filters;
    std::vector<std::string> excludes;
    EntryChoice entries;
    SettingsFile settings;
    std::vector<std::string> variables; ///< NAME=VALUE for every child, from a preset.
    Shard shard;
    bool builds = false; ///< The build folders of the targets are brought up to date first.
    bool rerun_failed = false;
    bool changed = false;     ///< Cases that passed before with the same inputs are left out.
    bool whole_units = false; ///< With `changed`: the cases of a unit are left out together, or not at all.

    /// NAME=VALUE for every child. The values may be secrets, so they are never written as JSON.
    std::vector<std::string> environment;
    std::vector<std::string> environment_names; ///< Only their names. A stored run keeps these.

    /// Whether the filters and the exclusions leave a case of that name in.
    [[nodiscard]] bool wants(const std::string& name) const {
        return (filters.empty() || matches_any(filters, name)) && !matches_any(excludes, name);
    }
};

/// How cases are arranged in processes, and how their attempts become verdicts.
struct Policy {
    std::vector<std::string> expected_faults;
    Isolation isolation = Isolation::automatic;
    bool split = false;
    std::size_t repeat = 1;
    std::optional<std::size_t> retries;
    std::optional<double> timeout_s; ///< If unset: the project's own, or else `default_timeout_s`.
    bool fail_fast = false;
    bool allow_flaky = false;
    bool diagnose = true;
    std::optional<Sanitizer> sanitizer;
    std::string suppressions; ///< A file of compute-sanitizer's.
    std::string baseline;     ///< A branch, with whose benchmarks this run's are compared.
    double min_effect = 0.02;

    [[nodiscard]] std::size_t most_retries() const { return retries.value_or(allow_flaky ? 1 : 0); }

    [[nodiscard]] bool fails_on(Status status) const {
        return status == Status::flaky ? !allow_flaky : status != Status::passed && status != Status::skipped;
    }

    [[nodiscard]] bool fails_on(const CaseResult& result) const {
        return fails_on(result.status) && !(result.quarantined && is_failure(result.status));
    }
};

/// What the run is filed under. Git supplies the first three where they are empty.
struct Filing {
    std::string project;
    std::string branch;
    std::string commit;
    bool modified = false; ///< The source that was built differed from the commit.
    std::vector<std::string> tags;
};

/// Where the run happens, and how much of that place it may take.
struct Placement {
    bool shows_output = false; ///< Heartbeats carry what the children print. It is never written as JSON.
    std::size_t jobs = 0;      ///< 0 leaves it to the host.
    bool require_gpu = false;
    SlurmRequest slurm;
    std::string join; ///< The hosts that give one daemon this key share the run.
    int priority = 0; ///< Among the runs of one daemon, higher goes first.
};

struct RunRequest {
    Selection selection;
    Policy policy;
    Filing filing;
    Placement placement;
};

} // namespace testd
