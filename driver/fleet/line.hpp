// A joined host's line to the daemon, kept up from a thread of its own.
#pragma once

#include "client/client.hpp"
#include "fleet/join.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace testd {

/// Names a host to the daemon. Only the two know it.
class Ticket {
public:
    Ticket(std::string_view server, double patience_s);

    /// Throws UsageError if the daemon refuses the offer.
    Admission join(const Offer& offer);

    /// Tries until the patience is used up. `on_wait` may throw to end that.
    Reply send(const Bulletin& bulletin, const std::function<void()>& on_wait);

    enum class Cases : bool { all, wrong };
    RunReport report(Cases cases);

    Client& client() { return client_; }

private:
    Client client_;
    std::string route_;
};

/// It sends reports as they come, and a sign of life when none do.
class Line {
public:
    /// `abandon` is called from its thread when the lot in hand is no longer wanted. One who wants no
    /// lot is `working` from the start.
    Line(Ticket& ticket, Duration lease, std::function<void()> abandon, Stance stance = Stance::free);
    Line(const Line&) = delete;
    Line& operator=(const Line&) = delete;
    Line(Line&&) = delete;
    Line& operator=(Line&&) = delete;
    ~Line() { leave({}); }

    /// The next lot, or the run once it is over, or neither if `limit` passes first. Throws if the daemon is lost.
    std::variant<std::monostate, Assignment, Run> await(Duration limit);

    [[nodiscard]] std::size_t hosts_joined() const { return joined_; }
    [[nodiscard]] std::size_t hosts_present() const { return present_; }

    /// It waits while much is unsent.
    void send(Report report);

    /// The lot in hand is done, or has been dropped. `reset` is called where no `abandon` for that lot can follow.
    void ask_for_lot(const std::function<void()>& reset);

    /// Sends what is left and says goodbye, if the daemon answers at once. Afterwards the ticket is the caller's again.
    void leave(const Departure& departure);

private:
    void work();
    Bulletin next_bulletin();
    void take(Reply reply);

    Ticket* ticket_;
    Duration beat_interval_;
    std::function<void()> abandon_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Report> unsent_;
    std::size_t unsent_bytes_ = 0;
    std::size_t serial_ = 0;
    std::size_t lot_ = 0;
    Stance stance_;
    std::atomic<std::size_t> joined_ = 0;
    std::atomic<std::size_t> present_ = 0;
    bool is_revoked_ = false;
    std::string oldest_case_;
    Departure departure_;
    std::optional<Assignment> assignment_;
    std::optional<Run> end_;
    std::exception_ptr error_;
    std::thread thread_;
};

} // namespace testd
