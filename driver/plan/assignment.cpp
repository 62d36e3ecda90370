#include "plan/assignment.hpp"

#include "plan/groups.hpp"

namespace testd {

Assignment assign_all(const Plan& plan) {
    Assignment assignment;
    for (const auto& [suite, cases, uses_gpu] : plan.suites) assignment.suites.push_back({suite.name, cases, uses_gpu});
    return assignment;
}

Assignment assign(const Plan& plan, std::span<const std::size_t> indices) {
    std::vector<std::vector<PlannedCase>> chosen;
    std::vector<bool> wanted;
    std::size_t first = 0;
    for (const auto& planned : plan.suites) {
        auto& cases = chosen.emplace_back();
        for (; !indices.empty() && indices.front() < first + planned.cases.size(); indices = indices.subspan(1))
            cases.push_back(planned.cases[indices.front() - first]);
        first += planned.cases.size();
        wanted.push_back(!cases.empty());
    }
    if (std::ranges::any_of(plan.suites, [](const PlannedSuite& each) { return !each.suite.ties.fixtures.empty(); }))
        want_fixtures(plan.suites | std::views::transform(&PlannedSuite::suite) | std::ranges::to<std::vector>(),
                      wanted);

    Assignment assignment;
    for (const auto& [planned, cases, is_wanted] : std::views::zip(plan.suites, chosen, wanted)) {
        if (is_wanted)
            assignment.suites.push_back({planned.suite.name, cases.empty() ? planned.cases : cases, planned.uses_gpu});
    }
    return assignment;
}

} // namespace testd
