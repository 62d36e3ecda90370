// One run over several hosts, whoever starts them and however they are reached: it deals them lots, and makes one
// stream of events of what they report. It does no I/O, and reads no clock: `now` is the time since the run's start.
#pragma once

#include "fleet/messages.hpp"
#include "fleet/worklist.hpp"

namespace testd {

/// A host as its run knows it.
struct Member {
    std::string name; ///< No other that is present has it.
    bool is_present = true;
    std::size_t lanes = 1;
    std::vector<std::size_t> devices; ///< The run's numbers for its GPUs.
    Duration overhead{};              ///< What a lot costs it beside the cases.
    std::size_t verdicts = 0;

    std::size_t lots = 0; ///< That it has been given.
    Lot lot;              ///< Empty if it has none now.
    Duration given_at{};
    std::optional<Duration> first_start; ///< Of a case of that lot, and the last end of one.
    Duration last_end{};
    std::vector<std::optional<std::size_t>> children; ///< The run's numbers for those of that lot.
    std::size_t children_end = 0;                     ///< Above all that it has ever had.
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

    /// Goes on from where another coordinator of the same run had come to.
    void resume(Plan plan, const Run& run, std::map<HostId, Member> members, Worklist::Past past);

    /// Without this any number may yet come, so the first lots are small.
    void expect_hosts(std::size_t count) { expected_hosts_ = count; }

    /// Gives a lot to a host that has none. False if nothing waits.
    bool employ(HostId id, Duration now);
    [[nodiscard]] Assignment assignment(HostId id) const { return worklist_->assignment(members_.at(id).lot); }

    /// What a host says of a lot that is no longer its own is dropped.
    void take(HostId id, Report report, Duration now);

    /// Every host that has a part of a suite meets that suite's problems, so each is passed on once.
    void report_problem(Problem problem);

    /// Its undecided cases go to others. Returns how many of them are given up instead.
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
