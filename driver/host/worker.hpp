// One batch in one real child: carries frames to its session, and the session's directives back.
#pragma once

#include "gpu/pool.hpp"
#include "host/probed_child.hpp"
#include "host/sanitized_batch.hpp"
#include "host/session.hpp"

namespace testd {

class Worker {
public:
    Worker(const Batch& batch, Session::Setup setup, std::unique_ptr<Grant> grant, std::unique_ptr<ProbedChild> child,
           bool is_sanitized);

    /// Reads from the child, and enforces its limits.
    void pump();

    /// Answers a child that wants cases. `input` names them, and with no cases it ends.
    void extend(const Cases& cases, std::string_view input);

    void cut_short();
    void stop();

    /// What has happened since the last call. Each finished case has what was seen of its card.
    std::vector<BatchEvent> take_events();

    [[nodiscard]] bool is_over() const { return is_over_; }
    [[nodiscard]] Session& session() { return session_; }
    [[nodiscard]] ProbedChild& child() { return *child_; }
    [[nodiscard]] Grant& grant() { return *grant_; }
    [[nodiscard]] std::size_t card() const { return grant_->cards().front(); }

    /// For a fixture's set-up, whose descendants outlive its batch.
    std::unique_ptr<ProbedChild> release_child() { return std::move(child_); }

private:
    void read();
    void obey();
    void add_usage(CaseFinished& finished);

    bool is_timed_;
    std::unique_ptr<Grant> grant_;
    std::unique_ptr<ProbedChild> child_; ///< After the grant, so that the child is gone before that is.
    Session session_;
    std::optional<SanitizedBatch> sanitized_;
    std::optional<Clock::time_point> exited_;
    bool is_over_ = false;
};

} // namespace testd
