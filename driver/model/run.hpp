// A run: where it ran, and how it stands.
#pragma once

#include "model/request.hpp"

#include <string>
#include <vector>

namespace testd {

using RunId = std::int64_t;
using Timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

inline Timestamp timestamp_now() {
    return std::chrono::time_point_cast<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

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
    std::string project;
    std::string commit;
    std::string branch;
    bool modified = false; ///< Tracked files differ from the commit.
};

/// How a run ended.
struct Conclusion {
    RunStatus status = RunStatus::error;
    int exit_status = 0;
    std::string message;
};

/// A run is executed by a process that uses this store, or is stored when it is over.
enum class Origin : std::uint8_t { here, reported, imported };

constexpr auto names(Origin /*tag*/) { return std::to_array<std::string_view>({"here", "reported", "imported"}); }

struct Run {
    RunId id = 0;
    std::string uid; ///< The same in every store that holds the run.
    Origin origin = Origin::here;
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
    std::size_t new_failures = 0;
    std::vector<Problem> problems;
    std::vector<std::string> remarks;

    [[nodiscard]] Duration duration() const {
        return started_at && finished_at ? Duration(*finished_at - *started_at) : Duration{};
    }
};

enum class Mark : std::uint8_t { fresh, recurring, flaky };

constexpr auto names(Mark /*tag*/) { return std::to_array<std::string_view>({"new", "recurring", "flaky"}); }

struct RunAndCommit {
    RunId run = 0;
    std::string commit;
};

/// A case that went wrong, in the light of earlier runs.
struct MarkedFailure {
    std::size_t index = 0;
    std::string suite;
    std::string name;
    Status status = Status::failed;
    std::string message; ///< Its first line.
    std::string cause;   ///< The same for cases that went wrong in the same place.
    std::optional<Fault> fault;
    std::optional<Failure> failure; ///< The first.
    Mark mark = Mark::fresh;
    RunAndCommit first_bad;
    std::optional<RunAndCommit> last_good;
    bool confirming = false;
    bool quarantined = false;
};

/// A run with all of its verdicts, in listing order.
struct RunReport {
    Run run;
    std::vector<CaseResult> cases;
    std::vector<MarkedFailure> failures;
};

struct Stored {
    RunId id = 0;
    bool is_new = true; ///< False if the store had it already.
};

} // namespace testd
