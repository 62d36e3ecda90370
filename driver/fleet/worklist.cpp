#include "fleet/worklist.hpp"

#include "plan/groups.hpp"

namespace testd {

Worklist::Worklist(Plan plan, std::function<void(CaseResult)> publish)
    : plan_(std::move(plan)), publish_(std::move(publish)) {
    std::vector<Suite> suites;
    std::vector<std::optional<Duration>> known;
    for (const auto& planned : plan_.suites) {
        for (const auto& each : planned.cases) {
            cases_.push_back({suites.size(), &each});
            known.push_back(each.history.duration);
        }
        suites.push_back(planned.suite);
    }
    estimates_ = estimate(known);
    const auto guessed = std::ranges::count_if(known, std::logical_not{});
    basis_ = static_cast<std::size_t>(guessed) > known.size() / 10 ? Basis::guess : Basis::history;
    groups_ = tied_groups(suites, Parts::share_files);
}

std::size_t Worklist::divide(std::size_t tasks) {
    if (tasks == 0) tasks = tasks_worth_having(estimates_);
    std::ranges::move(cut(std::views::iota(0UZ, total()) | std::ranges::to<std::vector>(), tasks, 0),
                      std::back_inserter(waiting_));
    return tasks;
}

std::vector<Worklist::Lot> Worklist::cut(const std::vector<std::size_t>& cases, std::size_t tasks,
                                         std::size_t losses) const {
    std::vector<Duration> pieces;
    std::vector<std::size_t> first_cases;
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> group_pieces;
    std::multimap<std::size_t, std::size_t> other_cases;
    for (const auto index : cases) {
        const auto suite = cases_[index].suite;
        const auto group = cases_[index].planned->group;
        const auto tie = groups_[suite] ? std::pair(*groups_[suite], 0UZ) : std::pair(suite, group);
        const bool is_tied = groups_[suite] || group != 0;
        const auto piece = is_tied ? group_pieces.emplace(tie, pieces.size()).first->second : pieces.size();
        if (piece == pieces.size()) {
            pieces.emplace_back();
            first_cases.push_back(index);
        } else {
            other_cases.emplace(piece, index);
        }
        pieces[piece] += estimates_[index];
    }
    std::vector<Lot> lots;
    for (const auto& part : plan_parts(pieces, tasks, basis_)) {
        auto& lot = lots.emplace_back(Lot{.losses = losses});
        for (const auto piece : part) {
            lot.cases.push_back(first_cases[piece]);
            for (auto [other, end] = other_cases.equal_range(piece); other != end; ++other)
                lot.cases.push_back(other->second);
        }
        std::ranges::sort(lot.cases);
    }
    return lots;
}

Assignment Worklist::give(std::size_t task) {
    auto& given = given_[task] = {.lot = std::move(waiting_.front())};
    waiting_.pop_front();
    given.awaited.insert_range(given.lot.cases);
    return assign(plan_, given.lot.cases);
}

bool Worklist::accept(std::size_t task, CaseResult& result) {
    auto& given = given_.at(task);
    if (!given.awaited.contains(result.index)) return false;
    if (result.confirming) {
        publish_(given.confirming[result.index] = std::move(result));
        return true;
    }
    given.awaited.erase(result.index);
    given.confirming.erase(result.index);
    if (given.awaited.empty() && !is_failure(result.status)) {
        given.last = std::move(result);
    } else {
        decide(std::move(result));
    }
    return true;
}

void Worklist::finish(std::size_t task) {
    auto given = std::move(given_.extract(task).mapped());
    if (given.last) decide(std::move(*given.last));
    give_up(given.lot.cases, "the node that was to run it did not list it");
}

std::size_t Worklist::lose(std::size_t task, const std::string& suspect, std::optional<std::size_t> max_losses,
                           const std::string& account) {
    auto given = given_.extract(task);
    if (!given) return 0;
    uphold(given.mapped());
    auto cases = undecided(std::move(given.mapped().lot.cases));
    const auto losses = given.mapped().lot.losses;
    if (cases.empty()) return 0;
    if (!max_losses) {
        waiting_.push_front({std::move(cases), losses});
        return 0;
    }
    if (losses == *max_losses) {
        give_up(cases, account);
        return cases.size();
    }
    // Halves fit a time limit that the whole did not, and a case that kills its task takes no other along.
    const auto found =
        std::ranges::find(cases, suspect, [&](std::size_t index) { return cases_[index].planned->name; });
    if (found != cases.end() && !groups_[cases_[*found].suite]) {
        waiting_.push_back({{*found}, losses + 1});
        cases.erase(found);
    }
    std::ranges::move(cut(cases, 2, losses + 1), std::front_inserter(waiting_));
    return 0;
}

void Worklist::close(const std::string& reason) {
    for (auto& [task, given] : std::exchange(given_, {})) {
        uphold(given);
        if (given.last) decide(std::move(*given.last));
    }
    waiting_.clear();
    give_up(std::views::iota(0UZ, total()) | std::ranges::to<std::vector>(), reason);
}

void Worklist::uphold(Given& given) {
    for (auto& result : std::exchange(given.confirming, {}) | std::views::values) {
        result.confirming = false;
        result.notes.emplace_back("its reruns were cut short: its task ended");
        decide(std::move(result));
    }
}

std::vector<std::size_t> Worklist::undecided(std::vector<std::size_t> cases) const {
    std::erase_if(cases, [this](std::size_t index) { return cases_[index].decided; });
    return cases;
}

void Worklist::decide(CaseResult result) {
    cases_[result.index].decided = true;
    publish_(std::move(result));
}

void Worklist::give_up(const std::vector<std::size_t>& cases, const std::string& reason) {
    for (const auto index : undecided(cases)) {
        const auto& entry = cases_[index];
        decide({.index = index,
                .suite = plan_.suites[entry.suite].suite.name,
                .name = entry.planned->name,
                .message = reason});
    }
}

} // namespace testd
