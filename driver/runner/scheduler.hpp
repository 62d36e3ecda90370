// Decides what runs where and next. It starts no process and reads no clock, so it can be tested without either.
#pragma once

#include "runner/ledger.hpp"
#include "runner/pace.hpp"
#include "runner/precedence.hpp"

#include <deque>

namespace testd {

class Scheduler {
public:
    /// All arguments outlive the scheduler.
    Scheduler(const std::vector<SuitePlan>& plans, const RunRequest& request, Workers& workers, EventSink events);

    /// Lets up to `lanes` children run at once. Until then, one does.
    void widen(std::size_t lanes, std::size_t cards);

    void handle(BatchId id, BatchEvent event, Clock::time_point now);

    /// Fills the idle lanes. Call it after events, and now and then while `may_split`.
    void dispatch(Clock::time_point now);

    /// Stops every child, and starts no more.
    void halt(const std::string& reason);

    /// Whether time alone could make another child worth its start.
    [[nodiscard]] bool may_split() const;

    /// Whether the next batch waits for room on the host or a card.
    [[nodiscard]] bool awaits_card() const { return awaits_card_; }

    /// Every selected case has its verdict, and no child is left.
    [[nodiscard]] bool done() const { return running_.empty() && queue_.empty(); }

    [[nodiscard]] std::string oldest_case() const;

private:
    struct Running {
        Batch batch;
        std::set<std::size_t> waiting;
        std::optional<std::size_t> in_flight;
        Clock::time_point started;
        Clock::time_point since; ///< When the case in flight began, or before any, the child.
        bool began_any = false;
        bool shrank = false; ///< Another child for the waiting cases would have less to do than this one had.
        bool has_context = false;
    };

    void open(std::size_t suite);
    void settle_when_over(std::size_t first);
    void enqueue(Batch batch);
    void publish(Event event);
    void yield(BatchId id, Running& running);
    void close();
    void gather(std::size_t suite);
    void release_gathered(std::size_t suite);
    std::vector<std::size_t> take_back(BatchId id, Running& running, std::size_t count);
    void start(Batch batch, Clock::time_point now);
    bool split_running(Clock::time_point now);
    bool split(BatchId id, Running& running, Clock::time_point now);
    void enqueue_parts(std::size_t suite, std::span<const std::size_t> cases, std::span<const std::size_t> counts);
    [[nodiscard]] std::deque<Batch>::iterator next_to_start();
    [[nodiscard]] bool is_locked_out(const Batch& batch) const;
    [[nodiscard]] bool is_divisible(const Batch& batch) const;
    [[nodiscard]] const Needs& needs(const Batch& batch) const { return (*plans_)[batch.suite].suite.needs; }
    [[nodiscard]] std::size_t width(const Batch& batch) const;
    [[nodiscard]] std::size_t idle_lanes() const;

    const std::vector<SuitePlan>* plans_;
    const RunRequest* request_;
    std::size_t lanes_ = 1;
    Workers* workers_;
    EventSink events_;

    Precedence precedence_;
    std::vector<bool> settled_;
    std::vector<Ledger> ledgers_;
    std::vector<Pace> paces_;
    std::deque<Batch> queue_;
    std::map<BatchId, Running> running_;
    std::map<std::size_t, std::set<std::size_t>> gathered_; ///< By suite: cases that wait for its children to end.
    std::size_t cards_ = 1;
    BatchId last_id_ = 0;
    Clock::time_point next_split_;
    bool awaits_card_ = false;
    bool failed_ = false;
    std::optional<std::string> halted_;
};

} // namespace testd
