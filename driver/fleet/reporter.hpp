// A task's line to its run, kept up from a thread of its own.
#pragma once

#include "fleet/messages.hpp"
#include "fleet/spool.hpp"
#include "process/control.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace testd {

/// It writes reports and heartbeats, and asks `control` to stop when the run is gone.
class Reporter {
public:
    Reporter(Spool spool, std::size_t task, Duration patience, Control& control);
    Reporter(const Reporter&) = delete;
    Reporter& operator=(const Reporter&) = delete;
    Reporter(Reporter&&) = delete;
    Reporter& operator=(Reporter&&) = delete;
    ~Reporter() { join(); }

    /// Slurm ends a job by signalling all of its processes, so a child can die of that just before the task hears of
    /// it. A report therefore waits a moment, and is dropped if a stop comes meanwhile.
    void send(const Report& report);

    /// The last report. It does not wait.
    void depart(const Departure& departure);

private:
    struct Held {
        Clock::time_point due;
        std::string bytes;
    };

    void work();
    void beat();
    void join();

    Spool spool_;
    Channel channel_;
    Duration patience_;
    Control* control_;
    std::string pulse_;
    Clock::time_point pulse_seen_ = Clock::now();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Held> held_;
    std::size_t held_bytes_ = 0;
    std::string oldest_case_;
    bool closing_ = false;
    std::thread thread_;
};

} // namespace testd
