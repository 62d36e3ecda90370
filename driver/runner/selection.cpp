#include "runner/selection.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

#include <numeric>

namespace testd {

Selection select_cases(const Suite& suite, std::vector<Case> cases, const SuiteHistory& history,
                       const RunRequest& request) {
    Selection selection{.plan = {.suite = suite, .cases = std::move(cases), .uses_gpu = history.uses_gpu}};
    auto& plan = selection.plan;
    // Shards take turns. Each suite starts at a shard that depends on its name alone, so that small suites spread too.
    const auto first_turn = std::accumulate(suite.name.begin(), suite.name.end(), std::size_t{0},
                                            [](std::size_t sum, unsigned char letter) { return sum + letter; });
    for (std::size_t index = 0; index < plan.cases.size(); ++index) {
        auto& listed = plan.cases[index];
        const auto found = history.cases.find(listed.name);
        const auto known = found != history.cases.end() ? found->second : CaseHistory{};
        plan.durations.push_back(known.duration);
        listed.alone = listed.alone || known.runs_alone;

        if (!request.filters.empty() && !matches_any(request.filters, listed.name)) continue;
        const auto turn = (first_turn + selection.matched++) % request.shard.count;
        const bool wanted = !request.rerun_failed || known.failed_last || history.had_problem;
        if (wanted && turn + 1 == request.shard.index) plan.selected.push_back(index);
    }
    return selection;
}

std::string describe_no_match(const RunRequest& request) {
    if (request.rerun_failed) return "nothing matched: no such case went wrong when these targets last ran";
    if (request.filters.empty()) return "nothing matched: the targets list no cases";
    return fmt::format("nothing matched: no case's name fits the filter {}", fmt::join(request.filters, " or "));
}

} // namespace testd
