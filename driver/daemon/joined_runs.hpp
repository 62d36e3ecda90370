// The daemon's joined runs: which one a host belongs to, and the clock of their leases.
#pragma once

#include "daemon/joined_run.hpp"
#include "daemon/store_pool.hpp"
#include "store/joins.hpp"

#include <thread>

namespace testd {

/// Every method may be called from any thread.
class JoinedRuns {
public:
    /// Takes over the runs that an earlier daemon left open.
    JoinedRuns(JoinSettings settings, StorePool& readers);

    /// `only` is the one run that the caller's token is good for, if it is such a token. Throws UsageError.
    Admission join(const std::string& ticket, Offer offer, std::optional<RunId> only);

    /// Throws HttpError if nobody has joined with that ticket.
    SeatNumber seat_of(const std::string& ticket, std::optional<RunId> only);

    Reply exchange(SeatNumber seat, Bulletin bulletin, const std::function<bool()>& host_is_gone);
    void cancel(RunId id);
    RunHosts hosts(RunId id);

private:
    std::shared_ptr<JoinedRun> load(RunId id);
    std::shared_ptr<JoinedRun> find(RunId id);
    std::optional<RunId> run_to_join(const Offer& offer);
    [[nodiscard]] RunId open_run(const Offer& offer, const std::string& token) const;
    void keep_time(const std::stop_token& stop);

    JoinSettings settings_;
    StorePool* readers_;
    std::mutex door_; ///< Hosts join one at a time.
    std::mutex mutex_;
    std::map<RunId, std::shared_ptr<JoinedRun>> loaded_;
    std::jthread clock_;
};

} // namespace testd
