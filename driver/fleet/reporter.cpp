#include "fleet/reporter.hpp"

#include "model/text.hpp"
#include "process/fd.hpp"

#include <csignal>
#include <iostream>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration hold = 400ms;
constexpr Duration write_interval = 100ms;
constexpr Duration beat_interval = 1s;
constexpr std::size_t max_held_bytes = std::size_t{64} << 20U;

} // namespace

Reporter::Reporter(Spool spool, std::size_t task, Duration patience, Control& control)
    : spool_(std::move(spool)), channel_(spool_.reports(task)), patience_(patience), control_(&control),
      thread_([this] { work(); }) {}

void Reporter::send(const Report& report) {
    if (const auto* heartbeat = std::get_if<Heartbeat>(&report)) {
        const std::scoped_lock lock(mutex_);
        oldest_case_ = heartbeat->oldest_case;
        return;
    }
    auto bytes = pack(report);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return held_bytes_ < max_held_bytes || closing_; });
    if (closing_) return;
    held_bytes_ += bytes.size();
    held_.push_back({Clock::now() + (std::holds_alternative<Arrival>(report) ? Duration{} : hold), std::move(bytes)});
}

void Reporter::depart(const Departure& departure) {
    join();
    // If the spool is gone, the run is over and nobody would read this.
    if (!std::filesystem::exists(spool_.folder())) return;
    channel_.add(pack(Report(departure)));
    channel_.flush();
}

void Reporter::work() {
    std::unique_lock lock(mutex_);
    auto next_beat = Clock::now();
    try {
        // The time is taken before the stop is looked for, so that nothing from after a stop is ever due.
        for (auto now = Clock::now(); !closing_ && !control_->stopping(); now = Clock::now()) {
            for (; !held_.empty() && held_.front().due <= now; held_.pop_front()) {
                channel_.add(held_.front().bytes);
                held_bytes_ -= held_.front().bytes.size();
            }
            const bool beats = now >= next_beat;
            if (beats) channel_.add(pack(Report(Heartbeat{.oldest_case = oldest_case_})));
            changed_.notify_all();
            lock.unlock();
            channel_.flush();
            if (beats) {
                beat();
                next_beat = now + beat_interval;
            }
            lock.lock();
            changed_.wait_for(lock, write_interval, [this] { return closing_; });
        }
    } catch (const std::exception& error) {
        std::cerr << "gpu-testd: " << printable(error.what()) << '\n';
        control_->request_stop(SIGHUP);
        if (!lock.owns_lock()) lock.lock();
    }
    closing_ = true;
    changed_.notify_all();
}

void Reporter::beat() {
    const auto pulse = read_file(spool_.pulse());
    if (!pulse.empty() && pulse != std::exchange(pulse_, pulse)) pulse_seen_ = Clock::now();
    if (Clock::now() - pulse_seen_ < patience_) return;
    // This spares the tasks that are still queued the same wait. A run that was only suspended writes it again.
    std::error_code ignored;
    std::filesystem::remove(spool_.pulse(), ignored);
    throw std::runtime_error("the run has given no sign of life for " + format_duration(patience_));
}

void Reporter::join() {
    {
        const std::scoped_lock lock(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
    if (thread_.joinable()) thread_.join();
}

} // namespace testd
