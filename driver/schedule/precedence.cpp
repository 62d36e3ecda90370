#include "schedule/precedence.hpp"

#include <utility>

namespace testd {
namespace {

struct Fixture {
    std::vector<std::size_t> set_ups;
    std::vector<std::size_t> users;
    std::vector<std::size_t> clean_ups;
};

using Fixtures = std::map<std::string_view, Fixture>;

void add_ties(Fixtures& fixtures, const Ties& ties, std::size_t suite) {
    for (const auto& name : ties.sets_up) fixtures[name].set_ups.push_back(suite);
    for (const auto& name : ties.fixtures) fixtures[name].users.push_back(suite);
    for (const auto& name : ties.cleans_up) fixtures[name].clean_ups.push_back(suite);
}

} // namespace

Precedence::Precedence(const std::vector<Workload>& plans) : nodes_(plans.size()) {
    std::unordered_map<std::string_view, std::size_t> by_name;
    Fixtures fixtures;
    for (std::size_t suite = 0; suite < plans.size(); ++suite) {
        by_name.emplace(plans[suite].suite.name, suite);
        add_ties(fixtures, plans[suite].suite.ties, suite);
        if (!plans[suite].suite.ties.sets_up.empty()) nodes_[suite].held.push_back(suite);
    }
    for (std::size_t suite = 0; suite < plans.size(); ++suite) {
        for (const auto& name : plans[suite].suite.ties.after) {
            if (const auto found = by_name.find(name); found != by_name.end()) order(found->second, suite);
        }
    }
    for (const auto& [name, fixture] : fixtures) {
        for (const auto set_up : fixture.set_ups) {
            auto& users = nodes_[set_up].users;
            users.insert(users.end(), fixture.users.begin(), fixture.users.end());
            for (const auto* holders : {&fixture.users, &fixture.clean_ups}) {
                for (const auto holder : *holders) {
                    order(set_up, holder);
                    nodes_[holder].held.push_back(set_up);
                    ++nodes_[set_up].holders;
                }
            }
        }
        for (const auto clean_up : fixture.clean_ups) {
            for (const auto user : fixture.users) order(user, clean_up);
        }
    }
}

void Precedence::order(std::size_t earlier, std::size_t later) {
    if (earlier == later) return;
    nodes_[earlier].followers.push_back(later);
    ++nodes_[later].awaited;
}

Precedence::Consequences Precedence::settle(std::size_t suite, bool passed) {
    Consequences consequences;
    for (const auto user : nodes_[suite].users) {
        if (!passed && !nodes_[user].failed_set_up) nodes_[user].failed_set_up = suite;
    }
    for (const auto follower : nodes_[suite].followers) {
        if (--nodes_[follower].awaited == 0) consequences.freed.push_back(follower);
    }
    for (const auto set_up : nodes_[suite].held) {
        if (--nodes_[set_up].holders == 0) consequences.spent_set_ups.push_back(set_up);
    }
    return consequences;
}

} // namespace testd
