#include "fleet/coordinator.hpp"

#include "model/gpu_numbers.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {

Coordinator::Coordinator(const Policy& policy, Terms terms, EventSink events)
    : policy_(&policy), terms_(terms), events_(std::move(events)) {}

void Coordinator::welcome(HostId id, const Arrival& arrival) {
    const auto& machine = arrival.machine;
    Member member{.name = machine.host,
                  .lanes = std::clamp(arrival.lanes, 1UZ, 1024UZ),
                  .overhead = std::clamp<Duration>(arrival.listing_time, {}, std::chrono::minutes(10))};
    const auto has_name = [&](const Member& other) { return other.is_present && other.name == member.name; };
    for (int twin = 2; std::ranges::any_of(members_ | std::views::values, has_name); ++twin)
        member.name = fmt::format("{}#{}", machine.host, twin);

    member.devices = number_gpus(machines_.gpus, machine.gpus);
    members_[id] = std::move(member);

    std::set<std::string_view> hosts(std::from_range, split(machines_.host, ','));
    hosts.insert(machine.host);
    machines_.host = fmt::to_string(fmt::join(hosts, ","));
    if (machines_.driver.empty()) machines_.driver = machine.driver;
    events_(machines_);
}

void Coordinator::begin(Plan plan, Duration now) {
    began_at_ = now;
    std::size_t widest = 0;
    for (const auto& [suite, cases, uses_gpu] : plan.suites)
        widest += suite.split.value_or(policy_->split) || !suite.entries.empty() ? cases.size() : 1;
    widest_ = std::max(widest, 1UZ);
    worklist_.emplace(std::move(plan), terms_.parts, [this](CaseResult result) {
        note(result);
        events_(std::move(result));
    });
}

void Coordinator::resume(Plan plan, const Run& run, std::map<HostId, Member> members, Worklist::Past past) {
    members_ = std::move(members);
    machines_ = {.host = run.provenance.host, .gpus = run.provenance.gpus, .driver = run.provenance.driver};
    for (const auto& problem : run.problems) problems_.emplace(problem.suite, problem.kind, problem.message);
    for (const auto& [id, member] : members_) {
        child_count_ = std::max(child_count_, member.children_end);
        if (!member.lot.empty()) past.lots[id] = member.lot;
    }
    for (const auto& result : past.results) note(result);
    begin(std::move(plan), std::max(run.duration(), Duration{}));
    worklist_->resume(std::move(past));
}

void Coordinator::note(const CaseResult& result) {
    const bool is_fatal = !result.confirming && is_failure(result.status) && policy_->fails_on(result);
    failed_fast_ = failed_fast_ || (policy_->fail_fast && is_fatal);
    has_benchmarks_ = has_benchmarks_ || result.has_benchmark_time();
}

/// A host takes a third of its share of what waits, so lots shrink towards the end and even it out. But a lot must be
/// worth its start, unless that would leave other hosts with nothing.
Portion Coordinator::portion_for(const Member& member, Duration now) const {
    const auto width = width_of(member);
    std::size_t all_widths = 0;
    for (const auto& other : members_ | std::views::values) all_widths += other.is_present ? width_of(other) : 0;
    const auto lanes = static_cast<Duration::rep>(std::max(all_widths, width * expected_hosts_.value_or(1)));

    const auto& pile = worklist_->pile();
    const auto worthwhile = std::max({terms_.shortest_lot, 6 * member.overhead, Duration{1}});
    const auto fair = std::max(worklist_->undecided_work() / lanes, expected_hosts_ ? Duration{} : member.overhead);
    auto time = std::max(pile.work() / (3 * lanes), std::min(worthwhile, fair));
    Portion portion{.width = width};
    if (!expected_hosts_) {
        time = std::min(time, 2 * std::max(now - began_at_, member.overhead));
        portion.most_guessed = std::max({width, 2 * pile.learned(), worklist_->total() / 32});
    }
    portion.work = time * static_cast<Duration::rep>(width);
    if (worklist_->is_guessing())
        portion.stretches = std::clamp(static_cast<std::size_t>(time / worthwhile), 1UZ, Pile::stretch_count);
    return portion;
}

bool Coordinator::employ(HostId id, Duration now) {
    if (!worklist_ || is_done()) return false;
    auto& member = members_.at(id);
    member.lot = worklist_->give(id, portion_for(member, now));
    if (member.lot.empty()) return false;
    ++member.lots;
    member.given_at = now;
    member.first_start.reset();
    member.last_end = {};
    member.children.clear();
    return true;
}

