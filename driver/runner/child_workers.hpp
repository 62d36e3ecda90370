// Runs batches in real children, each on a card that it has a lease for.
#pragma once

#include "gpu/lease.hpp"
#include "runner/runner.hpp"
#include "runner/scheduler.hpp"
#include "runner/session.hpp"
#include "runner/supervisor.hpp"

namespace testd {

class ChildWorkers final : public Workers {
public:
    ChildWorkers(const RunPlan& plan, const RunRequest& request) : plan_(&plan), request_(&request) {}

    /// Until this is called, a child can start only on the caller's first device, and only if no benchmark is about.
    void use(Inventory inventory);

    bool reserve(const Batch& batch) override;
    void start(BatchId id, const Batch& batch) override;
    std::vector<std::size_t> take_back(BatchId id, std::size_t count) override { return session(id).take_back(count); }
    bool uses_gpu(BatchId id) override { return session(id).child().has_loaded_cuda(); }
    bool card_is_busy(BatchId id) override;
    std::size_t idle_cards() override;
    void stop(BatchId id) override { session(id).stop(); }

    void wait(Supervisor& supervisor, Clock::time_point until);

    /// Returns how many events there were.
    std::size_t deliver(Scheduler& scheduler);

    /// Whether no child waits for an answer, and none is about to end.
    [[nodiscard]] bool may_nap() const;

private:
    struct Reservation {
        std::size_t card = 0;
        Sharing sharing = Sharing::shared;
        std::optional<Lease> lease;
    };

    struct Worker {
        Reservation reservation;
        std::size_t foreign = 0; ///< The most processes of others seen on a benchmark's card.
        std::unique_ptr<Session> session;
    };

    Session& session(BatchId id) { return *workers_.at(id).session; }
    [[nodiscard]] std::vector<std::size_t> children_by_card() const;
    bool try_lease(Reservation& reservation) const;
    void look_for_foreign_processes(Worker& worker) const;

    const RunPlan* plan_;
    const RunRequest* request_;
    std::optional<Inventory> inventory_;
    Clock::time_point start_ = Clock::now();
    std::optional<Reservation> next_;
    std::map<BatchId, Worker> workers_;
    std::map<std::size_t, std::pair<bool, Clock::time_point>> readings_; ///< Whether a card is busy, and until when.
    Clock::time_point next_look_;
};

} // namespace testd
