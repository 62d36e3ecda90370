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