void Coordinator::take(HostId id, Report report, Duration now) {
    auto& member = members_.at(id);
    if (member.lot.empty()) return;
    const auto take_child = [&](ChildLife& life) {
        adopt(member, life);
        life.ended += member.given_at;
        for (auto* moment : {&life.ready, &life.first_case, &life.last_case, &life.exiting}) {
            if (*moment) **moment += member.given_at;
        }
        events_(std::move(life));
    };
    std::visit(Overloaded{[&](CaseResult& result) { take_result(id, std::move(result)); },
                          [&](Problem& problem) { report_problem(std::move(problem)); },
                          [&](Remark& remark) { events_(std::move(remark)); },
                          [&](LateProperties& late) {
                              if (late.index < worklist_->total()) events_(std::move(late));
                          },
                          take_child, [&](Heartbeat& heartbeat) { member.oldest_case = heartbeat.oldest_case; },
                          [&](PartDone&) { finish(id, now); }, [](auto&) {}},
               report);
}

/// Turns the host's own numbers and time into the run's.
void Coordinator::adopt(Member& member, auto& record) {
    record.host = member.name;
    record.started += member.given_at;
    if (record.child >= member.children.size()) member.children.resize(record.child + 1);
    auto& number = member.children[record.child];
    if (!number) {
        number = child_count_++;
        member.children_end = child_count_;
    }
    record.child = *number;
    const bool is_known = record.device && *record.device < member.devices.size();
    record.device = is_known ? std::optional(member.devices[*record.device]) : std::nullopt;
}

void Coordinator::take_result(HostId id, CaseResult result) {
    auto& member = members_.at(id);
    for (auto& attempt : result.attempts) {
        adopt(member, attempt);
        const auto end = attempt.started + attempt.duration;
        member.first_start = std::min(member.first_start.value_or(end), end - own_time(attempt));
        member.last_end = std::max(member.last_end, end);
    }
    if (is_failure(result.status)) result.notes.push_back(fmt::format("it ran on the {} {}", terms_.noun, member.name));
    const bool is_verdict = !result.confirming;
    const auto reception = worklist_->accept(id, result);
    if (reception == Worklist::Reception::taken && is_verdict) ++member.verdicts;
    // The case passed on another host, and ran again as a fixture. Its verdict stays, so this failure becomes a
    // problem.
    if (reception == Worklist::Reception::passed_before && is_verdict && is_failure(result.status) &&
        policy_->fails_on(result)) {
        report_problem(
            {.suite = result.suite,
             .kind = ProblemKind::setup,
             .message = fmt::format("{} failed when it ran again on {}: {}", result.name, member.name, result.message),
             .log = result.deciding_attempt().log});
    }
}

void Coordinator::finish(HostId id, Duration now) {
    auto& member = members_.at(id);
    if (member.first_start)
        member.overhead =
            std::max(member.overhead / 2, now - member.given_at - (member.last_end - *member.first_start));
    member.lot.clear();
    member.oldest_case.clear();
    worklist_->finish(id);
}

void Coordinator::report_problem(Problem problem) {
    if (problems_.emplace(problem.suite, problem.kind, problem.message).second) events_(std::move(problem));
}

std::size_t Coordinator::lose(HostId id, const std::string& account, bool may_be_lot_s_fault) {
    const auto found = members_.find(id);
    if (found == members_.end()) return 0;
    auto& member = found->second;
    member.is_present = false;
    member.lot.clear();
    const Loss loss{member.name, std::exchange(member.oldest_case, {}), account, may_be_lot_s_fault};
    return worklist_ ? worklist_->lose(id, loss) : 0;
}

void Coordinator::close(const std::string& reason) {
    if (worklist_) worklist_->close(reason);
    for (auto& member : members_ | std::views::values) {
        member.is_present = false;
        member.lot.clear();
        member.oldest_case.clear();
    }
    const auto& gpus = machines_.gpus;
    if (has_benchmarks_ && std::ranges::adjacent_find(gpus, std::not_equal_to{}, &Gpu::name) != gpus.end()) {
        report_problem({.suite = terms_.parts == Parts::share_files ? "slurm" : "hosts",
                        .kind = ProblemKind::selection,
                        .message = fmt::format("its benchmarks ran on several models of GPU, so their times cannot be "
                                               "compared: {}",
                                               terms_.one_model_advice)});
    }
}

} // namespace testd
