#include "host/supervisor.hpp"

#include <csignal>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// The driver's own work between two waits is far shorter than this. Longer means that its output was blocked, and a
/// child that was blocked on the driver in turn must not time out for it.
constexpr Duration stall = 250ms;

Duration suspend(const std::vector<ProbedChild*>& children) {
    const auto start = Clock::now();
    for (auto* child : children) child->signal(SIGSTOP);
    std::raise(SIGSTOP);
    for (auto* child : children) child->signal(SIGCONT);
    return Clock::now() - start;
}

} // namespace

Wakening Supervisor::wait(const std::vector<ProbedChild*>& children, Clock::time_point until) {
    const auto away = Clock::now() - woke_.value_or(Clock::now());
    Wakening wakening{.stalled = away > stall ? away : Duration{}};
    std::vector<pollfd> watched;
    std::vector<std::ptrdiff_t> ends; // Of each child's descriptors.
    for (auto* child : children) {
        child->postpone(wakening.stalled);
        child->watch(watched);
        ends.push_back(std::ssize(watched));
        until = std::min(until, child->deadline());
    }
    watched.push_back({.fd = control_->fd(), .events = POLLIN, .revents = 0});

    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(std::max(Duration{}, until - Clock::now()));
    poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
    if (watched.back().revents != 0) control_->acknowledge();

    if (control_->take_suspend()) wakening.lost = suspend(children);
    woke_ = Clock::now();
    auto descriptors = watched.begin();
    for (const auto [child, end] : std::views::zip(children, ends)) {
        child->postpone(wakening.lost);
        if (control_->urgent()) child->kill();
        const auto first = std::exchange(descriptors, watched.begin() + end);
        const bool has_news = std::any_of(first, descriptors, [](const pollfd& one) { return one.revents != 0; });
        wakening.ready.push_back(has_news || child->over() || child->deadline() <= *woke_);
    }
    return wakening;
}

} // namespace testd
