// Runs batches in real children, each on the cards that the pool grants it.
#pragma once

#include "host/batch_run.hpp"
#include "host/card_trials.hpp"
#include "host/listing.hpp"
#include "host/supervisor.hpp"
#include "schedule/scheduler.hpp"

namespace testd {

class ChildWorkers final : public Workers {
public:
    /// `programs` has one for each of `suites`. All outlive this. `sanitizer` is the path of compute-sanitizer.
    ChildWorkers(const std::vector<Workload>& suites, std::vector<Program*> programs, const RunRequest& request,
                 Tenant& tenant, std::string sanitizer);

    bool reserve(const Batch& batch) override;
    void start(BatchId id, const Batch& batch) override;
    std::uint64_t memory_room(BatchId id) override { return workers_.at(id).grant->memory_room(); }
    void extend(BatchId id, const Cases& cases) override;
    bool needs_closing(std::size_t suite) override;
    void cut_short(BatchId id) override { workers_.at(id).worker->cut_short(); }
    bool card_is_busy(BatchId id) override;
    void release(std::size_t suite) override { kept_.erase(suite); }
    void stop(BatchId id) override { workers_.at(id).worker->stop(); }

    void wait(Supervisor& supervisor, Clock::time_point until);

    /// Returns how many events there were.
    std::size_t deliver(Scheduler& scheduler);

    /// The lines that children have printed since the last call, if the run shows them.
    std::string take_output() { return std::exchange(output_, {}); }

    /// Whether no child waits for an answer, and none is about to end.
    [[nodiscard]] bool may_nap() const;

    /// What is wrong with each card that was retired.
    [[nodiscard]] const std::vector<std::string>& unusable() const { return trials_.unusable(); }

private:
    struct Running {
        std::size_t suite = 0;
        std::size_t slot = 0;
        bool own_card = false;
        bool is_sanitized = false;
        bool may_have_faulted = false;
        pid_t keeper = 0; ///< The id that was last given to `Grant::assign`.
        Purpose purpose = Purpose::first;
        Duration waited{};
        Duration started{};
        std::unique_ptr<Grant> grant;
        std::unique_ptr<BatchRun> worker;   ///< After the grant, so that the children are gone before that is.
        std::deque<BatchEvent> undelivered; ///< Events that wait for a self-check of the child's GPU.

        [[nodiscard]] std::size_t card() const { return grant->cards().front(); }
    };

    [[nodiscard]] std::span<const std::size_t> runnable_part(const Batch& batch) const;
    [[nodiscard]] std::size_t free_slot(std::size_t suite) const;
    [[nodiscard]] BatchLaunch describe(const Batch& batch, std::size_t slot) const;
    [[nodiscard]] BatchLaunch prepare(const Batch& batch, std::size_t slot) const;
    std::unique_ptr<ProbedChild> take_waiting_child(const Batch& batch, const Launch& launch);
    [[nodiscard]] std::vector<ProbedChild*> idle_children() const;
    std::unique_ptr<BatchRun> run(BatchId id, const Batch& batch, BatchLaunch prepared);
    [[nodiscard]] ChildLife life_of(BatchId id, const Running& running) const;
    bool weigh_card(Running& running);
    void start_anchor();

    const std::vector<Workload>* suites_;
    std::vector<Program*> programs_;
    std::vector<Program*> with_sessions_;
    const RunRequest* request_;
    Tenant* tenant_;
    std::string sanitizer_;
    CardTrials trials_;
    Clock::time_point start_ = Clock::now();
    std::optional<Clock::time_point> first_context_; ///< When a case was first seen to have a CUDA context.
    std::optional<Clock::time_point> refused_;       ///< Since when a batch has waited for a card.
    std::optional<Child> anchor_;                    ///< Keeps the cards ready between children.
    std::string output_;
    std::uint64_t artifact_bytes_ = 0;
    std::unique_ptr<Grant> next_;
    std::map<BatchId, Running> workers_;
    std::multimap<std::size_t, std::unique_ptr<ProbedChild>> kept_;      ///< By suite: set-ups whose descendants live.
    std::map<std::size_t, std::pair<bool, Clock::time_point>> readings_; ///< Whether a card is busy, and until when.
};

} // namespace testd
