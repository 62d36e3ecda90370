#include "execution/here.hpp"

#include "process/identity.hpp"
#include "runner/listing.hpp"
#include "runner/runner.hpp"
#include "runner/selection.hpp"

#include <future>

namespace testd {

CaseCounts run_here(const std::vector<Suite>& suites, const RunRequest& request, const HistorySearch& find_histories,
                    Control& control, const EventSink& events) {
    const Sharding sharding(suites, request);
    // These take about as long as the listing, so they go beside it.
    const auto inventory = find_gpus_soon();
    auto history_search = std::async(std::launch::async, find_histories);
    auto listed = list_suites(suites, request, control);
    const auto histories = history_search.get();

    const auto announce_provenance = [&] {
        events(Provenance{.host = host_name(), .gpus = inventory.get().gpus, .driver = inventory.get().driver});
    };

    RunPlan plan;
    Plan announcement;
    std::size_t matched = 0;
    bool loads = true;
    for (std::size_t index = 0; index < listed.size(); ++index) {
        auto& [suite, adapter, cases, problem] = listed[index];
        auto selection = select_cases(suite, std::move(cases), histories[index], request, sharding);
        matched += selection.matched;
        if (problem) events(*problem);
        loads = loads && (!problem || problem->kind != ProblemKind::load);
        if (!problem && selection.plan.selected.empty()) continue;

        auto& names = announcement.suites.emplace_back(PlannedSuite{.suite = suite}).cases;
        for (const auto selected : selection.plan.selected) names.push_back(selection.plan.cases[selected].name);
        selection.plan.first_index = std::exchange(plan.total, plan.total + names.size());
        selection.plan.exclusive = adapter->is_benchmark();
        selection.plan.pinning_args = adapter->pinning_args();
        plan.suites.push_back(std::move(selection.plan));
        plan.adapters.push_back(std::move(adapter));
    }
    if (loads) {
        events(std::move(announcement));
        run_plan(plan, request, inventory, announce_provenance, control, events);
    }
    announce_provenance();
    return {matched, plan.total};
}

} // namespace testd
