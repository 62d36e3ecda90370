// One batch in one real child: carries frames to its session, and the session's directives back.
#pragma once

#include "host/batch_run.hpp"
#include "host/sanitized_batch.hpp"
#include "host/session.hpp"

namespace testd {

class Worker final : public BatchRun {
public:
    Worker(const Batch& batch, Session::Setup setup, std::unique_ptr<ProbedChild> child, bool is_sanitized);

    [[nodiscard]] std::vector<ProbedChild*> children() override { return {child_.get()}; }
    void pump() override;
    void discount(Duration stopped, Duration stalled) override { session_.discount(stopped, stalled); }
    void extend(const Cases& cases, std::string_view input) override;
    void cut_short() override;
    void stop() override;
    std::vector<BatchEvent> take_events() override;
    [[nodiscard]] bool is_over() const override { return is_over_; }
    [[nodiscard]] ChildLife life() const override { return session_.life(); }
    [[nodiscard]] bool is_streaming() const override { return session_.is_streaming(); }
    [[nodiscard]] pid_t keeper() const override { return child_->keeper(); }
    std::unique_ptr<ProbedChild> release_child() override { return std::move(child_); }

    /// See `Session::Setup::waits_after_failure`.
    void let_go();

    /// Once it is over.
    [[nodiscard]] Exit exit() const;

private:
    void read();
    void obey();

    std::unique_ptr<ProbedChild> child_;
    Session session_;
    std::optional<SanitizedBatch> sanitized_;
    std::optional<Clock::time_point> exited_;
    bool is_over_ = false;
};

} // namespace testd
