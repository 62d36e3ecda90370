// One batch in one child: follows it from case to case, and accounts for however it ends.
#pragma once

#include "model/run.hpp"
#include "runner/batch.hpp"
#include "runner/judge.hpp"
#include "runner/probed_child.hpp"

#include <map>
#include <set>

namespace testd {

Duration case_limit(const Suite& suite, const RunRequest& request);

/// The limit on listing, and on all that comes before a child's first case. It is never less than a start of CUDA
/// needs on a busy host.
Duration start_limit(const Suite& suite, const RunRequest& request);

/// Gives a child's CUDA contexts one hardware queue, not eight. They then start and fault in under half the time, but
/// their streams overlap less, which can hide a race. So no pass is ever taken from such a child.
inline void use_light_contexts(Environment& environment) { environment.emplace("CUDA_DEVICE_MAX_CONNECTIONS", "1"); }

class Session {
public:
    struct Context {
        const SuitePlan* plan;
        const RunRequest* request;
        Clock::time_point run_start;
        std::size_t device;
        Duration case_limit;
    };

    /// `waiting` is null, or the child that listed the suite, which then runs the batch.
    Session(const Batch& batch, BatchLaunch launch, Context context, std::unique_ptr<ProbedChild> waiting);

    ProbedChild& child() { return *child_; }

    /// It is going from case to case, and needs nothing from the driver.
    [[nodiscard]] bool is_streaming() const { return began_any_ && !waiting_.empty() && !asks_first_ && !ended_early_; }

    /// Reads from the child, and enforces its limits.
    void pump();

    /// What has happened since the last call. `BatchEnded` is the last event.
    std::vector<BatchEvent> take_events() { return std::exchange(events_, {}); }

    std::vector<std::size_t> take_back(std::size_t count);
    void stop();

    /// Takes time in which the child was suspended out of its case's duration.
    void discount(Duration duration);

private:
    /// A case that has begun. One that the batch does not own can come along with one that it does.
    struct Current {
        std::optional<std::size_t> index;
        bool owned = false;
        Clock::time_point start;
        std::optional<Clock::time_point> end;
        bool had_context = false;
        Evidence evidence;
    };

    struct Undecided {
        Evidence evidence;
        Attempt attempt;
    };

    void read();
    void on_frame(Frame& frame);
    void on_case_start(const Frame& frame);
    void on_case_end(Frame& frame);
    void answer();
    void begin(std::optional<std::size_t> index, Clock::time_point time);
    void finish_current(Clock::time_point time);
    void publish(std::size_t index, Evidence evidence, Attempt attempt, bool maybe_skipped = false);
    void collect_findings();
    void keep_outside_log(std::string log);
    void end_early();
    [[nodiscard]] bool is_taken(std::optional<std::size_t> index) const;
    void conclude();
    void conclude_current(const Exit& exit, std::string& log);
    void conclude_outside(const Exit& exit, const std::string& log);
    void report_problem(ProblemKind kind, std::string message, std::string log);
    void give_up(const std::string& reason, Status status = Status::not_run);
    void look_outside(const std::string& log);
    [[nodiscard]] ProblemKind outside_kind() const;

    Context context_;
    Duration timeout_;
    std::unique_ptr<Decoder> decoder_;
    const Rules* rules_;
    bool announces_cases_;
    bool winds_down_;
    bool stops_at_failure_;
    bool is_sanitized_;
    std::unique_ptr<ProbedChild> child_;
    std::vector<BatchEvent> events_;

    std::set<std::size_t> waiting_;
    std::optional<Current> current_;
    std::map<std::size_t, Undecided> undecided_;
    std::string outside_log_;            ///< The latest output that belongs to no case.
    std::optional<std::string> problem_; ///< The latest.
    std::optional<int> announced_code_;  ///< Set while the probe drains the device of a process that is exiting.
    int outside_error_ = 0;              ///< A sticky CUDA error that was found outside any case.
    bool began_any_ = false;
    bool has_cuda_ = false;
    bool has_context_ = false;
    bool draining_ = false;
    bool asks_first_ = false;
    bool asking_ = false;
    bool any_failed_ = false;
    bool ended_early_ = false; ///< By the driver's or the probe's own choice, so its end is no problem.
    bool handed_over_ = false; ///< It was told to exit, since its next case runs elsewhere.
    bool stopped_ = false;
    bool concluded_ = false;
};

} // namespace testd
