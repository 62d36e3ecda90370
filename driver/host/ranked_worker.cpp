#include "host/ranked_worker.hpp"

#include <csignal>

namespace testd {

RankedWorker::RankedWorker(const Batch& batch, Launch launch, const std::function<Session::Setup()>& make_setup)
    : RankedWorker(batch, std::move(launch), make_setup, make_setup()) {}

RankedWorker::RankedWorker(const Batch& batch, Launch launch, std::function<Session::Setup()> make_setup,
                           const Session::Setup& sample)
    : batch_(batch), is_sanitized_(launch.is_sanitized), announces_cases_(sample.announces_cases),
      make_setup_(std::move(make_setup)), exit_limit_(start_limit(sample.work->suite, *sample.policy)),
      ranks_(std::make_unique<Ranks>(sample.work->suite.launcher, std::move(launch),
                                     searched_log_half(sample.work->suite.rules))),
      merger_(batch, sample.announces_cases, sample.work->suite.rules.skip_code) {
    ranks_->launcher().set_limit(Clock::now() + exit_limit_);
}

std::vector<ProbedChild*> RankedWorker::children() {
    std::vector<ProbedChild*> alive;
    if (!ranks_->launcher().over()) alive.push_back(&ranks_->launcher());
    for (auto& worker : workers_ | std::views::values) {
        if (!worker.is_over()) alive.append_range(worker.children());
    }
    return alive;
}

std::optional<Clock::time_point> RankedWorker::wake_time() const {
    return is_stopping_ ? std::nullopt : merger_.give_up_time();
}

void RankedWorker::pump() {
    if (is_over_) return;
    auto& launcher = ranks_->launcher();
    ranks_->update([&](int rank, std::unique_ptr<ProbedChild> child) {
        auto setup = make_setup_();
        setup.waits_after_failure = announces_cases_;
        auto& worker = workers_
                           .emplace(std::piecewise_construct, std::tuple(rank),
                                    std::forward_as_tuple(batch_, std::move(setup), std::move(child), is_sanitized_))
                           ->second;
        if (is_stopping_) worker.stop();
        // From here on each rank has its own limits.
        if (ranks_->are_all_here()) launcher.set_limit(Clock::time_point::max());
    });
    const auto now = Clock::now();
    for (auto& [rank, worker] : workers_) {
        if (worker.is_over()) continue;
        worker.pump();
        if (worker.is_over()) merger_.on_exit(rank, worker.exit());
        for (auto& event : worker.take_events()) merger_.take(rank, ranks_->count(), std::move(event), now);
    }
    const auto workers = workers_ | std::views::values;
    for (auto& [rank, worker] : workers_) {
        if (!worker.is_over() && merger_.may_go_on(rank)) worker.let_go();
    }
    const bool are_all_over = std::ranges::all_of(workers, &Worker::is_over);
    if (wake_time().value_or(Clock::time_point::max()) <= now) stop();
    if (are_all_over && launcher.deadline() == Clock::time_point::max()) launcher.set_limit(now + exit_limit_);

    is_over_ = are_all_over && launcher.over();
    if (!is_over_) return;
    merger_.end({.exit = launcher.exit().value_or(Exit{.signal = SIGKILL}),
                 .log = launcher.take_log(),
                 .left_processes = launcher.left_processes() && !is_stopping_},
                launcher.timed_out(), workers_.size());
}

/// That of the first rank that ended badly, or else of the first.
ChildLife RankedWorker::life() const {
    const auto lives =
        workers_ | std::views::values | std::views::transform(&Worker::life) | std::ranges::to<std::vector>();
    const auto bad = std::ranges::find_if(
        lives, [](const ChildLife& each) { return each.end != ChildEnd::exited && each.end != ChildEnd::stopped; });
    if (bad != lives.end()) return *bad;
    return lives.empty() ? ChildLife{} : lives.front();
}

void RankedWorker::discount(Duration stopped, Duration stalled) {
    for (auto& worker : workers_ | std::views::values) worker.discount(stopped, stalled);
}

void RankedWorker::stop() {
    if (std::exchange(is_stopping_, true)) return;
    merger_.stop();
    std::ranges::for_each(workers_ | std::views::values, &Worker::stop);
    ranks_->launcher().terminate();
}

} // namespace testd
