// The daemon's runs, executed one at a time in the order of their submission.
#pragma once

#include "process/control.hpp"
#include "store/store.hpp"

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

namespace testd {

/// Every method may be called from any thread, each with a store of its own.
class Queue {
public:
    explicit Queue(const std::string& store_path);
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    Queue(Queue&&) = delete;
    Queue& operator=(Queue&&) = delete;
    ~Queue();

    /// Throws UsageError for a request that cannot be run.
    RunId submit(Store& store, RunRequest request);

    /// False if the run is not this queue's, or is over.
    bool cancel(Store& store, RunId id);

    /// Interrupts every run, and takes no more. A second call kills the children at once.
    void shut_down(int signal);

    /// As the store has it, unless it ended when the store could take no more.
    [[nodiscard]] std::optional<Run> find_run(Store& store, RunId id);

    /// No run will change any more.
    [[nodiscard]] bool finished();

    /// A number that grows whenever the store has news of a run.
    [[nodiscard]] std::uint64_t changes();
    void wait_for_change(std::uint64_t seen, Duration limit);

private:
    struct Entry {
        RunId id = 0;
        RunRequest request;
    };

    void work();
    void announce_change();

    Store store_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Entry> waiting_;
    RunId current_ = 0;
    std::optional<Control> control_;       ///< Of the current run.
    std::map<RunId, std::string> unsaved_; ///< Runs whose end could not be stored, and why.
    int shutdown_signal_ = 0;
    bool finished_ = false;
    std::uint64_t changes_ = 0;
    std::thread thread_;
};

} // namespace testd
