// Follows one batch from case to case, and accounts for however its process ends.
//
// It is a state machine, and touches no process: frames and an ending go in, and events and directives come out.
#pragma once

#include "frameworks/capped_log.hpp"
#include "host/frame.hpp"
#include "host/judge.hpp"
#include "schedule/batch.hpp"

#include <map>
#include <set>

namespace testd {

/// How a process ended, and what it left behind.
struct Ending {
    Exit exit;
    Clock::time_point time;
    std::string log;    ///< Since the last cut.
    std::string output; ///< The file that the framework was given to write.
    std::string stack;
    Gathered files; ///< Since the last case ended.
    bool left_processes = false;
    bool is_unkillable = false;
};

class Session {
public:
    struct Setup {
        const Workload* work;
        const Policy* policy;
        std::unique_ptr<Decoder> decoder;
        Clock::time_point run_start;
        Clock::time_point start;
        std::size_t device = 0;
        bool announces_cases = true; ///< If not, nothing is known of its cases until the process ends.
        bool is_checked = false;     ///< Late faults are seen, even if no probe says hello in this session.
        bool takes_over = false;     ///< An earlier child of its unit was cut short.
        /// Any fault in a descendant fails the case, and not only one in work that was unfinished at its exit.
        bool is_script = false;
        bool is_followed = true;          ///< Its descendants can report.
        bool waits_after_failure = false; ///< It starts no case after one that failed until `let_go`.
        std::size_t rounds = 1;           ///< How often the framework runs each case.
    };

    /// What the session wants done to its process.
    struct Directives {
        std::optional<Clock::time_point> deadline;
        std::vector<probe::Order> orders;
        bool kill = false;
    };

    Session(const Batch& batch, Setup setup);

    void on_frame(Frame& frame);

    /// `text` is all that was printed since the last cut.
    void on_output(std::string_view text, Clock::time_point now);

    /// The deadline has passed, and the process is being killed.
    void on_timeout(bool had_loaded_cuda);

    /// The process has asked for more cases, and gets these.
    void extend(const Cases& cases) { waiting_.insert_range(cases); }

    void let_go();

    /// The probe must already have been told to ask before each case.
    void cut_short();

    /// The run is stopping, and the process is being killed.
    void stop();

    /// For time in which the process was `stopped`, or the driver alone `stalled`.
    void discount(Duration stopped, Duration stalled);

    void on_end(Ending ending);

    /// `BatchEnded` is the last event.
    std::vector<BatchEvent> take_events() { return std::exchange(events_, {}); }
    Directives take_directives() { return std::exchange(directives_, {}); }

    /// The times of the process's stages, and how it ended. Call it once it is over.
    [[nodiscard]] const ChildLife& life() const { return life_; }

    /// The case that it is in, if that is known.
    [[nodiscard]] std::optional<std::size_t> position() const { return current_ ? current_->position : std::nullopt; }

    [[nodiscard]] bool can_be_cut() const { return setup_.announces_cases && setup_.rounds == 1 && undecided_.empty(); }

    /// It is going from case to case, and needs nothing from the driver.
    [[nodiscard]] bool is_streaming() const {
        return began_any_ && !waiting_.empty() && !is_asked_ && end_ == End::own;
    }

    /// It is in a case, or is being stopped. If it ended now, processes that it left running would be no `leftover`
    /// problem.
    [[nodiscard]] bool is_unfinished() const { return end_ != End::own || (setup_.announces_cases && current_); }

private:
    enum class State : std::uint8_t {
        outside, ///< Before, between or after its cases.
        in_case,
        draining, ///< The probe waits for the device, at the end of a case or of the process.
        over,
    };

    /// Why the process ends. It keeps the first reason.
    enum class End : std::uint8_t {
        own,       ///< By itself, well or badly.
        fault,     ///< The probe found the device faulted after a case.
        dismissed, ///< It was told to exit before a case.
        timeout,
        stop,
    };

    /// The case that is running. It is not `owned` if the batch did not ask for it, and the filter let it in by a
    /// similar name.
    struct Current {
        std::optional<std::size_t> position;
        bool owned = false;
        bool is_first = false;
        bool had_context = false;
        Clock::time_point start;
        Duration limit{};
        Evidence evidence;
    };

    /// A case that has ended, and whose evidence has yet to be weighed.
    struct Ended {
        Evidence evidence;
        CaseFinished finished;
    };

    struct Repeating {
        CaseFinished finished; ///< Of its first round.
        std::size_t rounds = 0;
    };

    void on_case_start(const Frame& frame);
    void on_case_end(Frame& frame);
    void on_ask();
    void keep_files(Gathered files);
    void on_descendant(std::string_view bytes);
    void begin(std::optional<std::size_t> position, Clock::time_point time);
    void finish_current(Clock::time_point time);
    void publish(Ended ended);
    void collect_findings();
    void keep_log(std::string log);
    void end_for(End reason);
    void yield();
    void limit(Clock::time_point from, Duration allowed);
    void report_problem(ProblemKind kind, std::string message, std::string_view log);
    [[nodiscard]] ProblemKind outside_kind() const;
    [[nodiscard]] const Rules& rules() const { return setup_.work->suite.rules; }

    // These are in session_end.cpp.
    [[nodiscard]] bool end_in_case(const Exit& exit, Ending& ending);
    [[nodiscard]] bool end_unannounced(const Exit& exit, const Ending& ending);
    void end_outside(const Exit& exit, const std::string& log);
    void note_end(const Exit& exit);
    void search_transcript();
    void give_up(const std::string& reason, Status status = Status::not_run);

    Setup setup_;
    Duration case_limit_;
    Clock::time_point resumed_; ///< No limit counts from before this, since the child may have waited for the driver.
    std::optional<Clock::time_point> unit_deadline_;
    bool is_at_unit_deadline_ = false; ///< The current deadline is `unit_deadline_`, and not a case's own.
    bool stops_at_failure_;

    State state_ = State::outside;
    End end_ = End::own;
    std::vector<BatchEvent> events_;
    Directives directives_;
    ChildLife life_;

    Cases cases_;
    std::set<std::size_t> waiting_;
    std::optional<Current> current_;
    std::map<std::size_t, Ended> undecided_;
    std::map<std::size_t, Repeating> repeating_;
    Cases passed_over_; ///< The framework skipped them only because an earlier case had failed.

    std::string outside_log_;            ///< The latest output that belongs to no case.
    CappedLog transcript_;               ///< What the fail patterns search beyond the cases' own logs.
    std::size_t searched_output_ = 0;    ///< How much of the output the timer's patterns have seen.
    std::optional<std::string> problem_; ///< The latest.
    std::optional<int> announced_code_;  ///< Set while the probe drains the device of a process that is exiting.
    int outside_error_ = 0;              ///< A sticky CUDA error that was found outside any case.
    bool began_any_ = false;
    bool any_failed_ = false;
    bool has_cuda_ = false;
    bool has_context_ = false;
    bool timed_out_in_cuda_ = false;
    bool is_asked_ = false; ///< The probe asks before each case.
    bool is_cut_ = false;
    bool last_failed_ = false;
    bool is_held_ = false;
};

} // namespace testd
