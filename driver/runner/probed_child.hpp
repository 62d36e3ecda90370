// A child with the probe in it: its frames, its log divided at the probe's cuts, and the limit on its time.
#pragma once

#include "frameworks/adapter.hpp"
#include "frameworks/capped_log.hpp"

#include <poll.h>

#include <deque>
#include <functional>

namespace testd {

struct Frame {
    probe::Kind kind{};
    int value = 0;
    bool has_context = false;
    Clock::time_point time;
    std::string_view bytes;
    std::string log; ///< For a frame that follows a cut: all that was printed since the cut before.
};

/// Divides output at each occurrence of a word, and caps each part.
class LogSplitter {
public:
    LogSplitter(std::string cut, std::size_t half) : cut_(std::move(cut)), current_(half) {}

    void append(std::string_view bytes);
    [[nodiscard]] bool has_part() const { return !parts_.empty(); }
    std::string take_part();
    std::string take_rest();

private:
    std::string cut_;
    std::string held_; ///< The end of the output, if it could be the start of a cut.
    CappedLog current_;
    std::deque<std::string> parts_;
};

class ProbedChild {
public:
    using FrameHandler = std::function<void(Frame&)>;

    explicit ProbedChild(const Launch& launch, std::size_t log_half = CappedLog::default_half);

    static constexpr std::size_t descriptor_count = 3;
    void watch(std::vector<pollfd>& watched) const;

    /// Takes in what has arrived. Once `exit` has a value, every frame has been handled.
    void read(const FrameHandler& handle);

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
    void order(probe::Order order) const;

    /// Gives its input to a child that has listed its cases and is waiting.
    void resume(std::string_view input);

    [[nodiscard]] pid_t pid() const { return child_->pid(); }
    [[nodiscard]] const std::optional<Exit>& exit() const { return child_->exit(); }
    [[nodiscard]] bool timed_out() const { return timed_out_; }
    [[nodiscard]] bool timed_out_in_cuda() const { return timed_out_in_cuda_; }
    [[nodiscard]] bool left_processes() const { return left_processes_; }
    [[nodiscard]] bool said_hello() const { return reporter_ != 0; }
    [[nodiscard]] bool has_loaded_cuda() const;

    /// Nothing is left of it, or what is left is to be kept, or cannot be killed.
    [[nodiscard]] bool over() const { return child_->gone() || stage_ == Stage::kept || unkillable(); }
    [[nodiscard]] bool unkillable() const { return stage_ == Stage::unkillable; }

    /// The log since the last cut.
    std::string take_log();
    [[nodiscard]] std::string output_file() const { return read_all(output_); }
    [[nodiscard]] std::string sanitizer_file() const { return sanitizer_ ? read_all(sanitizer_) : ""; }

private:
    enum class Stage : std::uint8_t { running, kept, lingering, terminating, killing, unkillable };

    bool read_log();
    bool read_channel(const FrameHandler& handle);
    void enter(Stage stage, Duration limit);

    std::string cut_;
    LogSplitter log_;
    Fd log_pipe_;
    Fd channel_;
    Fd input_;
    Fd output_;
    Fd sanitizer_;
    std::unique_ptr<Child> child_;
    std::string inbox_;
    pid_t reporter_ = 0;
    Stage stage_ = Stage::running;
    Clock::time_point deadline_ = Clock::time_point::max();
    bool keeps_descendants_;
    bool timed_out_ = false;
    bool timed_out_in_cuda_ = false;
    bool left_processes_ = false;
};

} // namespace testd
