#include "analysis/timeline.hpp"

#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

using ByPhase = std::array<double, names(Phase{}).size()>;

double& part(ByPhase& parts, Phase phase) { return parts.at(std::to_underlying(phase)); }

int gravity(Status status) {
    if (status == Status::faulted || status == Status::crashed || status == Status::timed_out) return 3;
    if (is_failure(status)) return 2;
    return status == Status::passed ? 1 : 0;
}

/// A change in how many children are in a phase.
struct Turn {
    Duration at{};
    Phase phase = Phase::cases;
    double children = 0;
};

void add_turns(const ChildSpan& span, std::vector<Turn>& turns) {
    const auto& life = span.life;
    const auto add = [&](Phase phase, Duration from, Duration to, double share) {
        if (to > from) turns.insert(turns.end(), {{from, phase, share}, {to, phase, -share}});
    };
    auto now = life.started;
    const auto advance = [&](Duration until) {
        const auto from = now;
        now = std::max(now, std::min(until, life.ended));
        return from;
    };
    const auto pass = [&](Phase phase, Duration until) {
        const auto from = advance(until);
        add(phase, from, now, 1);
    };
    add(Phase::waiting, life.started - life.waited, life.started, 1);
    if (life.purpose != Purpose::first) {
        pass(life.purpose == Purpose::closing ? Phase::teardown : Phase::reruns, life.ended);
        return;
    }
    const auto exiting = life.exiting.value_or(life.ended);
    const auto first_case = life.first_case.value_or(exiting);
    pass(Phase::start, life.ready.value_or(first_case));
    pass(Phase::setup, first_case);
    // What lies between cases is the set-up of their suites.
    const auto from = advance(life.first_case ? life.last_case.value_or(life.ended) : now);
    const double in_cases = now > from ? std::min(1.0, to_seconds(span.in_cases) / to_seconds(now - from)) : 1;
    add(Phase::cases, from, now, in_cases);
    add(Phase::setup, from, now, 1 - in_cases);
    pass(Phase::teardown, exiting);
    pass(Phase::exit, life.ended);
}

/// Each moment is shared among the children that run then. Waiting counts only while none does.
ByPhase share_out(const std::vector<ChildSpan>& spans) {
    constexpr double some = 1e-6;
    std::vector<Turn> turns;
    for (const auto& span : spans) add_turns(span, turns);
    std::ranges::sort(turns, {}, &Turn::at);
    ByPhase seconds{};
    ByPhase children{};
    Duration now{};
    for (const auto& turn : turns) {
        const double length = to_seconds(std::max(turn.at, now) - now);
        now = std::max(turn.at, now);
        auto sharing = children;
        if (std::ranges::fold_left(children, 0.0, std::plus{}) - part(children, Phase::waiting) > some)
            part(sharing, Phase::waiting) = 0;
        if (const double sum = std::ranges::fold_left(sharing, 0.0, std::plus{}); sum > some) {
            for (auto [spent, count] : std::views::zip(seconds, sharing)) spent += length * std::max(count, 0.0) / sum;
        }
        part(children, turn.phase) += turn.children;
    }
    return seconds;
}

/// Empty where there is nothing to suggest.
std::string remedy(Phase phase, const RunRequest& request, std::size_t children) {
    const bool is_isolated = request.policy.isolation == Isolation::per_case;
    switch (phase) {
    case Phase::waiting: return "waiting for a GPU. Other work held the cards: add one, or run at another time.";
    case Phase::start:
        return fmt::format("starting {} {}. {}", children, children == 1 ? "process" : "processes",
                           is_isolated ? "Without --isolate case, cases share one."
                                       : "Load less before the first test, or put more cases in one program.");
    case Phase::setup: return "set-up outside any case. Make costly fixtures only for the cases that need them.";
    case Phase::reruns:
        return "reruns that confirm and explain failures. --fail-fast and --no-diagnose make fewer of them.";
    case Phase::teardown: return "teardown after the last case. Look at global fixtures, and at the rest of main.";
    case Phase::exit: return "processes that were exiting. Look at exit handlers and static destructors.";
    case Phase::outside:
        return "work outside the children, such as listing the cases, which starts each program and imports pytest's "
               "test modules.";
    case Phase::cases: break;
    }
    return "";
}

