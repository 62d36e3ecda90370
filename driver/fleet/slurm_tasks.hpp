// The Slurm tasks of one run, from their submission to their end. It knows nothing of cases.
#pragma once

#include "fleet/coordinator.hpp"
#include "fleet/slurm.hpp"

#include <deque>

namespace testd {

using TaskId = HostId;

inline constexpr Terms slurm_terms{.parts = Parts::share_files,
                                   .noun = "node",
                                   .shortest_lot = std::chrono::seconds(20),
                                   .one_model_advice = "name one model, as in --slurm-option=--gres=gpu:h100:1"};

/// Destroying it cancels the tasks that are left.
class SlurmTasks {
public:
    struct Listener {
        std::function<void(TaskId, Report)> on_report;

        /// Nothing more is heard of that task, even if it lives on.
        std::function<void(TaskId, const std::string& account)> on_loss;
    };

    SlurmTasks(const RunRequest& request, const Control& control, Listener listener);
    SlurmTasks(const SlurmTasks&) = delete;
    SlurmTasks& operator=(const SlurmTasks&) = delete;
    SlurmTasks(SlurmTasks&&) = delete;
    SlurmTasks& operator=(SlurmTasks&&) = delete;
    ~SlurmTasks();

    /// Submits tasks until `wanted` are queued or running. Throws if there are none, and none can be had.
    void keep(std::size_t wanted);

    /// Delivers reports and losses. Slurm is asked only while some task is silent, and ever less often.
    void listen();

    /// Until the next `listen`. The more tasks there are, the longer, to spare the file server.
    [[nodiscard]] Duration pause() const;

    /// The tasks that have arrived, and have no order.
    [[nodiscard]] std::vector<TaskId> idle() const;

    void send(TaskId id, const Order& order);

    /// Why Slurm has not started the tasks, if it has said.
    [[nodiscard]] const std::string& reason_to_wait() const { return reason_to_wait_; }

private:
    enum class Phase : std::uint8_t { queued, idle, busy, ended };

    struct Task {
        Channel orders;
        Channel reports;
        Phase phase = Phase::queued;
        std::string node;
        Clock::time_point heard;
        bool silent = true;
        bool was_ordered = false;
    };

    void submit(std::size_t count);
    void take(TaskId id, Report report);
    void ask_slurm();
    void ask_soon();
    void lose(TaskId id, const std::string& how);
    [[nodiscard]] std::size_t count(Phase phase) const;
    [[nodiscard]] std::size_t alive() const { return tasks_.size() - count(Phase::ended); }

    Job job_;
    Listener listener_;
    OwnedSpool spool_;
    Slurm slurm_;
    std::deque<Task> tasks_;

    std::size_t most_wanted_ = 0;
    std::size_t longest_array_ = max_slurm_tasks;
    std::size_t false_starts_ = 0; ///< Tasks that were lost before their first order.
    std::string last_loss_;
    bool last_loss_was_wrong_call_ = false;
    bool may_have_strays_ = false;
    std::string reason_to_wait_;

    Clock::time_point next_pulse_;
    Clock::time_point next_submission_;
    Clock::time_point last_question_;
    Duration question_interval_{};
    std::size_t unanswered_ = 0;
};

} // namespace testd
