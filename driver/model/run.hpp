// A run: what was asked for, where it ran, and how it stands.
#pragma once

#include "model/outcome.hpp"

#include <string>
#include <vector>

namespace testd {

using RunId = std::int64_t;
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

inline Timestamp timestamp_now() {
    return std::chrono::time_point_cast<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

enum class Isolation : std::uint8_t { automatic, per_case };

constexpr auto names(Isolation /*tag*/) { return std::to_array<std::string_view>({"auto", "case"}); }

struct Shard {
    std::size_t index = 1; ///< From 1.
    std::size_t count = 1;
};

struct RunRequest {
    std::vector<std::string> targets;
    std::vector<std::string> args;
    std::string directory; ///< Where the children run, and where relative targets start.
    std::string framework;
    std::vector<std::string> filters;
    std::vector<std::string> expected_faults;
    Isolation isolation = Isolation::automatic;
    Shard shard;
    std::size_t jobs = 0; ///< 0 leaves it to the host.
    std::size_t repeat = 1;
    double timeout_s = 300;
    std::string baseline; ///< A branch, with whose benchmarks this run's are compared.
    double min_effect = 0.02;
    bool fail_fast = false;
    bool allow_flaky = false;
    bool rerun_failed = false;

    [[nodiscard]] bool fails_on(Status status) const {
        return status == Status::flaky ? !allow_flaky : status != Status::passed && status != Status::skipped;
    }
};

enum class RunStatus : std::uint8_t { queued, running, passed, failed, cancelled, interrupted, error };

constexpr auto names(RunStatus /*tag*/) {
    return std::to_array<std::string_view>(
        {"queued", "running", "passed", "failed", "cancelled", "interrupted", "error"});
}

constexpr bool is_over(RunStatus status) { return status != RunStatus::queued && status != RunStatus::running; }

struct Gpu {
    std::string uuid;
    std::string name;
    std::uint64_t memory_bytes = 0;
};

/// The machine and the source that a run's results belong to.
struct Provenance {
    std::string host;
    std::vector<Gpu> gpus;
    std::string driver;
    std::string commit;
    std::string branch;
    bool modified = false; ///< Tracked files differ from the commit. It is looked up only for runs with benchmarks.
};

/// How a run ended.
struct Conclusion {
    RunStatus status = RunStatus::error;
    int exit_status = 0;
    std::string message;
};

struct Run {
    RunId id = 0;
    RunStatus status = RunStatus::queued;
    std::optional<int> exit_status;
    std::string message;
    RunRequest request;
    Provenance provenance;
    Timestamp created_at;
    std::optional<Timestamp> started_at;
    std::optional<Timestamp> finished_at;
    std::size_t total = 0; ///< Selected cases.
    Counts counts;
    std::vector<Problem> problems;

    [[nodiscard]] Duration duration() const {
        return started_at && finished_at ? Duration(*finished_at - *started_at) : Duration{};
    }
};

/// A run with all of its verdicts, in listing order.
struct RunReport {
    Run run;
    std::vector<CaseResult> cases;
};

} // namespace testd
