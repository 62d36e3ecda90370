#include "host/rank_merger.hpp"

#include "frameworks/capped_log.hpp"
#include "model/text.hpp"

namespace testd {
namespace {

using namespace std::chrono_literals;

/// After one rank has gone wrong in a case, the others get this and as long again as the case had taken.
constexpr Duration least_grace = 1s;
constexpr Duration most_extra_grace = 2s;

} // namespace

RankMerger::RankMerger(const Batch& batch, bool announces_cases, std::optional<int> skip_code)
    : announces_cases_(announces_cases), skip_code_(skip_code), batch_size_(batch.cases.size()),
      unfinished_(std::from_range, batch.cases) {}

void RankMerger::on_exit(int rank, const Exit& exit) {
    if (was_killed(exit.signal)) killed_.insert(rank);
    has_bad_exit_ = has_bad_exit_ || (!exit.clean() && !was_killed(exit.signal));
}

void RankMerger::take(int rank, std::size_t count, BatchEvent event, Clock::time_point now) {
    count_ = count;
    const auto on_began = [&](CaseBegan began) {
        if (!begun_.insert(began.position).second) return;
        if (open_.empty()) events_.emplace_back(began);
        open_.push_back({.position = began.position, .began = now});
    };
    const auto on_returned = [&](CasesReturned& returned) {
        // What the sanitizer found in one rank has to be tracked down, whatever the others say.
        std::erase_if(returned.cases,
                      [&](std::size_t position) { return !returned.divides || unfinished_.erase(position) == 0; });
        if (!returned.cases.empty()) events_.emplace_back(std::move(returned));
    };
    const auto on_yielded = [&](BatchYielded) {
        const bool has_problem = std::ranges::contains(problems_ | std::views::keys, rank);
        const bool has_left_cases = !unfinished_.empty() && finished_counts_[rank] < batch_size_;
        if (!lost_rank_ && (has_problem || has_left_cases)) lost_rank_ = now;
    };
    std::visit(Overloaded{on_began, on_returned, on_yielded,
                          [&](CaseFinished& finished) { take_outcome(rank, std::move(finished), now); },
                          [&](Problem& problem) { problems_.emplace_back(rank, std::move(problem)); },
                          [&](Remark& remark) {
                              if (rank == 0) events_.emplace_back(std::move(remark));
                          },
                          [&](LateProperties& late) {
                              if (rank == 0) events_.emplace_back(std::move(late));
                          },
                          [&](EndInDoubt) { is_in_doubt_ = true; }, [](CasesWanted) {}, [](const ChildLife&) {},
                          [](BatchEnded) {}},
               event);
    advance();
}

void RankMerger::take_outcome(int rank, CaseFinished finished, Clock::time_point now) {
    const auto position = finished.position;
    const auto status = finished.attempt.status;
    const auto open = std::ranges::find(open_, position, &Open::position);
    // A rank that has run ahead times out because of those that are stuck behind it.
    const bool waited_for_others = status == Status::timed_out && open != open_.begin();
    finished_counts_[rank] = waited_for_others ? batch_size_ : finished_counts_[rank] + 1;
    if ((was_stopped_ && status == Status::not_run) || waited_for_others || !unfinished_.contains(position)) return;
    if (open != open_.end() && is_failure(status) && !open->failed) open->failed = now;
    outcomes_[position].emplace(rank, std::move(finished));
}

std::optional<Clock::time_point> RankMerger::give_up_time() const {
    if (is_broken_) return Clock::time_point{};
    for (const auto& open : open_) {
        if (open.failed)
            return *open.failed + least_grace + std::min<Duration>(*open.failed - open.began, most_extra_grace);
    }
    return lost_rank_.transform([](Clock::time_point time) { return time + least_grace; });
}

bool RankMerger::may_go_on(int rank) const {
    return !is_broken_ && std::ranges::none_of(outcomes_ | std::views::values, [&](const RankOutcomes& outcomes) {
        return outcomes.contains(rank) && is_failure(outcomes.at(rank).attempt.status);
    });
}

CaseFinished RankMerger::join(std::size_t position) {
    return join_ranks(std::move(outcomes_.extract(position).mapped()), count_);
}

void RankMerger::publish(CaseFinished finished) {
    const auto& attempt = finished.attempt;
    any_failed_ = any_failed_ || is_failure(attempt.status);
    is_broken_ = is_broken_ || attempt.fault || finished.undrained ||
                 (is_failure(attempt.status) && attempt.status != Status::failed);
    unfinished_.erase(finished.position);
    events_.emplace_back(std::move(finished));
}

void RankMerger::advance() {
    while (announces_cases_ && !open_.empty() && !is_broken_) {
        const auto found = outcomes_.find(open_.front().position);
        if (found == outcomes_.end() || found->second.size() < count_) return;
        publish(join(found->first));
        open_.pop_front();
        if (!open_.empty() && !is_broken_) events_.emplace_back(CaseBegan{open_.front().position});
    }
}

void RankMerger::end(const Ending& launcher, bool timed_out, std::size_t arrived) {
    announces_cases_ ? end_cases(launcher, timed_out) : end_program(launcher, timed_out, arrived);
    report_problems(launcher);
    if (is_in_doubt_ || was_stopped_) events_.emplace_back(EndInDoubt{});
    if (!unfinished_.empty() && unfinished_.size() < batch_size_)
        events_.emplace_back(CasesReturned{.cases = {std::from_range, unfinished_}});
    // This launch finished no case. Mark them `not_run`, or it would be launched again for ever.
    for (const auto position : unfinished_.size() == batch_size_ ? unfinished_ : std::set<std::size_t>{})
        events_.emplace_back(CaseFinished{position, {.message = "its ranks ended without running it"}});
    events_.emplace_back(BatchYielded{});
    events_.emplace_back(BatchEnded{});
}

void RankMerger::end_program(const Ending& launcher, bool timed_out, std::size_t arrived) {
    if (unfinished_.size() != 1) return;
    const auto position = *unfinished_.begin();
    const bool has_outcome = outcomes_.contains(position);
    if (was_stopped_ && (!has_outcome || !give_up_time())) return;
    auto finished = has_outcome ? join(position) : CaseFinished{position, {.status = Status::passed}, true};
    auto& attempt = finished.attempt;
    if (!is_failure(attempt.status) && !was_stopped_ && !launcher.exit.clean()) {
        const bool skips = attempt.status == Status::skipped || (launcher.exit.code == skip_code_ && !timed_out);
        if (attempt.status != Status::skipped)
            attempt.message = "its launcher " + (timed_out ? "timed out" : launcher.exit.describe());
        attempt.status = timed_out ? Status::timed_out : Status::failed;
        if (skips) attempt.status = Status::skipped;
        attempt.log = capped(attempt.log + labelled("launcher", launcher.log));
    } else if (was_killed(attempt.signal) || !has_outcome) {
        attempt.log = capped(labelled("launcher", launcher.log) + attempt.log);
    }
    if (arrived == 0 || arrived < count_)
        attempt.notes.emplace_back("ranks on other hosts went unchecked for late faults");
    publish(std::move(finished));
}

void RankMerger::end_cases(const Ending& launcher, bool timed_out) {
    for (const auto& open : std::exchange(open_, {})) {
        if (!open.failed || is_broken_ || !outcomes_.contains(open.position)) continue;
        auto finished = join(open.position);
        // The launcher's output helps only if the rank was killed. Otherwise it only repeats that a rank died.
        if (was_killed(finished.attempt.signal))
            finished.attempt.log = capped(labelled("launcher", launcher.log) + finished.attempt.log);
        publish(std::move(finished));
        is_broken_ = true;
    }
    // Cases that got an outcome without starting, as when their set-up failed.
    for (const auto position : Cases(std::from_range, outcomes_ | std::views::keys)) {
        const auto& outcomes = outcomes_.at(position);
        const bool lacks_set_up = outcomes.begin()->second.attempt.status == Status::not_run;
        if (!is_broken_ && unfinished_.contains(position) && (outcomes.size() == count_ || lacks_set_up))
            publish(join(position));
    }
    const bool is_explained = any_failed_ || was_stopped_ || is_in_doubt_ || !problems_.empty();
    if (is_explained || (launcher.exit.clean() && count_ > 0)) return;
    const bool skips = launcher.exit.code == skip_code_ && unfinished_.empty();
    // To the launcher, pytest's "no tests ran" and a framework's "all skipped" are errors.
    if (skips || (unfinished_.empty() && killed_.empty() && has_bad_exit_)) return;
    events_.emplace_back(
        Problem{.kind = begun_.empty() ? ProblemKind::setup : ProblemKind::teardown,
                .message = "its launcher " + (timed_out ? "hung, and was killed" : launcher.exit.describe()),
                .log = launcher.log});
}

/// Equal problems of many ranks show once.
void RankMerger::report_problems(const Ending& launcher) {
    const auto is_secondary = [&](const auto& problem) { return killed_.contains(problem.first); };
    if (any_failed_ || has_bad_exit_ || !std::ranges::all_of(problems_, is_secondary)) {
        is_in_doubt_ = std::erase_if(problems_, is_secondary) > 0 || is_in_doubt_;
    }
    std::map<std::string, std::vector<int>> sufferers;
    for (const auto& [rank, problem] : problems_) sufferers[problem.message].push_back(rank);
    for (auto& [rank, problem] : problems_) {
        auto ranks = sufferers.extract(problem.message);
        if (!ranks) continue;
        std::ranges::sort(ranks.mapped());
        problem.message = fmt::format("{}: {}", name_ranks(ranks.mapped()), problem.message);
        events_.emplace_back(std::move(problem));
    }
    if (launcher.left_processes)
        events_.emplace_back(Problem{.kind = ProblemKind::leftover,
                                     .message = "processes that it started were still running, and were killed"});
}

} // namespace testd
