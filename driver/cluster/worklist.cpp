#include "cluster/worklist.hpp"

#include "runner/groups.hpp"

#include <numeric>

namespace testd {
namespace {

std::vector<std::size_t> first_numbers(std::size_t count) {
    std::vector<std::size_t> numbers(count);
    std::ranges::iota(numbers, 0);
    return numbers;
}

} // namespace

Worklist::Worklist(Plan plan, std::vector<SuiteHistory> histories, std::function<void(CaseResult)> publish)
    : histories_(std::move(histories)), publish_(std::move(publish)) {
    std::vector<std::optional<Duration>> known;
    for (auto& planned : plan.suites) {
        for (auto& name : planned.cases) {
            cases_.push_back({suites_.size(), std::move(name)});
            known.push_back(history_of(cases_.size() - 1).duration);
        }
        suites_.push_back(std::move(planned.suite));
    }
    estimates_ = estimate(known);
    const auto guessed = std::ranges::count_if(known, std::logical_not{});
    basis_ = static_cast<std::size_t>(guessed) > known.size() / 10 ? Basis::guess : Basis::history;
    groups_ = tied_groups(suites_, Parts::share_files);
}

std::size_t Worklist::divide(std::size_t tasks) {
    if (tasks == 0) tasks = tasks_worth_having(estimates_);
    std::ranges::move(cut(first_numbers(total()), tasks, 0), std::back_inserter(waiting_));
    return tasks;
}

std::vector<Worklist::Lot> Worklist::cut(const std::vector<std::size_t>& cases, std::size_t tasks,
                                         std::size_t losses) const {
    std::vector<Duration> pieces;
    std::vector<std::size_t> first_cases;
    std::map<std::size_t, std::size_t> group_pieces;
    std::multimap<std::size_t, std::size_t> other_cases;
    for (const auto index : cases) {
        const auto group = groups_[cases_[index].suite];
        const auto piece = group ? group_pieces.emplace(*group, pieces.size()).first->second : pieces.size();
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

RunOrder Worklist::give(std::size_t task) {
    auto& given = given_[task] = {.lot = std::move(waiting_.front())};
    waiting_.pop_front();
    RunOrder order;
    for (const auto index : given.lot.cases) {
        const auto& entry = cases_[index];
        const auto& suite = suites_[entry.suite].name;
        if (order.suites.empty() || order.suites.back().name != suite) {
            order.suites.push_back({.name = suite, .uses_gpu = histories_[entry.suite].uses_gpu});
        }
        order.suites.back().cases.push_back({entry.name, history_of(index)});
        given.awaited.emplace(std::pair<std::string_view, std::string_view>(suite, entry.name), index);
    }
    return order;
}

bool Worklist::accept(std::size_t task, CaseResult& result) {
    auto& given = given_.at(task);
    const auto found = given.awaited.find({result.suite, result.name});
    if (found == given.awaited.end()) return false;
    result.index = found->second;
    given.awaited.erase(found);
    if (given.awaited.empty()) {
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
    auto cases = undecided(std::move(given.mapped().lot.cases));
    const auto losses = given.mapped().lot.losses;
    if (!max_losses) {
        waiting_.push_front({std::move(cases), losses});
        return 0;
    }
    if (losses == *max_losses) {
        give_up(cases, account);
        return cases.size();
    }
    // Halves fit a time limit that the whole did not, and a case that kills its task takes no other along.
    const auto found = std::ranges::find(cases, suspect, [&](std::size_t index) { return cases_[index].name; });
    if (found != cases.end() && !groups_[cases_[*found].suite]) {
        waiting_.push_back({{*found}, losses + 1});
        cases.erase(found);
    }
    std::ranges::move(cut(cases, 2, losses + 1), std::front_inserter(waiting_));
    return 0;
}

void Worklist::close(const std::string& reason) {
    for (auto& [task, given] : std::exchange(given_, {})) {
        if (given.last) decide(std::move(*given.last));
    }
    waiting_.clear();
    give_up(first_numbers(total()), reason);
}

CaseHistory Worklist::history_of(std::size_t index) const {
    const auto& known = histories_[cases_[index].suite].cases;
    const auto found = known.find(cases_[index].name);
    return found != known.end() ? found->second : CaseHistory{};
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
        decide({.index = index, .suite = suites_[entry.suite].name, .name = entry.name, .message = reason});
    }
}

} // namespace testd
