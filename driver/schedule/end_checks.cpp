#include "schedule/end_checks.hpp"

#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {

std::vector<Cases> divide(const Cases& cases) {
    constexpr std::size_t ways = 4;
    return cases | std::views::chunk((cases.size() + ways - 1) / ways) | std::ranges::to<std::vector<Cases>>();
}

void EndChecks::check(Cases cases, bool own_card) {
    std::ranges::sort(cases);
    start(std::move(cases), 0, own_card);
}

void EndChecks::doubt(Problem problem, Cases cases) {
    const auto is_same = [&](const Doubt& other) {
        return other.problem.kind == problem.kind && other.problem.message == problem.message && other.cases == cases;
    };
    std::ranges::sort(cases);
    if (is_confirmed(problem) || std::ranges::any_of(doubts_ | std::views::values, is_same)) return;
    const auto number = ++last_number_;
    const auto parts = divide(cases);
    doubts_[number] = {.problem = std::move(problem), .cases = std::move(cases)};
    for (const auto& part : parts | std::views::reverse) start(part, number);
}

void EndChecks::confirm(Problem problem) {
    confirmed_.emplace(problem.kind, problem.message);
    verdicts_->report(std::move(problem));
}

void EndChecks::start(Cases cases, std::size_t doubt, bool own_card) {
    checks_[++last_number_].doubt = doubt;
    if (doubt != 0) ++doubts_.at(doubt).open_checks;
    batches_({.cases = std::move(cases), .purpose = Purpose::end_check, .cohort = last_number_, .own_card = own_card});
}

void EndChecks::case_finished(const Batch& batch, const CaseFinished& finished) {
    auto& relapse = checks_.at(batch.cohort).relapse;
    const auto& attempt = finished.attempt;
    if (relapse || !is_failure(attempt.status)) return;
    relapse = {.kind = ProblemKind::between,
               .message = fmt::format("{} passed, but {} when it ran again to check how its process ends: {}",
                                      work_->cases[finished.position].name, name_of(attempt.status),
                                      first_line(attempt.message)),
               .log = attempt.log};
}

void EndChecks::problem(const Batch& batch, Problem problem) {
    auto& first = checks_.at(batch.cohort).problem;
    if (!first) first = std::move(problem);
}

void EndChecks::left(const Batch& batch, Cases cases) {
    const auto& check = checks_.at(batch.cohort);
    if (!check.problem && !check.relapse && cases.size() < batch.cases.size())
        start(std::move(cases), check.doubt, batch.own_card);
}

void EndChecks::ended(const Batch& batch) {
    auto check = std::move(checks_.extract(batch.cohort).mapped());
    const auto number = check.doubt;
    if (number == 0) {
        judge(batch, std::move(check));
        return;
    }
    auto& doubt = doubts_.at(number);
    if (doubt.replays > 0) {
        doubt.was_shown = check.problem && check.problem->message == doubt.problem.message;
    } else {
        doubt.was_shown = doubt.was_shown || check.problem;
        judge(batch, std::move(check));
    }
    if (--doubt.open_checks == 0) advance(number);
}

void EndChecks::judge(const Batch& batch, Check check) {
    if (!check.problem && !check.relapse) return;
    const bool is_merged = work_->arrangement == Arrangement::merged;
    if (is_merged && batch.cases.size() > 1) {
        if (check.problem) doubt(std::move(*check.problem), batch.cases);
        if (check.problem) return;
        for (auto& part : divide(batch.cases)) start(std::move(part), 0);
    } else if (!check.problem) {
        verdicts_->report(std::move(*check.relapse));
    } else if (confirmed_.emplace(check.problem->kind, check.problem->message).second) {
        if (is_merged)
            check.problem->message += fmt::format("\nin a process that ran only {}", work_->cases[batch.cases[0]].name);
        verdicts_->report(std::move(*check.problem));
    }
}

/// All reruns for this doubt have ended. If a smaller group showed the problem, that group now has its own doubt or
/// report. Otherwise replay all the cases: a problem that comes back twice was caused by merging.
void EndChecks::advance(std::size_t number) {
    constexpr std::size_t replays_needed = 2;
    auto& doubt = doubts_.at(number);
    const bool is_passed_on = is_confirmed(doubt.problem) || (doubt.replays == 0 && doubt.was_shown);
    if (!is_passed_on && (doubt.replays == 0 || (doubt.was_shown && doubt.replays < replays_needed))) {
        ++doubt.replays;
        start(doubt.cases, number);
        return;
    }
    if (!is_passed_on && doubt.was_shown) {
        ++merging_victims_;
        verdicts_->remark(fmt::format("{} has a problem only when its cases are merged, so it does not count: {}",
                                      work_->suite.name, first_line(doubt.problem.message)));
    } else if (!is_passed_on) {
        doubt.problem.message += "\nIt did not come again when the same cases were replayed.";
        verdicts_->report(std::move(doubt.problem));
    }
    doubts_.erase(number);
}

bool EndChecks::is_needed(const Batch& batch) const {
    const auto number = checks_.at(batch.cohort).doubt;
    return number == 0 || !is_confirmed(doubts_.at(number).problem);
}

bool EndChecks::is_confirmed(const Problem& problem) const {
    return confirmed_.contains({problem.kind, problem.message});
}

void EndChecks::close() {
    for (auto& doubt : std::exchange(doubts_, {}) | std::views::values) {
        if (!is_confirmed(doubt.problem)) confirm(std::move(doubt.problem));
    }
    checks_.clear();
}

} // namespace testd
