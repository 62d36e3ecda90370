#include "host/rank_outcomes.hpp"

#include "frameworks/capped_log.hpp"
#include "model/text.hpp"

#include <csignal>

namespace testd {
namespace {

bool was_killed(const Attempt& attempt) {
    return attempt.status == Status::crashed && testd::was_killed(attempt.signal);
}

/// Orders the ranks' attempts: the highest gives the case its status. A rank that the launcher killed ranks low, since
/// it is only a consequence of another rank's failure or skip.
std::size_t gravity(const Attempt& attempt, bool has_only_skips) {
    constexpr std::array order{Status::skipped,   Status::passed, Status::not_run, Status::flaky,
                               Status::timed_out, Status::failed, Status::crashed, Status::faulted};
    const auto status = !was_killed(attempt) ? attempt.status : Status::flaky;
    if (was_killed(attempt) && has_only_skips) return 0;
    return 1 + static_cast<std::size_t>(std::ranges::find(order, status) - order.begin());
}

Failures join_failures(const RankOutcomes& outcomes, int worst) {
    Failures all;
    const auto add = [&](int rank) {
        const auto& own = outcomes.at(rank).attempt.failures;
        all.omitted += own.omitted;
        for (auto failure : own.kept) {
            const auto same = std::ranges::find_if(all.kept, [&](const Failure& other) {
                return std::tie(other.file, other.line, other.message) ==
                           std::tie(failure.file, failure.line, failure.message) &&
                       !std::ranges::contains(other.ranks, rank);
            });
            auto& ranks = same != all.kept.end() ? same->ranks : failure.ranks;
            ranks.insert(std::ranges::upper_bound(ranks, rank), rank);
            if (same == all.kept.end()) all.add(std::move(failure));
        }
    };
    add(worst);
    for (const auto rank : outcomes | std::views::keys) {
        if (rank != worst) add(rank);
    }
    return all;
}

/// The worst rank's comes last, since the end of a log is what is shown.
std::string join_logs(const RankOutcomes& outcomes, int worst) {
    std::map<std::string_view, std::vector<int>> writers;
    for (const auto& [rank, finished] : outcomes) writers[finished.attempt.log].push_back(rank);
    auto logs = writers | std::ranges::to<std::vector<std::pair<std::string_view, std::vector<int>>>>();
    std::ranges::sort(logs, {}, [&](const auto& log) {
        return std::pair(std::ranges::contains(log.second, worst), log.second.front());
    });
    CappedLog all;
    for (const auto& [text, ranks] : logs) all.append(labelled(name_ranks(ranks), text));
    return all.take();
}

} // namespace

bool was_killed(std::optional<int> signal) { return signal == SIGTERM || signal == SIGKILL; }

std::string labelled(std::string_view source, std::string_view log) {
    std::string text;
    for (const auto line : split(log, '\n')) text += fmt::format("[{}] {}\n", source, line);
    return text;
}

CaseFinished join_ranks(RankOutcomes outcomes, std::size_t count) {
    const auto attempts = outcomes | std::views::values | std::views::transform(&CaseFinished::attempt);
    const auto skipped_by_exit = [](const Attempt& each) { return each.status == Status::skipped; };
    const bool has_only_skips =
        std::ranges::any_of(attempts, skipped_by_exit) &&
        std::ranges::all_of(attempts, [&](const Attempt& each) { return skipped_by_exit(each) || was_killed(each); });
    // Of equals, the first to end may have caused the others.
    const auto worst = std::ranges::max_element(outcomes, {}, [&](const auto& each) {
                           const auto& attempt = each.second.attempt;
                           return std::pair(gravity(attempt, has_only_skips), -(attempt.started + attempt.duration));
                       })->first;
    auto joined = outcomes.at(worst);
    auto& attempt = joined.attempt;
    std::vector<int> alike;
    std::vector<int> finished;
    for (const auto& [rank, other] : outcomes) {
        if (other.attempt.status == attempt.status && other.attempt.message == attempt.message) alike.push_back(rank);
        if (other.attempt.status != Status::timed_out) finished.push_back(rank);
        attempt.duration = std::max(attempt.duration, other.attempt.duration);
        attempt.device = attempt.device ? attempt.device : other.attempt.device;
        attempt.started_cuda = attempt.started_cuda || other.attempt.started_cuda;
        joined.undrained = joined.undrained || other.undrained;
        for (const auto& note : other.attempt.notes) {
            if (!std::ranges::contains(attempt.notes, note)) attempt.notes.push_back(note);
        }
    }
    attempt.log = join_logs(outcomes, worst);
    attempt.artifacts.clear();
    for (auto& [rank, other] : outcomes) {
        for (auto& artifact : other.attempt.artifacts)
            attempt.artifacts.emplace_back(std::move(artifact)).name.insert(0, fmt::format("rank-{}/", rank));
    }
    if (!is_failure(attempt.status)) {
        attempt.measurements = outcomes.begin()->second.attempt.measurements;
        return joined;
    }

    attempt.failures = join_failures(outcomes, worst);
    if (attempt.fault) attempt.fault->rank = worst;
    if (attempt.status == Status::timed_out) {
        attempt.message += finished.empty() ? ", and no rank had finished it"
                                            : fmt::format(", when only {} had finished it", name_ranks(finished));
        return joined;
    }
    if (attempt.status != Status::failed || attempt.failures.kept.empty() ||
        attempt.failures.kept.front().message != attempt.message)
        attempt.message = fmt::format("{}: {}", name_ranks(alike), attempt.message);
    auto stuck = std::views::iota(0, static_cast<int>(count)) |
                 std::views::filter([&](int rank) { return !outcomes.contains(rank); });
    if (!stuck.empty())
        attempt.notes.push_back(name_ranks({std::from_range, stuck}) + " had not finished it, and was stopped");
    return joined;
}

} // namespace testd
