// What running a case produces: its attempts, its verdict, and the problems that belong to no case.
#pragma once

#include "model/names.hpp"

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

namespace testd {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline Duration from_seconds(double seconds) {
    return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

/// The store holds these values: add new ones at the end.
enum class Status : std::uint8_t { passed, skipped, failed, faulted, crashed, timed_out, flaky, not_run };

constexpr auto names(Status /*tag*/) {
    return std::to_array<std::string_view>(
        {"passed", "skipped", "failed", "faulted", "crashed", "timed_out", "flaky", "not_run"});
}

/// The case ran and went wrong.
constexpr bool is_failure(Status status) {
    return status != Status::passed && status != Status::skipped && status != Status::not_run;
}

/// How many cases have each status.
class Counts {
public:
    std::size_t& operator[](Status status) { return counts_.at(std::to_underlying(status)); }
    std::size_t operator[](Status status) const { return counts_.at(std::to_underlying(status)); }

    /// Calls `visit(status, count)` for every status.
    void each(auto visit) const {
        for (const auto [status, count] : std::views::enumerate(counts_)) visit(static_cast<Status>(status), count);
    }

    [[nodiscard]] std::size_t sum() const { return std::ranges::fold_left(counts_, 0UZ, std::plus{}); }

private:
    std::array<std::size_t, names(Status{}).size()> counts_{};
};

using Dim3 = std::array<unsigned, 3>;

/// One failed assertion. `block` and `thread` are known when it failed on the device.
struct Failure {
    std::string file;
    int line = 0;
    std::string message;
    std::string expression;
    std::string values;
    std::optional<Dim3> block;
    std::optional<Dim3> thread;
    std::vector<int> ranks; ///< Under a launcher: the ranks in which it failed.
};

/// The first failures of an attempt, and a count of the rest.
struct Failures {
    static constexpr std::size_t max_kept = 100;
    static constexpr std::size_t max_text = std::size_t{16} * 1024;

    std::vector<Failure> kept;
    std::size_t omitted = 0;

    void add(Failure failure) {
        if (kept.size() == max_kept) {
            ++omitted;
            return;
        }
        for (auto* text : {&failure.message, &failure.expression, &failure.values}) {
            if (text->size() > max_text) *text = text->substr(0, max_text) + "...";
        }
        kept.push_back(std::move(failure));
    }
};

/// A sticky CUDA error: the context that has one runs nothing more.
struct Fault {
    int code = 0;
    std::string error; ///< "cudaErrorIllegalAddress"
    std::string kind;  ///< "illegal address"

    // Where it happened, as far as a diagnosis could tell.
    std::string kernel;
    std::string file;
    int line = 0;
    std::optional<Dim3> block;
    std::optional<Dim3> thread;
    std::string address; ///< "0x10"

