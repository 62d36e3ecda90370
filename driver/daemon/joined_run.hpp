// One run that hosts have joined. Each call ends with all that it changed in the store, so a daemon can die at any
// time.
#pragma once

#include "daemon/join_records.hpp"
#include "store/run_writer.hpp"

#include <condition_variable>
#include <mutex>

namespace testd {

struct JoinSettings {
    std::string store_path;
    Duration lease{};
    std::function<void(RunId)> on_commit;
    std::function<void(const Run&)> on_end;
};

/// Any thread may call it. If a call fails to store its changes, the object is *broken*: every call then throws, and
/// the run must be loaded again. A *seat* is the number of a participant, in the order of joining.
class JoinedRun {
public:
    /// `settings` outlive it.
    JoinedRun(const JoinSettings& settings, RunId id);

    /// Throws UsageError if the host would run something else. With `may_retry`, a run that went wrong opens again.
    /// Returns the number of its seat. Only one thread at a time may call this one.
    std::size_t admit(const std::string& ticket_hash, Offer offer, bool may_retry);
    [[nodiscard]] Admission admission(std::size_t seat);

    /// For a host that is free, it waits a moment for work or for the run's end.
    Reply exchange(std::size_t seat, Bulletin bulletin, const std::function<bool()>& host_is_gone);

    /// Lets that much time pass. Hosts that have now been silent for longer than their lease are lost.
    void pass_time(Duration time);

    void cancel();

    [[nodiscard]] std::string oldest_case(std::size_t seat);
    [[nodiscard]] bool has_ended() const { return is_over_ && !is_broken_; }
    [[nodiscard]] bool is_broken() const { return is_broken_; }

private:
    void load();
    void change(const std::function<void()>& action);
    void save();
    void require_sound() const;

    void begin(Proposal proposal, std::size_t ci_attempt);
    void retry(const Offer& offer);
    void hear(std::size_t seat, Bulletin& bulletin);
    void lose(std::size_t seat, HostState how, const std::string& message);
    void end(const std::optional<Conclusion>& conclusion);
    [[nodiscard]] bool changes_anything(std::size_t seat, const Bulletin& bulletin) const;
    [[nodiscard]] Conclusion conclude();
    [[nodiscard]] Duration now() const { return timestamp_now() - run_.started_at.value_or(run_.created_at); }
    [[nodiscard]] const Member* member(std::size_t seat) const;
    [[nodiscard]] bool has_company() const;

    const JoinSettings* settings_;
    RunId id_;
    std::mutex mutex_;
    std::condition_variable changed_;
    Store store_;
    Run run_;
    JoinListing listing_;
    JoinProgress progress_;
    std::vector<Participant> seats_;
    std::optional<RunWriter> writer_;
    std::optional<Coordinator> coordinator_;
    Duration deserted_for_{};

    std::vector<Event> unsaved_events_;
    std::set<std::size_t> unsaved_seats_;
    bool has_unsaved_progress_ = false;
    bool has_untold_end_ = false;
    std::atomic<bool> is_over_ = false;
    std::atomic<bool> is_broken_ = false;
};

} // namespace testd