/// For the time in cases. Empty where there is nothing to suggest.
std::string remedy_in_cases(const std::vector<ChildSpan>& children) {
    constexpr std::size_t many = 5;
    if (children.size() == 1 && children.front().cases > 1)
        return "cases that ran one after another. If they are independent, --split runs them at once.";
    const auto faults = static_cast<std::size_t>(std::ranges::count_if(children, [](const ChildSpan& span) {
        return span.life.purpose == Purpose::first && span.status == Status::faulted;
    }));
    if (faults < many || 2 * faults < children.size()) return "";
    return fmt::format("cases, and to starting CUDA again after {} faults. --fail-fast stops at the first.", faults);
}

std::vector<std::string> advice_for(const RunTimeline& timeline, const Run& run, Duration whole) {
    constexpr double notable_share = 0.2;
    auto phases = timeline.phases;
    std::ranges::stable_sort(phases, std::greater(), &PhaseTime::time);
    std::vector<std::string> advice;
    for (const auto& [phase, time] : phases) {
        if (time < std::chrono::seconds(1) || to_seconds(time) < notable_share * to_seconds(whole)) break;
        const auto text = phase == Phase::cases ? remedy_in_cases(timeline.children)
                                                : remedy(phase, run.request, timeline.children.size());
        if (!text.empty()) advice.push_back(fmt::format("{} went to {}", format_duration(time), text));
    }
    return advice;
}

} // namespace

void Timeline::add(const ChildLife& life) {
    auto& span = children_[life.child];
    const auto device = span.life.device;
    span.life = life;
    if (!life.device) span.life.device = device;
    span.is_whole = true;
}

void Timeline::add(const CaseResult& result) {
    for (const auto& attempt : result.attempts) add(result.index, result.suite, attempt);
}

void Timeline::add(std::size_t case_index, std::string_view suite, const Attempt& attempt) {
    const auto [entry, is_new] = children_.try_emplace(attempt.child);
    auto& span = entry->second;
    auto& life = span.life;
    if (is_new) {
        life = {.child = attempt.child,
                .host = attempt.host,
                .suite = std::string(suite),
                .purpose = attempt.purpose,
                .started = attempt.started};
    }
    if (attempt.device) life.device = attempt.device;
    if (!span.is_whole) {
        life.first_case = life.started = std::min(life.started, attempt.started);
        life.last_case = life.ended = std::max(life.ended, attempt.started + attempt.duration);
    } else {
        // The cases of a program that announces none are known only by their attempts.
        life.first_case = std::min(life.first_case.value_or(attempt.started), attempt.started);
        life.last_case = std::max(life.last_case.value_or(Duration{}), attempt.started + attempt.duration);
    }
    ++span.cases;
    span.in_cases += attempt.duration;
    if (!span.worst_case || gravity(attempt.status) > gravity(span.status)) {
        span.status = attempt.status;
        span.worst_case = case_index;
    }
}

RunTimeline Timeline::finish(const Run& run) const {
    RunTimeline timeline{.children = children_ | std::views::values | std::ranges::to<std::vector>()};
    // Time between the cases of children that were not seen whole could be anything.
    if (!is_over(run.status) || !std::ranges::contains(timeline.children, true, &ChildSpan::is_whole)) return timeline;
    auto seconds = share_out(timeline.children);
    const double in_children = std::ranges::fold_left(seconds, 0.0, std::plus{});
    part(seconds, Phase::outside) = std::max(0.0, to_seconds(run.duration()) - in_children);
    for (const auto [phase, spent] : std::views::enumerate(seconds))
        timeline.phases.push_back({static_cast<Phase>(phase), from_seconds(spent)});
    timeline.advice = advice_for(timeline, run, std::max(run.duration(), from_seconds(in_children)));
    return timeline;
}

RunTimeline timeline_of(const RunReport& report) {
    Timeline timeline;
    for (const auto& life : report.children) timeline.add(life);
    for (const auto& result : report.cases) timeline.add(result);
    return timeline.finish(report.run);
}

} // namespace testd
