// A joined host's line to the daemon, kept up from a thread of its own.
#pragma once

#include "client/client.hpp"
#include "fleet/join.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace testd {

/// A host's calls to the daemon. Each carries a random secret, the *ticket*, by which the daemon knows that host.
class Ticket {
public:
    Ticket(std::string_view server, double patience_s);

    /// Throws UsageError if the daemon refuses the offer.
    Admission join(const Offer& offer);

    /// Tries for `patience_s` if the daemon is unreachable. `on_wait` is called between tries, and may throw to end
    /// them.
    Reply send(const Bulletin& bulletin, const std::function<void()>& on_wait);

    enum class Cases : bool { all, wrong };
    RunReport report(Cases cases);

    Client& client() { return client_; }

private:
    Client client_;
    std::string route_;
};

/// Sends the host's reports as they come, and an empty bulletin each second to keep its lease.
class Line {
public:
    /// `abandon` is called from its thread when the lot in hand is no longer wanted. A caller that
    /// wants no lot starts as `working`.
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

    /// Blocks while more than 256 MiB are unsent.
    void send(Report report);

    /// Says that the current lot is over. If it was abandoned, `reset` is called, and no `abandon` for it can follow.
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
