#include "runner/here.hpp"

#include "gpu/self_check.hpp"
#include "model/text.hpp"
#include "process/identity.hpp"
#include "runner/device_sanitizer.hpp"
#include "runner/judge.hpp"
#include "runner/listing.hpp"
#include "runner/precedence.hpp"
#include "runner/runner.hpp"
#include "runner/selection.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <future>

namespace testd {
namespace {

void require_gpu(const Inventory& inventory, const RunRequest& request) {
    std::string trouble = inventory.driver.empty() ? "this host has no NVIDIA driver" : "none is visible";
    for (std::size_t card = 0; card < inventory.gpus.size(); ++card) {
        const auto health = check_card(inventory, card, inherited_environment(request.environment));
        if (health.state != CardHealth::State::broken) return;
        trouble = describe_unusable(inventory, card, health);
    }
    throw std::runtime_error("a GPU is required: " + trouble);
}

std::string choose_sanitizer(const RunRequest& request) {
    const auto program = request.sanitizer || request.diagnose ? find_device_sanitizer() : std::nullopt;
    if (request.sanitizer && !program)
        throw std::runtime_error("--sanitize needs compute-sanitizer, and none was found");
    return program.value_or("");
}

/// Shares of cards are CTest's, which ignores them on a host that has no card.
void skip_for_lack_of_gpus(SuitePlan& plan, const std::shared_future<Inventory>& inventory) {
    const auto& needs = plan.suite.needs;
    if (needs.gpus == 0) return;
    const auto present = inventory.get().gpus.size();
    const auto needed = needs.gpu_share > 0
                            ? static_cast<std::size_t>(std::ceil(static_cast<double>(needs.gpus) * needs.gpu_share))
                            : needs.gpus;
    if (present >= needed || (present == 0 && needs.gpu_share > 0)) return;
    for (auto& listed : plan.cases) {
        listed.disabled = fmt::format("it needs {}, and this run may use {}", count_of(needed, "GPU"), present);
    }
}

void prepare(SuitePlan& plan, const Adapter& adapter, const RunRequest& request, const RunPlan& run) {
    plan.exclusive = adapter.is_benchmark();
    plan.has_late_teardown = adapter.has_late_teardown();
    plan.selection_time = adapter.selection_time();
    plan.pinning_args = adapter.pinning_args();
    // The sanitizer makes launches wait, which a benchmark's gate does not survive.
    plan.diagnoses = !run.sanitizer.empty() && !request.sanitizer && !plan.exclusive;
    skip_for_lack_of_gpus(plan, run.inventory);
    if (!request.sanitizer) return;
    for (auto& listed : plan.cases)
        listed.alone = listed.alone || find_expectation(plan.suite, request, listed.name) != nullptr;
}

} // namespace

CaseCounts run_here(const std::vector<Suite>& suites, const RunRequest& request, const HistorySearch& find_histories,
                    Control& control, const EventSink& events) {
    // These take about as long as the listing, so they go beside it.
    RunPlan plan{.inventory = find_gpus_soon(), .sanitizer = choose_sanitizer(request)};
    auto history_search = std::async(std::launch::async, find_histories);
    if (request.require_gpu) require_gpu(plan.inventory.get(), request);
    const Sharding sharding(suites, request);
    auto listed = list_suites(suites, request, control, &plan.waiting_child);
    const auto histories = history_search.get();

    std::size_t matched = 0;
    std::vector<SuitePlan> selections;
    std::vector<bool> wanted(suites.size());
    for (std::size_t index = 0; index < listed.size(); ++index) {
        auto selection =
            select_cases(suites[index], std::move(listed[index].cases), histories[index], request, sharding);
        matched += selection.matched;
        wanted[index] = !selection.plan.selected.empty();
        selections.push_back(std::move(selection.plan));
    }
    want_fixtures(suites, wanted);

    Plan announcement;
    bool loads = true;
    for (std::size_t index = 0; index < listed.size(); ++index) {
        auto& selection = selections[index];
        const auto& problem = listed[index].problem;
        if (problem) events(*problem);
        loads = loads && (!problem || problem->kind != ProblemKind::load);
        if (!problem && !wanted[index]) continue;
        // A fixture's set-up or clean-up, which is one case.
        if (wanted[index] && selection.selected.empty() && !selection.cases.empty()) selection.selected = {0};

        auto& names = announcement.suites.emplace_back(PlannedSuite{.suite = suites[index]}).cases;
        for (const auto selected : selection.selected) names.push_back(selection.cases[selected].name);
        selection.first_index = std::exchange(plan.total, plan.total + names.size());
        prepare(selection, *listed[index].adapter, request, plan);
        plan.suites.push_back(std::move(selection));
        plan.adapters.push_back(std::move(listed[index].adapter));
    }

    const auto announce_provenance = [&] {
        const auto& inventory = plan.inventory.get();
        events(Provenance{.host = host_name(), .gpus = inventory.gpus, .driver = inventory.driver});
    };
    std::vector<std::string> unusable;
    if (loads) {
        events(std::move(announcement));
        unusable = run_plan(plan, request, announce_provenance, control, events);
    }
    announce_provenance();
    if (!unusable.empty() && unusable.size() == plan.inventory.get().gpus.size()) {
        throw std::runtime_error(fmt::to_string(fmt::join(unusable, "; ")));
    }
    return {matched, plan.total};
}

} // namespace testd
