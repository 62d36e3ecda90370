#include "fleet/worklist.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace testd {

using namespace std::chrono_literals;

Worklist::Worklist(Plan plan, Parts parts, std::function<void(CaseResult)> publish)
    : plan_(std::move(plan)), parts_(parts), pieces_(cut_into_pieces(plan_, parts)), publish_(std::move(publish)) {
    std::vector<Weight> weights(pieces_.all.size());
    for (std::size_t suite = 0; suite < plan_.suites.size(); ++suite) {
        for (const auto& each : plan_.suites[suite].cases) {
            const auto index = cases_.size();
            cases_.push_back({suite, &each});
            weights[pieces_.of_case[index]] += weight_of(index);
            undecided_ += weight_of(index);
        }
    }
    const auto known = static_cast<Duration::rep>(total() - undecided_.guessed);
    pile_ = Pile(std::move(weights), known > 0 ? undecided_.known / known : 1s);
    resume({});
}

void Worklist::resume(Past past) {
    for (auto& setback : past.setbacks) setbacks_[setback.piece] = std::move(setback);
    std::vector<bool> is_lent(pieces_.all.size());
    for (auto& [host, lot] : past.lots) {
        for (const auto index : lot) is_lent[pieces_.of_case.at(index)] = true;
        lend(host, std::move(lot));
    }
    for (auto& result : past.results) {
        if (!result.confirming) settle(result);
        for (auto& given : given_ | std::views::values) {
            if (!result.confirming) given.unanswered.erase(result.index);
            if (result.confirming && given.cases.contains(result.index)) given.confirming[result.index] = result;
        }
    }
    apart_.clear();
    for (std::size_t piece = 0; piece < pieces_.all.size(); ++piece) {
        pile_.remove(piece);
        if (!is_lent[piece] && piece != pieces_.servants) put_back(piece);
    }
    put_back_servants();
}

Weight Worklist::weight_of(std::size_t index) const {
    const auto& duration = cases_[index].planned->history.duration;
    return duration ? Weight{.known = std::clamp<Duration>(*duration, 100us, 2h)} : Weight{.guessed = 1};
}

Lot Worklist::give(HostId host, const Portion& portion) {
    Lot lot;
    while (lot.empty() && pile_.size() > 0) lot = cases_to_run(pile_.take(portion));
    for (; lot.empty() && !apart_.empty(); apart_.pop_front()) lot = cases_to_run({apart_.front()});
    if (!lot.empty()) lend(host, lot);
    return lot;
}

Lot Worklist::cases_to_run(const std::vector<std::size_t>& pieces) const {
    Lot lot;
    for (const auto piece : pieces) {
        const auto& cases = pieces_.all[piece].cases;
        const auto open = undecided(cases);
        if (parts_ == Parts::share_files || open.size() == cases.size()) {
            lot.append_range(open);
            continue;
        }
        // A sequence starts again from its first case: the files that its earlier cases made are on the lost host.
        std::set<std::size_t> sequences;
        for (const auto index : open) sequences.insert(pieces_.sequence[index]);
        const auto setback = setbacks_.find(piece);
        for (const auto index : cases) {
            const bool is_blamed = setback != setbacks_.end() && std::ranges::contains(setback->second.blamed, index);
            if (sequences.contains(pieces_.sequence[index]) && !is_blamed) lot.push_back(index);
        }
    }
    std::ranges::sort(lot);
    return lot;
}

void Worklist::lend(HostId host, Lot lot) {
    auto& given = given_[host] = {.lot = std::move(lot)};
    given.unanswered.insert_range(given.lot);
    for (const auto& suite : assignment(given.lot).suites)
        given.cases.insert_range(suite.cases | std::views::transform(&PlannedCase::index));
}

Worklist::Reception Worklist::accept(HostId host, CaseResult& result) {
    const auto found = given_.find(host);
    if (found == given_.end() || !found->second.cases.contains(result.index)) return Reception::dropped;
    const auto& entry = cases_[result.index];
    result.suite = plan_.suites[entry.suite].suite.name;
    result.name = entry.planned->name;
    if (!result.confirming) found->second.unanswered.erase(result.index);
    if (entry.verdict) return is_failure(*entry.verdict) ? Reception::dropped : Reception::passed_before;
    if (result.confirming) {
        publish_(found->second.confirming[result.index] = std::move(result));
    } else {
        found->second.confirming.erase(result.index);
        decide(std::move(result));
    }
    return Reception::taken;
}

void Worklist::finish(HostId host) {
    auto given = given_.extract(host);
    if (!given) return;
    uphold(given.mapped());
    give_up(given.mapped().lot, "the host that was to run it did not list it");
    put_back_servants();
}

void Worklist::put_back(std::size_t piece) {
    if (undecided(pieces_.all[piece].cases).empty()) return;
    const auto found = setbacks_.find(piece);
    const bool is_suspect = found != setbacks_.end() && (!found->second.suspicions.empty() || found->second.losses > 1);
    is_suspect ? apart_.push_back(piece) : pile_.put(piece);
}

