// The daemon's runs. They wait in the store, start in order of priority, and several are executed at once.
#pragma once

#include "daemon/depot.hpp"
#include "daemon/news.hpp"
#include "daemon/submission.hpp"
#include "process/control.hpp"

#include <set>
#include <thread>

namespace testd {

inline constexpr int max_priority = 100;

struct QueueSettings {
    std::string store_path;
    std::size_t max_runs = 1; ///< At once.
    SlurmRequest slurm;       ///< For every run.
    SettingsApplier apply_settings;
};

/// Every method may be called from any thread, each with a store of its own.
class Queue {
public:
    /// Takes over the runs that an earlier daemon left queued. `on_end` hears of each run that it has executed.
    Queue(QueueSettings settings, Depot& depot, News& news, std::function<void(const Run&)> on_end);
    Queue(const Queue&) = delete;
    Queue& operator=(const Queue&) = delete;
    Queue(Queue&&) = delete;
    Queue& operator=(Queue&&) = delete;
    ~Queue();

    /// Takes a `Submission`. Throws UsageError for one that cannot be run. `key` may be empty.
    Stored submit(Store& store, std::string_view json, const std::string& key);

    /// False if the run is not this queue's, or is over.
    bool cancel(Store& store, RunId id);

    /// Starts no more runs. Those that wait stay in the store, for the next daemon.
    void drain();

    /// Drains, and interrupts the runs under way. A second call kills their children at once.
    void interrupt(int signal);

    /// Finishes the runs that ended when the store could take no more. Throws StoreError if it still cannot.
    void save_ends(Store& store);

    struct Contents {
        std::vector<RunId> running;
        std::vector<RunId> waiting; ///< In the order in which they will start.
    };
    [[nodiscard]] Contents contents();

    /// As the store has it, unless it ended when the store could take no more.
    [[nodiscard]] std::optional<Run> find_run(Store& store, RunId id);

private:
    /// A step of priority is worth a minute of waiting, so every run comes first in the end.
    using Place = std::pair<Timestamp, RunId>;
    static Place place_of(const Run& run) {
        return {run.created_at - std::chrono::minutes(run.request.placement.priority), run.id};
    }

    RunRequest admit_submission(Store& store, Submission submission);
    void work();
    void execute_run(RunId id, Control& control);

    QueueSettings settings_;
    Depot* depot_;
    News* news_;
    std::function<void(const Run&)> on_end_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::set<Place> waiting_;
    std::map<RunId, Control> running_;
    std::map<RunId, Conclusion> unsaved_; ///< Runs whose end could not be stored.
    bool draining_ = false;
    std::vector<std::thread> workers_;
};

} // namespace testd
