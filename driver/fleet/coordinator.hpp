// Coordinates one run over several hosts, be they Slurm's tasks or joined hosts. It gives each free host a *lot*, which
// is a set of cases, and merges their reports into one stream of events. It does no I/O and reads no clock: `now` is
// the time since the run's start.
#pragma once

#include "fleet/messages.hpp"
#include "fleet/worklist.hpp"

namespace testd {

/// A host as its run knows it.
struct Member {
    std::string name; ///< Unique among the hosts that are present.
    bool is_present = true;
    std::size_t lanes = 1;
    std::vector<std::size_t> devices; ///< The run's numbers for its GPUs.
    Duration overhead{};              ///< The time that a lot takes there outside its cases.
    std::size_t verdicts = 0;

    std::size_t lots = 0; ///< How many it has been given, which also numbers the current one.
    Lot lot;              ///< Empty if it has none now.
    Duration given_at{};
    std::optional<Duration> first_start;              ///< When the first case of the current lot started.
    Duration last_end{};                              ///< When the latest of its cases ended.
    std::vector<std::optional<std::size_t>> children; ///< The run's number for each child of the current lot.
    std::size_t children_end = 0;                     ///< One more than the highest such number so far.
    std::string oldest_case;
};

/// What differs between the ways to get hosts.
struct Terms {
    Parts parts = Parts::share_nothing;
    std::string_view noun = "host";
    Duration shortest_lot{};
    std::string_view one_model_advice;
};

class Coordinator {
public:
    /// `policy` outlives it. Its Provenance events tell only of the machines.
    Coordinator(const Policy& policy, Terms terms, EventSink events);

    void welcome(HostId id, const Arrival& arrival);
    void begin(Plan plan, Duration now);

    /// In place of `begin`, after the daemon has restarted: takes the run up from its stored state.
    void resume(Plan plan, const Run& run, std::map<HostId, Member> members, Worklist::Past past);

    /// If this is never called, more hosts may come at any time, so the first lots are kept small.
    void expect_hosts(std::size_t count) { expected_hosts_ = count; }

    /// Gives a lot to a host that has none. False if nothing waits.
    bool employ(HostId id, Duration now);
    [[nodiscard]] Assignment assignment(HostId id) const { return worklist_->assignment(members_.at(id).lot); }

    /// Takes a host's report. It is dropped if the host has no lot, as after it was given up for lost.
    void take(HostId id, Report report, Duration now);

    /// Passes a problem on, unless another host has reported the same one.
    void report_problem(Problem problem);

    /// The host is gone, and its undecided cases go to others. Returns how many become `not_run` instead.
    std::size_t lose(HostId id, const std::string& account, bool may_be_lot_s_fault);
    void welcome_back(HostId id) { members_.at(id).is_present = true; }

    /// Every case that has no verdict yet is `not_run`.
    void close(const std::string& reason);

    [[nodiscard]] bool has_begun() const { return worklist_.has_value(); }
    [[nodiscard]] bool is_done() const { return failed_fast_ || (worklist_ && worklist_->unfinished() == 0); }
    [[nodiscard]] bool has_work() const { return worklist_ && worklist_->waiting() > 0; }
    [[nodiscard]] const Worklist& worklist() const { return *worklist_; }
    [[nodiscard]] const std::map<HostId, Member>& members() const { return members_; }
    [[nodiscard]] const Provenance& machines() const { return machines_; }

    static constexpr const char* fail_fast_reason = "an earlier case failed, and the run stops at the first failure";

private:
    [[nodiscard]] Portion portion_for(const Member& member, Duration now) const;
    [[nodiscard]] std::size_t width_of(const Member& member) const { return std::min(member.lanes, widest_); }
    void note(const CaseResult& result);
    void adopt(Member& member, auto& record);
    void take_result(HostId id, CaseResult result);
    void finish(HostId id, Duration now);

    const Policy* policy_;
    Terms terms_;
    EventSink events_;
    std::optional<Worklist> worklist_;
    std::map<HostId, Member> members_;
    std::optional<std::size_t> expected_hosts_;
    Duration began_at_{};
    std::size_t widest_ = 1; ///< The most children at once that the plan allows a host.

    Provenance machines_;
    std::set<std::tuple<std::string, ProblemKind, std::string>> problems_;
    std::size_t child_count_ = 0;
    bool has_benchmarks_ = false;
    bool failed_fast_ = false;
};

} // namespace testd