    // Which process faulted, if the test has several.
    std::optional<int> rank;
    std::string program;
    std::optional<int> device; ///< As that process numbers them.
};

struct Measurement {
    std::string name;
    double value = 0;
    std::string unit;
    double low = 0; ///< With `high`, the 95% interval of the value. Both equal it if that is unknown.
    double high = 0;
    bool headline = false; ///< A benchmark's time, which the regression gate compares.
    std::vector<float> samples;
};

/// What a test has recorded about itself.
struct Property {
    std::string name;
    std::string value;
};

/// A file that a test has left to be kept.
struct Artifact {
    std::string name;
    std::uint64_t size = 0;
    std::string base64;
};

/// The measurement that an attempt has if other processes were using its card.
inline constexpr const char* foreign_processes = "foreign_processes";

/// Why an attempt was made.
enum class Purpose : std::uint8_t {
    first,
    quick,       ///< Alone, in a CUDA context that is cheaper to make. It counts only if it fails as the first did.
    alone,       ///< In its own process, to learn whether merging made it fail.
    replay,      ///< After the cases that came before it.
    exclusive,   ///< With the GPU to itself, to learn whether crowding made it fail.
    diagnosis,   ///< Under compute-sanitizer, to find where it faults.
    retry,       ///< In its own process, because the run allows retries.
    explanation, ///< In its own process, for a note on a failure that stands.
    end_check,   ///< Only to see how its process ends. No result keeps such an attempt.
    closing,     ///< A child with no case, which ends a pytest session that several have run.
};

constexpr auto names(Purpose /*tag*/) {
    return std::to_array<std::string_view>({"first", "quick", "alone", "replay", "exclusive", "diagnosis", "retry",
                                            "explanation", "end_check", "closing"});
}

/// These reruns get CUDA contexts with one hardware queue, not eight. Those start and fault in under half the time, but
/// their streams overlap less, which can hide a race. So a pass in such a rerun never counts.
constexpr bool has_light_contexts(Purpose purpose) {
    return purpose == Purpose::quick || purpose == Purpose::explanation;
}

/// One execution of a case.
struct Attempt {
    Status status = Status::not_run;
    Purpose purpose = Purpose::first;
    Duration started{}; ///< Since the start of the run.
    Duration duration{};
    std::size_t child = 0;             ///< Attempts with one number shared a process.
    std::string host;                  ///< Where it ran, in a run over several hosts.
    std::optional<std::size_t> device; ///< The index in the run's GPUs, when the child held a context.
    bool started_cuda = false;         ///< The duration includes the creation of that context.
    std::uint64_t gpu_memory = 0;      ///< The most bytes that its child was seen to hold on a card meanwhile.
    std::string message;
    Failures failures;
    std::optional<Fault> fault;
    std::optional<int> signal;
    std::optional<int> exit_code;
    std::vector<std::string> notes;
    std::vector<Measurement> measurements;
    std::string stack;                ///< Of a crash or a hang: a line a frame, the innermost first.
    std::vector<Property> properties; ///< They are moved to the case's result when it is decided.
    std::vector<Artifact> artifacts;
    std::string log; ///< Raw bytes.
};

/// "rank 1", "ranks 0, 2"
std::string name_ranks(const std::vector<int>& ranks);

/// Gives an attempt that faulted the place that compute-sanitizer found. It keeps its own kind of fault, if it has one.
void place_fault(Attempt& attempt, Fault site, const Failure& finding);

/// The most that starting CUDA is taken to add to a case.
inline constexpr Duration cuda_start_allowance = std::chrono::seconds(1);

/// What the case would take in a child that is already running.
inline Duration own_time(const Attempt& attempt) {
    return attempt.started_cuda ? std::max(Duration{}, attempt.duration - cuda_start_allowance) : attempt.duration;
}

/// The verdict of a case.
struct CaseResult {
    std::size_t index = 0; ///< Its place among the run's cases, in listing order.
    std::string suite;
    std::string name;
    Status status = Status::not_run;
    std::string message; ///< The skip reason or the first failure.
    std::vector<std::string> notes;
    std::vector<Attempt> attempts;
    std::size_t deciding = 0;  ///< The attempt that the verdict shows.
    bool confirming = false;   ///< It went wrong, and a later result for the same index will replace this one.
    bool quarantined = false;  ///< If it went wrong, that does not fail the run.
    bool is_benchmark = false; ///< Even if it went wrong, and so has no time.
    bool runs_alone = false;   ///< Merging makes it fail, so later runs give it its own process.
    bool needs_card = false;   ///< It fails beside other work on its GPU, so later runs give it one to itself.
    std::vector<Property> properties;
    std::string reproduce; ///< A shell command, for a case that went wrong.

    /// The case was not run, since it passed in this run with the same inputs. It is `passed`, and has no attempt.
    std::optional<std::int64_t> cached_from;
    std::string cached_from_uid; ///< Of that run, by which another store finds its own number for it.

    /// An empty attempt if there was none.
    [[nodiscard]] const Attempt& deciding_attempt() const {
        static const Attempt none;
        return deciding < attempts.size() ? attempts[deciding] : none;
    }

    [[nodiscard]] bool has_benchmark_time() const {
        return std::ranges::any_of(deciding_attempt().measurements, &Measurement::headline);
    }
};

enum class ProblemKind : std::uint8_t {
    load,
    listing,
    setup,
    between,
    teardown,
    leftover,
    corruption, ///< Only in runs that version 0.1 stored.
    selection,
    regression,
    sanitizer,
    timeout,
};

constexpr auto names(ProblemKind /*tag*/) {
    return std::to_array<std::string_view>({"load", "listing", "setup", "between", "teardown", "leftover", "corruption",
                                            "selection", "regression", "sanitizer", "timeout"});
}

/// Something wrong with a suite that is no case's fault. It fails the run.
struct Problem {
    std::string suite;
    ProblemKind kind = ProblemKind::setup;
    std::string message;
    std::string log;
};

/// A target that cannot be loaded is an error of the whole call.
inline std::string describe_load_problem(const Problem& problem) {
    return "cannot load " + problem.suite + ": " + problem.message;
}

} // namespace testd
