// Runs batches in real children, each on the cards that the pool grants it.
#pragma once

#include "gpu/pool.hpp"
#include "runner/runner.hpp"
#include "runner/sanitized_batch.hpp"
#include "runner/scheduler.hpp"
#include "runner/session.hpp"
#include "runner/supervisor.hpp"

namespace testd {

class ChildWorkers final : public Workers {
public:
    ChildWorkers(RunPlan& plan, const RunRequest& request)
        : plan_(&plan), request_(&request), tenant_(request.priority) {}

    [[nodiscard]] Tenant& tenant() { return tenant_; }

    bool reserve(const Batch& batch) override;
    void start(BatchId id, const Batch& batch) override;
    std::vector<std::size_t> take_back(BatchId id, std::size_t count) override { return session(id).take_back(count); }
    bool uses_gpu(BatchId id) override { return session(id).child().has_loaded_cuda(); }
    bool card_is_busy(BatchId id) override;
    std::size_t idle_cards() override { return tenant_.idle_cards(); }
    bool may_diagnose() override;
    void release(std::size_t suite) override { kept_.erase(suite); }
    void stop(BatchId id) override { session(id).stop(); }

    void wait(Supervisor& supervisor, Clock::time_point until);

    /// Returns how many events there were.
    std::size_t deliver(Scheduler& scheduler);

    /// Whether no child waits for an answer, and none is about to end.
    [[nodiscard]] bool may_nap() const;

    /// What is wrong with each card that was retired.
    [[nodiscard]] const std::vector<std::string>& unusable() const { return unusable_; }

private:
    struct Worker {
        std::size_t suite = 0;
        Purpose purpose = Purpose::first;
        Clock::time_point start;
        std::size_t foreign = 0; ///< The processes that were on a benchmark's card before it.
        bool is_assigned = false;
        std::unique_ptr<Grant> grant;
        std::unique_ptr<Session> session; ///< After the grant, so that the child is gone before that is.
        std::optional<SanitizedBatch> sanitized;
    };

    Session& session(BatchId id) { return *workers_.at(id).session; }
    void start_anchor();
    std::vector<BatchEvent> take_events(Worker& worker);
    void add_usage(Worker& worker, CaseFinished& finished);
    bool blames_card(Worker& worker, CaseFinished& finished);

    RunPlan* plan_;
    const RunRequest* request_;
    Tenant tenant_;
    Clock::time_point start_ = Clock::now();
    std::optional<Clock::time_point> first_context_; ///< When a case was first seen to have one.
    std::optional<Child> anchor_;                    ///< Keeps the cards ready between children.
    std::unique_ptr<Grant> next_;
    std::map<BatchId, Worker> workers_;
    std::multimap<std::size_t, std::unique_ptr<Session>> kept_; ///< By suite: set-ups whose descendants live on.
    std::map<std::size_t, std::pair<bool, Clock::time_point>> readings_; ///< Whether a card is busy, and until when.
    std::map<std::size_t, Clock::time_point> trusted_until_;             ///< By card.
    Duration spent_on_diagnoses_{};
    std::vector<std::string> unusable_;
};

} // namespace testd
