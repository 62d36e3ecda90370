#include "plan/sharding.hpp"

#include "model/text.hpp"
#include "plan/durations.hpp"
#include "plan/groups.hpp"

#include <queue>

namespace testd {
namespace {

struct Timed {
    Duration duration;
    std::size_t* shard;
};

/// The longest goes first, each to the shard that has least so far. Whole nanoseconds add up alike on every host.
void balance(std::vector<Timed> all, std::size_t count) {
    // Instant cases have their cost too, and must not all fall to one shard.
    constexpr Duration least = std::chrono::microseconds(10);
    using Load = std::pair<Duration, std::size_t>;
    std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
    for (std::size_t shard = 0; shard < std::min(count, all.size()); ++shard) loads.emplace(Duration{}, shard);
    std::ranges::stable_sort(all, std::greater{}, &Timed::duration);
    for (const auto& timed : all) {
        const auto [load, shard] = loads.top();
        loads.pop();
        loads.emplace(load + std::max(timed.duration, least), shard);
        *timed.shard = shard;
    }
}

} // namespace

Sharding::Sharding(const std::vector<Suite>& suites, const Selection& selection)
    : own_(selection.shard.index - 1), count_(selection.shard.count) {
    const auto durations = read_durations(selection);
    if (count_ == 1) return;

    const auto groups = tied_groups(suites, Parts::share_nothing);
    std::map<std::string, std::optional<std::size_t>> by_name;
    for (std::size_t index = 0; index < suites.size(); ++index) by_name[suites[index].name] = groups[index];

    for (const auto& [suite, serves] : std::views::zip(suites, serves_fixtures(suites))) {
        if (serves) servants_.insert(suite.name);
    }

    std::vector<Timed> timed;
    std::map<std::size_t, Places*> leaders;
    std::map<Places*, std::size_t> timed_groups;
    std::size_t turn = 0;
    for (const auto& [name, group] : by_name) {
        if (servants_.contains(name)) continue;
        auto& places = suites_[name];
        auto* leader = group ? leaders.emplace(*group, &places).first->second : nullptr;
        places.leader = leader;
        places.first_turn = turn % count_;
        const auto known = durations.find(name);
        if (known == durations.end()) {
            if (leader == nullptr || leader == &places) ++turn;
            continue;
        }
        for (const auto& [case_name, duration] : known->second) {
            if (!selection.wants(case_name)) continue;
            if (leader == nullptr) {
                timed.push_back({duration, &places.timed[case_name]});
            } else if (const auto [entry, is_new] = timed_groups.emplace(leader, timed.size()); is_new) {
                timed.push_back({duration, &leader->first_turn});
            } else {
                timed[entry->second].duration += duration;
            }
        }
    }
    balance(std::move(timed), count_);
}

std::vector<std::size_t> Sharding::share(const Suite& suite, const std::vector<Case>& cases,
                                         std::vector<std::size_t> matched) const {
    if (count_ == 1) return matched;
    if (servants_.contains(suite.name)) return {};
    const auto& places = suites_.at(suite.name);
    if (places.leader != nullptr) return places.leader->first_turn == own_ ? matched : std::vector<std::size_t>{};
    std::ranges::stable_sort(matched, {}, [&](std::size_t index) -> const std::string& { return cases[index].name; });
    auto turn = places.first_turn;
    std::vector<std::size_t> own;
    std::map<std::size_t, std::size_t> of_group;
    for (const auto index : matched) {
        const auto timed = places.timed.find(cases[index].name);
        auto shard = timed != places.timed.end() ? timed->second : turn++ % count_;
        if (cases[index].group != 0) shard = of_group.emplace(cases[index].group, shard).first->second;
        if (shard == own_) own.push_back(index);
    }
    std::ranges::sort(own);
    return own;
}

} // namespace testd
