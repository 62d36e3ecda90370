#include "impact/sparing_host.hpp"

#include "impact/footprint_key.hpp"
#include "impact/suite_changes.hpp"
#include "model/text.hpp"
#include "plan/groups.hpp"
#include "projects/git.hpp"

#include <fmt/format.h>

#include <deque>

namespace testd {

struct SparingHost::State {
    Readings readings;
    std::deque<SuiteChanges> suites;
    std::vector<std::string> keys;
    std::unordered_map<std::string, SuiteChanges*> by_name;

    /// Has the host start them, with the tracer in each.
    static void list(Host& host, const std::vector<SuiteChanges*>& chosen) {
        std::vector<Suite> started;
        std::vector<SuiteTraces*> traces;
        for (auto* each : chosen) {
            started.push_back(each->suite());
            traces.push_back(&each->traces());
        }
        auto catalog = host.list(started, traces);
        for (const auto& [each, listed] : std::views::zip(chosen, catalog)) each->take_listing(std::move(listed));
    }

    void follow_ties();
};

namespace {

/// The suites that use each path.
using Users = std::map<std::string, std::set<SuiteChanges*>>;

/// A path may be a folder.
std::set<SuiteChanges*> users_of(const std::vector<std::string>& paths, const Users& users) {
    std::set<SuiteChanges*> found;
    for (const auto& path : paths) {
        for (auto user = users.lower_bound(path); user != users.end() && user->first.starts_with(path); ++user) {
            if (lies_in(user->first, path)) found.insert_range(user->second);
        }
    }
    return found;
}

bool comes_after(const Suite& suite, const Suite& other) {
    return std::ranges::contains(suite.ties.after, other.name) ||
           std::ranges::find_first_of(suite.ties.fixtures, other.ties.sets_up) != suite.ties.fixtures.end();
}

} // namespace

/// What a suite that runs leaves behind may differ this time, so those that come after it or use that run too.
void SparingHost::State::follow_ties() {
    std::vector<SuiteChanges*> pending;
    for (auto& each : suites) {
        if (each.has_work()) pending.push_back(&each);
    }
    Users users;
    for (auto& each : suites | std::views::take(suites.size() > 1 && !pending.empty() ? suites.size() : 0)) {
        for (auto& path : each.inputs()) users[std::move(path)].insert(&each);
    }
    while (!pending.empty()) {
        auto* running = pending.back();
        pending.pop_back();
        const auto& name = running->suite().name;
        const auto run_all = [&](SuiteChanges* other, const std::string& reason) {
            if (other != running && other->run_all(reason)) pending.push_back(other);
        };
        for (auto& other : suites) {
            if (comes_after(other.suite(), running->suite()))
                run_all(&other, fmt::format("it comes after {}, which must run", name));
        }
        for (auto* other : users_of(running->outputs(), users))
            run_all(other, fmt::format("it uses a file of {}, which must run", name));
    }
}

SparingHost::SparingHost(Host& host, const RunRequest& request, FootprintSource source)
    : host_(&host), request_(&request), source_(std::move(source)),
      state_(request.selection.changed ? std::make_unique<State>() : nullptr) {}

// A child that still waits adds its trace as it ends.
SparingHost::~SparingHost() { host_->end_programs(); }

Catalog SparingHost::list(const std::vector<Suite>& suites, const std::vector<SuiteHistory>& histories) {
    if (!state_) return host_->list(suites);
    const auto& selection = request_->selection;
    const auto machine = host_->machine();
    const auto project = project_of(*request_);
    std::multimap<std::string, SuiteChanges*> by_key;
    for (const auto& suite : suites) {
        auto& each = state_->suites.emplace_back(state_->readings, suite, selection);
        state_->by_name[suite.name] = &each;
        by_key.emplace(
            state_->keys.emplace_back(footprint_key(project, suite, request_->policy, machine, each.places())), &each);
    }
    for (const auto& footprint : source_(state_->keys)) {
        for (auto [each, end] = by_key.equal_range(footprint.key); each != end; ++each) each->second->offer(footprint);
    }

    std::vector<SuiteChanges*> unknown;
    for (auto& each : state_->suites) {
        if (!each.recall_listing()) unknown.push_back(&each);
    }
    State::list(*host_, unknown);
    const SuiteHistory none;
    for (const auto [number, each] : std::views::enumerate(state_->suites))
        each.judge(histories.empty() ? none : histories[static_cast<std::size_t>(number)], selection);
    state_->follow_ties();
    return state_->suites | std::views::transform(&SuiteChanges::listed) | std::ranges::to<Catalog>();
}

std::vector<std::vector<std::string>> SparingHost::reasons(const Assignment& assignment) const {
    std::vector<std::vector<std::string>> all;
    std::vector<Suite> suites;
    std::vector<bool> wanted;
    for (const auto& assigned : assignment.suites) {
        const auto& changes = *state_->by_name.at(assigned.name);
        const auto& listed = changes.listed().cases;
        auto& own = all.emplace_back();
        bool has_work = false;
        for (const auto& each : assigned.cases) {
            const auto* need = changes.need_of(each.name);
            const bool is_disabled = each.position < listed.size() && !listed[each.position].disabled.empty();
            own.push_back(need != nullptr && !is_disabled ? need->reason : "");
            has_work = has_work || !own.back().empty();
        }
        suites.push_back(changes.suite());
        wanted.push_back(has_work);
    }
    auto with_fixtures = wanted;
    want_fixtures(suites, with_fixtures);
    for (std::size_t suite = 0; suite < all.size(); ++suite) {
        if (with_fixtures[suite] && !wanted[suite])
            std::ranges::fill(all[suite], "a case that must run needs its fixture");
    }
    return all;
}

void SparingHost::run(const Assignment& assignment, const EventSink& events) {
    if (!state_) {
        host_->run(assignment, events);
        return;
    }
    Assignment rest;
    std::vector<SuiteChanges*> unlisted;
    for (const auto& [assigned, own] : std::views::zip(assignment.suites, reasons(assignment))) {
        auto& changes = *state_->by_name.at(assigned.name);
        AssignedSuite left{.name = assigned.name, .uses_gpu = assigned.uses_gpu};
        for (const auto& [planned, reason] : std::views::zip(assigned.cases, own)) {
            const auto* need = changes.need_of(planned.name);
            if (!reason.empty()) {
                changes.expect_result(planned.name);
                left.cases.push_back(planned);
                left.cases.back().history.is_reached = need != nullptr && need->is_direct;
                continue;
            }
            CaseResult result{.index = planned.index, .suite = assigned.name, .name = planned.name};
            if (need == nullptr) changes.vouch(result);
            if (need != nullptr) result.status = Status::skipped;
            if (need != nullptr) result.message = changes.listed().cases[planned.position].disabled;
            events(std::move(result));
        }
        if (left.cases.empty()) continue;
        if (!changes.was_listed()) unlisted.push_back(&changes);
        rest.suites.push_back(std::move(left));
    }
    if (rest.suites.empty()) return;

    State::list(*host_, unlisted);
    for (const auto* each : unlisted) {
        if (const auto& problem = each->listed().problem) events(*problem);
    }
    host_->run(rest, [&](Event event) {
        if (const auto* result = std::get_if<CaseResult>(&event))
            state_->by_name.at(result->suite)->take_result(*result);
        if (const auto* problem = std::get_if<Problem>(&event)) state_->by_name.at(problem->suite)->take_problem();
        events(std::move(event));
    });
}

std::vector<StoredFootprint> SparingHost::finish(const std::string& uid, const EventSink& events) {
    std::vector<StoredFootprint> footprints;
    if (!state_) return footprints;
    host_->end_programs();
    std::vector<std::string> obstacles;
    for (const auto& [each, key] : std::views::zip(state_->suites, state_->keys)) {
        const auto footprint = each.finish(uid);
        if (!footprint) continue;
        footprints.push_back({key, pack_footprint(*footprint)});
        if (!footprint->obstacle.empty())
            obstacles.push_back(fmt::format("--changed cannot spare {}: {}", each.suite().name, footprint->obstacle));
    }
    if (obstacles.size() > 1)
        obstacles[0] += fmt::format(". `list --changed` gives the reasons of {} more", obstacles.size() - 1);
    if (!obstacles.empty()) events(Remark{obstacles[0]});
    return footprints;
}

} // namespace testd
