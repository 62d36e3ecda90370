#include "runner/placement.hpp"

#include "frameworks/executable.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace testd {
namespace {

bool chooses_devices(const Suite& suite, const RunRequest& request) {
    return suite.environment.contains("CUDA_VISIBLE_DEVICES") ||
           std::ranges::any_of(request.environment, [](const std::string& assignment) {
               return assignment.starts_with("CUDA_VISIBLE_DEVICES=");
           });
}

/// A launcher puts a resource's id into CUDA_VISIBLE_DEVICES, and a test program gives it to `cudaSetDevice`.
bool is_launcher(const Suite& suite) {
    const auto name = std::filesystem::path(suite.path).filename().string();
    return !Executable(suite.path).is_elf() || name == "cmake" || name == "sh" || name == "bash";
}

bool mentions_lack_of_memory(std::string_view text) {
    constexpr std::array signs{
        "out of memory", "OutOfMemory",  "out_of_memory",      "OUT_OF_MEMORY",      "cudaErrorMemoryAllocation",
        "bad_alloc",     "ALLOC_FAILED", "RESOURCE_EXHAUSTED", "busy or unavailable"};
    return std::ranges::any_of(signs, [&](std::string_view sign) { return text.contains(sign); });
}

} // namespace

Demand demand_of(const SuitePlan& plan, const Batch& batch) {
    const auto& needs = plan.suite.needs;
    Demand demand{.lanes = needs.processors,
                  .cards = std::max<std::size_t>(1, needs.gpus),
                  .share = needs.gpu_share,
                  .memory = needs.gpu_memory,
                  .own_cards = needs.own_card || plan.exclusive || batch.purpose == Purpose::exclusive,
                  .own_host = needs.own_host || plan.exclusive,
                  .first_card = plan.exclusive};
    for (const auto index : batch.cases) {
        demand.memory = std::max(demand.memory, plan.cases[index].gpu_memory);
        demand.own_cards = demand.own_cards || plan.cases[index].needs_card;
    }
    return demand;
}

void show_cards(const Suite& suite, const RunRequest& request, const Tenant& tenant, const Grant& grant,
                Environment& environment) {
    const auto* inventory = tenant.inventory();
    const auto& own = grant.cards();
    const auto& variables = suite.needs.gpu_variables;
    const bool has_cards = inventory != nullptr && !inventory->gpus.empty();
    // With the caller's list left as it is, a card's position there serves both kinds of program.
    const bool keeps_list = !variables.empty() && (!has_cards || !inventory->is_restricted);
    for (std::size_t index = 0; index < variables.size(); ++index) {
        const auto position = index % own.size();
        auto id = std::to_string(keeps_list ? own[position] : position);
        if (!keeps_list && is_launcher(suite)) id = inventory->selectors[own[position]];
        environment[variables[index].name] = fmt::format("id:{},slots:{}", id, variables[index].slots);
    }
    if (!has_cards || keeps_list || chooses_devices(suite, request)) return;

    // A suite that says how many it needs is shown no more.
    auto others = suite.needs.gpus > 0 ? std::vector<std::size_t>{} : tenant.good_cards();
    std::ranges::rotate(others, std::ranges::upper_bound(others, own.front()));
    std::erase(others, own.front());
    if (const auto visible = inventory->visible_devices(own, others)) environment["CUDA_VISIBLE_DEVICES"] = *visible;
}

Contention contention_in(const CaseFinished& finished, const Usage& usage) {
    const auto& attempt = finished.attempt;
    if (!attempt.device && !finished.lacked_context) return Contention::none;
    const bool is_crowded = usage.crowded || usage.room;
    if (attempt.status == Status::timed_out) return is_crowded ? Contention::likely : Contention::possible;
    if (finished.undrained && !is_failure(attempt.status)) return usage.crowded ? Contention::likely : Contention::none;
    if ((attempt.status != Status::failed && attempt.status != Status::crashed) || attempt.fault)
        return Contention::none;
    // A test may show no more of the error than its number.
    if (!mentions_lack_of_memory(attempt.message) && !mentions_lack_of_memory(attempt.log)) {
        return usage.room ? Contention::suspected : Contention::none;
    }
    return is_crowded ? Contention::likely : Contention::possible;
}

} // namespace testd
