// Saves a run's events from a thread of its own, so that a slow disk delays neither the cases nor their timeouts.
#pragma once

#include "store/run_writer.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

namespace testd {

class Recorder {
public:
    /// The store is the recorder's until `close`. `on_commit` is called from its thread.
    Recorder(Store& store, RunId run, std::function<void()> on_commit);

    /// Waits if much is unsaved. Throws if an earlier event could not be saved.
    void add(Event event);

    /// Returns once all is saved, or throws.
    void close();

private:
    void work(const std::stop_token& closing);

    RunWriter writer_;
    std::function<void()> on_commit_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::vector<Event> unsaved_;
    std::size_t unsaved_bytes_ = 0;
    std::exception_ptr error_;
    std::jthread thread_; ///< Last, so that it has saved all before the others go.
};

} // namespace testd