/// A host can be lost between the last user of a fixture and its clean-up.
void Worklist::put_back_servants() {
    if (pieces_.servants && unfinished() == 0) put_back(*pieces_.servants);
}

/// The cases that may have been running on a lost host, the likeliest first. A host's last results may die with it. So
/// in each suite the first unanswered case may be over, and the next may be running, or one that follows within 50 ms.
Lot Worklist::suspects(const Given& given, const std::string& running) const {
    constexpr Duration moment = 50ms;
    Lot found;
    std::map<std::size_t, Duration> passed;
    for (const auto index : given.unanswered) {
        const auto [since, is_first] = passed.try_emplace(cases_[index].suite);
        if (cases_[index].planned->name == running) {
            found.insert(found.begin(), index);
        } else if (since->second <= moment) {
            found.push_back(index);
        }
        if (!is_first) since->second += pile_.time_of(weight_of(index));
    }
    return found;
}

std::size_t Worklist::lose(HostId host, const Loss& loss) {
    auto given = given_.extract(host);
    if (!given) return 0;
    uphold(given.mapped());
    std::set<std::size_t> pieces;
    for (const auto index : undecided(given.mapped().lot)) pieces.insert(pieces_.of_case[index]);
    const auto setback_of = [this](std::size_t piece) -> Setback& {
        return setbacks_.try_emplace(piece, piece).first->second;
    };

    const auto suspected = loss.counts ? suspects(given.mapped(), loss.running) : Lot{};
    const bool may_blame = parts_ == Parts::share_nothing && pieces.size() == 1 && !suspected.empty();
    if (!may_blame || !blame_if_suspected(suspected.front(), loss)) {
        for (const auto index : suspected) setback_of(pieces_.of_case[index]).suspicions.push_back({index, loss.host});
    }

    std::size_t given_up = 0;
    for (const auto piece : pieces) {
        const auto& cases = pieces_.all[piece].cases;
        if (loss.counts && ++setback_of(piece).losses > max_resubmissions && parts_ == Parts::share_files) {
            given_up += undecided(cases).size();
            give_up(cases, loss.account);
        }
        put_back(piece);
    }
    put_back_servants();
    return given_up;
}

/// Two losses in different cases of one piece, such as a long suite that must not be split, blame neither.
bool Worklist::blame_if_suspected(std::size_t index, const Loss& loss) {
    const auto found = setbacks_.find(pieces_.of_case[index]);
    if (found == setbacks_.end()) return false;
    auto& setback = found->second;
    const auto earlier = std::ranges::find(setback.suspicions, index, &Suspicion::index);
    if (earlier == setback.suspicions.end()) return false;

    auto result = blank_result(index);
    result.status = Status::crashed;
    result.message =
        fmt::format("it took down two hosts: {} and {} were lost while they had it", earlier->host, loss.host);
    for (const auto& host : {earlier->host, loss.host})
        result.attempts.push_back({.status = result.status, .host = host, .message = result.message});
    result.attempts.back().purpose = Purpose::alone;
    result.deciding = 1;
    setback.suspicions.clear();
    setback.blamed.push_back(index);
    // It may have its verdict already, and have run again only for the sake of later cases.
    if (!cases_[index].verdict) decide(std::move(result));
    return true;
}

void Worklist::close(const std::string& reason) {
    for (auto& [host, given] : std::exchange(given_, {})) uphold(given);
    give_up({std::from_range, std::views::iota(0UZ, total())}, reason);
    resume({});
}

void Worklist::uphold(Given& given) {
    for (auto& [index, result] : std::exchange(given.confirming, {})) {
        if (cases_[index].verdict) continue;
        result.confirming = false;
        result.notes.emplace_back("its reruns were cut short: its host was lost, or the run was stopped");
        decide(std::move(result));
    }
}

Lot Worklist::undecided(Lot cases) const {
    std::erase_if(cases, [this](std::size_t index) { return cases_[index].verdict.has_value(); });
    return cases;
}

void Worklist::settle(const CaseResult& result) {
    cases_.at(result.index).verdict = result.status;
    const auto weight = weight_of(result.index);
    undecided_ -= weight;
    if (weight.guessed > 0 && !result.attempts.empty()) pile_.learn(own_time(result.attempts.front()));
}

void Worklist::decide(CaseResult result) {
    settle(result);
    publish_(std::move(result));
}

CaseResult Worklist::blank_result(std::size_t index) const {
    return {.index = index, .suite = plan_.suites[cases_[index].suite].suite.name, .name = cases_[index].planned->name};
}

void Worklist::give_up(const Lot& cases, const std::string& reason) {
    for (const auto index : undecided(cases)) {
        auto result = blank_result(index);
        result.message = reason;
        decide(std::move(result));
    }
}

} // namespace testd
