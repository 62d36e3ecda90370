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

/// A commit, with its place in git's graph.
struct Commit {
    std::string id;
    Timestamp time; ///< When it was committed.
    std::vector<std::string> parents;
};

/// The most commits that a run carries.
inline constexpr std::size_t ancestry_depth = 256;

/// The machine and the source that a run's results belong to.
struct Provenance {
    std::string host;
    std::vector<Gpu> gpus;
    std::string driver;
    std::string project;
    std::string commit;
    std::string branch;
    bool modified = false;  ///< Tracked files differ from the commit.
    std::string checkout;   ///< The top folder of the source on that host, if git knew of one.
    bool can_build = false; ///< Its targets lie in a build folder, so `--build` works.
    /// The commit, and then its nearest ancestors. A store keeps them apart from the run, and gives them back only
    /// with its report.
    std::vector<Commit> commits;

    /// The name of the first card. Empty if there is none.
    [[nodiscard]] std::string gpu_model() const { return gpus.empty() ? "" : gpus.front().name; }
};

/// Why a child ended.
enum class ChildEnd : std::uint8_t {
    exited, ///< By itself, with any code.
    faulted,
    crashed,
    timed_out,
    dismissed, ///< It was told to exit before a case.
    stopped,   ///< Its run was stopped.
};

constexpr auto names(ChildEnd /*tag*/) {
    return std::to_array<std::string_view>({"exited", "faulted", "crashed", "timed_out", "dismissed", "stopped"});
}

/// The life of one child. Its moments count from the start of the run, as `Attempt::started` does.
struct ChildLife {
    std::size_t child = 0;
    std::string host; ///< In a run over several hosts.
    std::string suite;
    Purpose purpose = Purpose::first;
    std::optional<std::size_t> device;
    Duration waited{}; ///< For a card, just before it started.
    Duration started{};
    std::optional<Duration> ready;      ///< It was loaded, and its framework had begun.
    std::optional<Duration> first_case; ///< Its first case started.
    std::optional<Duration> last_case;  ///< Its last case ended.
    std::optional<Duration> exiting;    ///< It began to exit.
    Duration ended{};
    ChildEnd end = ChildEnd::exited;
    std::optional<int> exit_code;
    std::optional<int> signal;
};

/// The case was not run, since an earlier run vouches for it.
inline bool is_cached(const CaseResult& result) { return result.cached_from || !result.cached_from_uid.empty(); }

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
    std::size_t cached = 0; ///< How many of the passed cases were not run, under `--changed`.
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
    bool pruned = false; ///< The store no longer has the run.
};

/// A case that went wrong, in the light of earlier runs.
struct MarkedFailure {
    std::size_t index = 0;
    std::string suite;
    std::string name;
    Status status = Status::failed;
    std::string message; ///< The first line of the case's message.
    std::string cause;   ///< The same for cases that went wrong in the same place.
    std::optional<Fault> fault;
    std::optional<Failure> failure; ///< Its first failed assertion.
    Mark mark = Mark::fresh;
    RunAndCommit first_bad;
    std::optional<RunAndCommit> last_good;
    /// How many commits between the two never ran the case. Nothing if that is unknown.
    std::optional<std::size_t> untested;
    std::string bisect; ///< A shell command that finds the culprit among those commits.
    bool confirming = false;
    bool quarantined = false;
};

/// A run with all of its verdicts, in listing order.
struct RunReport {
    Run run;
    std::vector<CaseResult> cases;
    std::vector<MarkedFailure> failures;
    std::vector<ChildLife> children;
};

struct Stored {
    RunId id = 0;
    bool is_new = true; ///< False if the store had it already.
};

} // namespace testd
