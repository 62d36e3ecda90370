#include "plan/groups.hpp"

#include <boost/pending/disjoint_sets.hpp>

#include <algorithm>
#include <set>

namespace testd {
namespace {

bool overlap(const std::vector<std::string>& some, const std::vector<std::string>& others) {
    return std::ranges::find_first_of(some, others) != some.end();
}

/// CTest lists a fixture's order among a test's DEPENDS too. That must not tie them, since each part can set up its
/// own.
bool ordered_by_fixture(const Ties& earlier, const Ties& later) {
    return overlap(earlier.sets_up, later.fixtures) || overlap(earlier.sets_up, later.cleans_up) ||
           overlap(earlier.fixtures, later.cleans_up);
}

} // namespace

std::vector<std::optional<std::size_t>> tied_groups(const std::vector<Suite>& suites, Parts parts) {
    boost::disjoint_sets_with_storage<> sets(suites.size());
    std::vector<std::optional<std::size_t>> groups(suites.size());
    const auto tie = [&](std::size_t one, std::size_t other) {
        if (one == other) return;
        sets.union_set(one, other);
        groups[one] = groups[other] = 0;
    };

    using Holders = std::unordered_map<std::string_view, std::size_t>;
    Holders names;
    Holders fixtures;
    Holders locks;
    Holders serial;
    for (std::size_t index = 0; index < suites.size(); ++index) names.emplace(suites[index].name, index);
    for (std::size_t index = 0; index < suites.size(); ++index) {
        const auto& ties = suites[index].ties;
        for (const auto& name : ties.after) {
            const auto earlier = names.find(name);
            if (earlier != names.end() && !ordered_by_fixture(suites[earlier->second].ties, ties))
                tie(earlier->second, index);
        }
        if (suites[index].split == false && suites[index].entries.empty()) groups[index] = 0;
        if (parts == Parts::share_nothing) continue;
        const auto share = [&](Holders& holders, const std::vector<std::string>& things) {
            for (const auto& thing : things) tie(holders.emplace(thing, index).first->second, index);
        };
        for (const auto* used : {&ties.sets_up, &ties.fixtures, &ties.cleans_up}) share(fixtures, *used);
        share(locks, suites[index].needs.locks);
        if (suites[index].needs.own_host) tie(serial.emplace("", index).first->second, index);
    }
    for (std::size_t index = 0; index < suites.size(); ++index) {
        if (groups[index]) groups[index] = sets.find_set(index);
    }
    return groups;
}

std::vector<bool> serves_fixtures(const std::vector<Suite>& suites) {
    std::set<std::string_view> used;
    for (const auto& suite : suites) used.insert_range(suite.ties.fixtures);
    const auto is_used = [&](const std::string& fixture) { return used.contains(fixture); };
    std::vector<bool> servants;
    servants.reserve(suites.size());
    for (const auto& suite : suites) {
        servants.push_back(std::ranges::any_of(suite.ties.sets_up, is_used) ||
                           std::ranges::any_of(suite.ties.cleans_up, is_used));
    }
    return servants;
}

void want_fixtures(const std::vector<Suite>& suites, std::vector<bool>& wanted) {
    std::map<std::string_view, std::vector<std::size_t>> servants;
    std::vector<std::size_t> pending;
    for (std::size_t suite = 0; suite < suites.size(); ++suite) {
        for (const auto* served : {&suites[suite].ties.sets_up, &suites[suite].ties.cleans_up}) {
            for (const auto& fixture : *served) servants[fixture].push_back(suite);
        }
        if (wanted[suite]) pending.push_back(suite);
    }
    while (!pending.empty()) {
        const auto& ties = suites[pending.back()].ties;
        pending.pop_back();
        for (const auto& fixture : ties.fixtures) {
            for (const auto suite : std::exchange(servants[fixture], {})) {
                if (!wanted[suite]) pending.push_back(suite);
                wanted[suite] = true;
            }
        }
    }
}

} // namespace testd
