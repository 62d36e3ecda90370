// One batch while its processes run: one child, or a launcher and its ranks.
#pragma once

#include "host/probed_child.hpp"
#include "schedule/batch.hpp"

namespace testd {

class BatchRun {
public:
    BatchRun() = default;
    BatchRun(const BatchRun&) = delete;
    BatchRun& operator=(const BatchRun&) = delete;
    BatchRun(BatchRun&&) = delete;
    BatchRun& operator=(BatchRun&&) = delete;
    virtual ~BatchRun() = default;

    /// Those to wait for. Call `pump` when one has news, or at `wake_time`.
    [[nodiscard]] virtual std::vector<ProbedChild*> children() = 0;
    [[nodiscard]] virtual std::optional<Clock::time_point> wake_time() const { return std::nullopt; }

    /// Reads from the children, and enforces their limits.
    virtual void pump() = 0;

    /// Extends the time limits by `stopped` (all was paused by Ctrl-Z) and `stalled` (the driver alone was held up).
    /// `stopped` is also taken off the running case's duration.
    virtual void discount(Duration stopped, Duration stalled) = 0;

    /// Answers a child that wants cases. `input` names them, and with no cases it ends.
    virtual void extend(const Cases& /*cases*/, std::string_view /*input*/) {}

    virtual void cut_short() = 0;
    virtual void stop() = 0;

    /// What has happened since the last call.
    virtual std::vector<BatchEvent> take_events() = 0;

    [[nodiscard]] virtual bool is_over() const = 0;

    /// What its own processes have shown of its life. Call it once it is over.
    [[nodiscard]] virtual ChildLife life() const = 0;

    /// It is going from case to case, and needs nothing from the driver.
    [[nodiscard]] virtual bool is_streaming() const { return false; }

    /// All its processes descend from this one. It is 0 until that is known.
    [[nodiscard]] virtual pid_t keeper() const = 0;

    /// For a fixture's set-up, whose descendants outlive its batch. It may be null.
    virtual std::unique_ptr<ProbedChild> release_child() { return nullptr; }
};

} // namespace testd
