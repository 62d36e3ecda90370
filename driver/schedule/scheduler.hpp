// Decides what runs where and next. It starts no process and reads no clock, so it can be tested without either.
#pragma once

#include "schedule/dealer.hpp"
#include "schedule/ledger.hpp"
#include "schedule/pace.hpp"
#include "schedule/precedence.hpp"

#include <deque>
#include <list>

namespace testd {

class Scheduler {
public:
    /// Gives the reason why a suite cannot run now, such as a missing file, or an empty string.
    using Hindrance = std::function<std::string(const Suite&)>;

    /// The first three arguments outlive the scheduler. `room` is the whole host's.
    Scheduler(const std::vector<Workload>& suites, const RunRequest& request, Workers& workers, Room room,
              EventSink events, Hindrance hindrance);

    void handle(BatchId id, BatchEvent event, Clock::time_point now);

    /// Fills the idle lanes. Call it after events, and now and then while `awaits_card`.
    void dispatch(Clock::time_point now);

    /// Stops every child, and starts no more.
    void halt(const std::string& reason);

    /// Whether the next batch waits for room on the host or a card.
    [[nodiscard]] bool awaits_card() const { return awaits_card_; }

    [[nodiscard]] bool has_queued() const { return !queue_.empty(); }

    /// Every selected case has its verdict, and no child is left.
    [[nodiscard]] bool done() const { return running_.empty() && queue_.empty(); }

    [[nodiscard]] std::string oldest_case() const;

    /// Names the whole unit that would have gained most by a split, if that is much of the run's time.
    [[nodiscard]] std::optional<Remark> advise_split(Duration run_time) const;

private:
    struct Running {
        Batch batch;
        std::set<std::size_t> waiting;
        std::optional<std::size_t> in_flight;
        Clock::time_point started;
        Clock::time_point since; ///< When the case in flight began.
        bool began_any = false;
        /// It has finished or returned a case, so a restart would not repeat the same work.
        bool made_progress = false;
        bool was_cut = false;
        bool has_yielded = false;
    };

    struct Account {
        Account(const Workload& work, const RunRequest& request, EventSink events, const BatchSink& batches)
            : ledger(work, request, std::move(events), batches), pace(work), dealer(work) {}

        Ledger ledger;
        Pace pace;
        Dealer dealer; ///< While it has cases, one empty batch with `is_dealt` stands for them in the queue.
        std::optional<Clock::time_point> first_dealt;
        std::size_t children = 0;
        std::size_t active = 0; ///< The children that may still start a case.
        std::size_t shares = 0; ///< The active children that run first attempts, and not reruns.
        bool may_need_closing = false;
        bool is_settled = false;
    };

    using Queue = std::list<Batch>;

    void open(std::size_t suite);
    void settle_when_over(std::size_t first);
    void enqueue(Batch batch);
    void publish(Event event);
    void deal_more(BatchId id, Running& running);
    bool start_dealt(Queue::iterator next);
    void launch(Batch batch);
    [[nodiscard]] std::size_t most_pulling_children(const Batch& batch) const;
    void yield(BatchId id, Running& running);
    void end(BatchId id, Clock::time_point now);
    bool start(Queue::iterator next);
    void cut_a_child(Clock::time_point now);
    [[nodiscard]] Queue::iterator next_to_start();
    [[nodiscard]] bool is_worth_running(const Batch& batch) const;
    [[nodiscard]] bool is_locked_out(const Batch& batch) const;
    [[nodiscard]] bool is_divisible(const Batch& batch) const;
    [[nodiscard]] const Workload& work_of(const Batch& batch) const { return (*suites_)[batch.suite]; }
    [[nodiscard]] std::size_t width(const Batch& batch) const;
    [[nodiscard]] std::size_t idle_lanes() const;
    [[nodiscard]] Room room_for(const Batch& batch, std::size_t rivals) const;

    const std::vector<Workload>* suites_;
    const Policy* policy_;
    Workers* workers_;
    Room room_;
    EventSink events_;
    Hindrance hindrance_;

    Precedence precedence_;
    std::deque<Account> accounts_;
    Queue queue_;
    std::map<BatchId, Running> running_;
    BatchId last_id_ = 0;
    std::map<Purpose, Duration> spent_; ///< The time of the children that have ended.
    Clock::time_point now_;             ///< Of the latest `dispatch`.
    Clock::time_point next_cut_;
    bool awaits_card_ = false;
    bool failed_ = false;
    std::optional<std::string> halted_;
};

} // namespace testd
