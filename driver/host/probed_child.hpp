// A child with the probe in it: its frames, its log divided at the probe's cuts, and the limit on its time.
#pragma once

#include "frameworks/adapter.hpp"
#include "host/callers.hpp"
#include "host/log_splitter.hpp"
#include "host/probe_link.hpp"
#include "host/stacks.hpp"
#include "host/traces.hpp"

namespace testd {

/// Whether the follower can be loaded into descendants: false if the user has set CUDA_INJECTION64_PATH to another
/// library.
bool can_follow(const Environment& environment);

class ProbedChild {
public:
    /// With `rank_line` it is a rank, which its launcher is starting.
    explicit ProbedChild(const Launch& launch, std::size_t log_half = CappedLog::default_half, Fd rank_line = {});

    void watch(std::vector<pollfd>& watched) const;

    /// Takes in what has arrived. Once `exit` has a value, every frame has been handled.
    void read(const FrameHandler& handle);

    /// It is still running, past its limit.
    [[nodiscard]] bool is_overdue(Clock::time_point now) const { return stage_ == Stage::running && now >= deadline_; }

    /// Stops the child if it is past its limit, and kills what ignores that. Call it after `read`.
    void enforce(Clock::time_point now);

    void set_limit(Clock::time_point deadline);
    [[nodiscard]] Clock::time_point deadline() const { return deadline_; }

    /// For time in which the driver or the child could not run.
    void postpone(Duration duration);

    /// SIGTERM, and SIGKILL after a grace period.
    void terminate();
    void kill();
    void signal(int number) { child_->signal(number); }
    void order(probe::Order order);

    /// Gives more input to a child that is waiting for some.
    void resume(std::string_view input);

    /// For its trace: the case that the probe has just announced.
    void trace_case(std::optional<std::size_t> position) {
        if (trace_) trace_->add_case(position);
    }

    std::vector<WaitingRank> take_ranks() { return callers_ ? callers_->take_ranks() : std::vector<WaitingRank>{}; }

    [[nodiscard]] pid_t keeper() const { return child_->keeper(); }
    [[nodiscard]] const std::optional<Exit>& exit() const { return child_->exit(); }
    [[nodiscard]] bool timed_out() const { return timed_out_; }
    [[nodiscard]] bool left_processes() const { return left_processes_; }
    [[nodiscard]] bool said_hello() const { return link_ && link_->is_claimed(); }
    [[nodiscard]] bool has_loaded_cuda() const;

    /// Nothing is left of it, or what is left is to be kept, or cannot be killed.
    [[nodiscard]] bool over() const { return child_->gone() || stage_ == Stage::kept || unkillable(); }
    [[nodiscard]] bool unkillable() const { return stage_ == Stage::unkillable; }

    /// The log since the last cut. Once the child has exited, the output that pytest had captured and not yet passed on
    /// comes first.
    std::string take_log();
    [[nodiscard]] std::string_view unfinished_log() const { return log_.unfinished_part(); }
    [[nodiscard]] const std::string& stack() const { return stack_; }
    Gathered gather_artifacts() { return artifacts_ ? artifacts_->gather() : Gathered{}; }
    void show_output_in(std::string* text) { output_copy_ = text; }
    [[nodiscard]] std::string output_file() const { return read_all(output_); }
    [[nodiscard]] std::string sanitizer_file() const { return sanitizer_ ? read_all(sanitizer_) : ""; }

private:
    enum class Stage : std::uint8_t { running, inspected, kept, lingering, terminating, killing, unkillable };

    void start(const Launch& launch, std::vector<Inherited> descriptors, Fd rank_line);
    void pass_on_reports(Clock::time_point before, const FrameHandler& handle);
    bool read_log();
    void answer(Frame& frame);
    void finish_stack();
    void enter(Stage stage, Duration limit);

    std::string cut_;
    LogSplitter log_;
    Fd log_pipe_;
    std::optional<ProbeLink> link_;
    std::optional<Callers> callers_;
    Fd input_;
    Fd output_;
    Fd sanitizer_;
    std::array<Fd, 2> captured_;
    std::optional<LaneNumber> lane_;
    std::optional<ArtifactFolder> artifacts_;
    std::optional<OpenTrace> trace_;
    /// Declared after the lane, the artifacts and the trace, so that it is destroyed before them.
    std::unique_ptr<Child> child_;
    std::optional<StackReader> stack_reader_;
    std::string stack_;
    std::string* output_copy_;
    std::string unfinished_line_;
    bool takes_stacks_;
    Stage stage_ = Stage::running;
    Clock::time_point deadline_ = Clock::time_point::max();
    bool keeps_descendants_;
    bool timed_out_ = false;
    bool left_processes_ = false;
};

} // namespace testd
