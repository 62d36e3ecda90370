#include "plan/planner.hpp"

#include "model/text.hpp"
#include "plan/groups.hpp"
#include "plan/sharding.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

/// Ascending places in a suite's listing.
using Positions = std::vector<std::size_t>;

CaseHistory history_of(const SuiteHistory& history, const Case& listed) {
    const auto found = history.cases.find(listed.name);
    return found != history.cases.end() ? found->second : CaseHistory{};
}

Positions matching(const std::vector<Case>& cases, const Selection& selection) {
    const auto is_wanted = [&](std::size_t position) {
        return !cases[position].left_out && selection.wants(cases[position].name);
    };
    return std::views::iota(0UZ, cases.size()) | std::views::filter(is_wanted) | std::ranges::to<Positions>();
}

void keep_failed(Positions& positions, const std::vector<Case>& cases, const SuiteHistory& history) {
    if (history.had_problem) return;
    std::erase_if(positions, [&](std::size_t position) { return !history_of(history, cases[position]).failed_last; });
}

/// Gives a problem to each suite that has no case. Beside a target that passes, it would otherwise go unnoticed.
void refuse_empty_suites(Catalog& catalog) {
    if (std::ranges::all_of(catalog, [](const ListedSuite& listed) { return listed.cases.empty(); })) return;
    for (auto& [suite, cases, problem, is_unlisted] : catalog) {
        if (!cases.empty() || problem || is_unlisted) continue;
        problem = {.suite = suite.name,
                   .kind = ProblemKind::selection,
                   .message = "it runs nothing: it has no cases, or its arguments select none"};
    }
}

} // namespace

const Problem* Planning::load_problem() const {
    const auto found = std::ranges::find(problems, ProblemKind::load, &Problem::kind);
    return found != problems.end() ? &*found : nullptr;
}

Planning make_plan(Catalog catalog, const std::vector<SuiteHistory>& histories, const Selection& selection) {
    refuse_empty_suites(catalog);
    auto suites = catalog | std::views::transform(&ListedSuite::suite) | std::ranges::to<std::vector>();
    const SuiteHistory no_history;
    const auto history = [&](std::size_t suite) -> const auto& {
        return histories.empty() ? no_history : histories[suite];
    };

    Planning planning;
    const Sharding sharding(suites, selection);
    std::vector<Positions> chosen;
    std::vector<bool> wanted;
    for (const auto& [suite, cases, problem, is_unlisted] : catalog) {
        auto positions = matching(cases, selection);
        planning.matched += positions.size();
        positions = sharding.share(suite, cases, std::move(positions));
        if (selection.rerun_failed) keep_failed(positions, cases, history(chosen.size()));
        wanted.push_back(!positions.empty());
        chosen.push_back(std::move(positions));
    }
    want_fixtures(suites, wanted);

    std::size_t index = 0;
    for (std::size_t suite = 0; suite < catalog.size(); ++suite) {
        auto& [_, cases, problem, is_unlisted] = catalog[suite];
        if (problem) planning.problems.push_back(std::move(*problem));
        if (!problem && !wanted[suite]) continue;
        // It is wanted only as a fixture's set-up or clean-up, which has one case.
        if (wanted[suite] && chosen[suite].empty() && !cases.empty()) chosen[suite] = {0};
        PlannedSuite planned{.suite = std::move(suites[suite]), .uses_gpu = history(suite).uses_gpu};
        for (const auto position : chosen[suite]) {
            const auto known = history_of(history(suite), cases[position]);
            planned.cases.push_back({index++, position, std::move(cases[position].name), known, cases[position].group});
        }
        planning.plan.suites.push_back(std::move(planned));
    }
    return planning;
}

std::string describe_no_match(const Selection& selection) {
    if (!selection.excludes.empty()) return "nothing matched: no case is left by the filters and --exclude";
    if (selection.filters.empty()) return "nothing matched: the targets list no cases";
    return fmt::format("nothing matched: no case's name fits the filter {}", fmt::join(selection.filters, " or "));
}

} // namespace testd
