#include "runner/selection.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {

Selection select_cases(const Suite& suite, std::vector<Case> cases, const SuiteHistory& history,
                       const RunRequest& request, const Sharding& sharding) {
    const auto history_of = [&](const Case& listed) {
        const auto found = history.cases.find(listed.name);
        return found != history.cases.end() ? found->second : CaseHistory{};
    };
    SuitePlan plan{.suite = suite, .cases = std::move(cases), .uses_gpu = history.uses_gpu};
    std::vector<std::size_t> matched;
    for (std::size_t index = 0; index < plan.cases.size(); ++index) {
        auto& listed = plan.cases[index];
        const auto known = history_of(listed);
        plan.durations.push_back(known.duration);
        listed.alone = listed.alone || known.runs_alone;
        listed.gpu_memory = known.gpu_memory;
        listed.needs_card = known.needs_card;
        if (listed.left_out) continue;
        if (request.filters.empty() || matches_any(request.filters, listed.name)) matched.push_back(index);
    }
    const auto match_count = matched.size();
    plan.selected = sharding.share(suite, plan.cases, std::move(matched));
    if (request.rerun_failed && !history.had_problem) {
        std::erase_if(plan.selected, [&](std::size_t index) { return !history_of(plan.cases[index]).failed_last; });
    }
    return {std::move(plan), match_count};
}

std::string describe_no_match(const RunRequest& request) {
    if (request.rerun_failed) return "nothing matched: no such case went wrong when these targets last ran";
    if (request.filters.empty()) return "nothing matched: the targets list no cases";
    return fmt::format("nothing matched: no case's name fits the filter {}", fmt::join(request.filters, " or "));
}

} // namespace testd
