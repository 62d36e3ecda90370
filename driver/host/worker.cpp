#include "host/worker.hpp"

#include <csignal>

namespace testd {

Worker::Worker(const Batch& batch, Session::Setup setup, std::unique_ptr<ProbedChild> child, bool is_sanitized)
    : child_(std::move(child)), session_(batch, std::move(setup)) {
    if (is_sanitized) sanitized_.emplace(batch.purpose);
    obey();
}

void Worker::pump() {
    if (is_over_) return;
    read();
    const auto now = Clock::now();
    session_.on_output(child_->unfinished_log(), now);
    obey();
    if (child_->is_overdue(now)) session_.on_timeout(child_->has_loaded_cuda());
    child_->enforce(now);

    if (const auto& exit = child_->exit()) {
        if (!exited_) exited_ = now;
        // What a case that died has left behind is not worth a grace period, or a problem of its own.
        if (session_.is_unfinished() || exit->signal != 0) child_->kill();
    }
    is_over_ = child_->over();
    if (!is_over_) return;
    session_.on_end({.exit = exit(),
                     .time = exited_.value_or(now),
                     .log = child_->take_log(),
                     .output = child_->output_file(),
                     .stack = child_->stack(),
                     .files = child_->gather_artifacts(),
                     .left_processes = child_->left_processes(),
                     .is_unkillable = child_->unkillable()});
}

Exit Worker::exit() const { return child_->exit().value_or(Exit{.signal = SIGKILL}); }

void Worker::let_go() {
    session_.let_go();
    obey();
}

void Worker::read() {
    child_->read([this](Frame& frame) {
        session_.on_frame(frame);
        if (frame.kind == probe::Kind::case_start) child_->trace_case(session_.position());
    });
}

void Worker::extend(const Cases& cases, std::string_view input) {
    if (is_over_) return;
    session_.extend(cases);
    cases.empty() ? child_->order(probe::Order::stop) : child_->resume(input);
}

void Worker::obey() {
    const auto [deadline, orders, kill] = session_.take_directives();
    if (deadline) child_->set_limit(*deadline);
    for (const auto order : orders) child_->order(order);
    if (kill) child_->kill();
}

void Worker::cut_short() {
    // Only a child that runs to its end has its leaks checked.
    if (sanitized_ || is_over_ || !session_.can_be_cut()) return;
    // The probe announces a case before it looks for this order. So either this read shows the case, or the probe asks.
    child_->order(probe::Order::ask_first);
    read();
    session_.cut_short();
    obey();
}

void Worker::stop() {
    if (is_over_) return;
    read();
    session_.stop();
    child_->terminate();
}

std::vector<BatchEvent> Worker::take_events() {
    auto events = session_.take_events();
    if (!sanitized_) return events;
    return sanitized_->filter(std::move(events), [this] { return child_->sanitizer_file(); });
}

} // namespace testd
