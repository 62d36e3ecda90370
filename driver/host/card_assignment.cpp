#include "host/card_assignment.hpp"

#include "frameworks/executable.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace testd {
namespace {

bool chooses_devices(const Suite& suite, const Selection& selection) {
    return suite.environment.contains("CUDA_VISIBLE_DEVICES") ||
           std::ranges::any_of(selection.environment, [](const std::string& assignment) {
               return assignment.starts_with("CUDA_VISIBLE_DEVICES=");
           });
}

/// A script or wrapper puts the id of a CTest resource into CUDA_VISIBLE_DEVICES, while a test program gives it to
/// `cudaSetDevice`. So the two need different ids.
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

Crowding crowding_in(const CaseFinished& finished, const Usage& usage) {
    const auto& attempt = finished.attempt;
    if (!usage.had_company || (!attempt.device && !finished.lacked_context)) return {};
    // The case passed, but others kept the GPU so busy that its kernels had not ended. They may yet fault.
    if (!is_failure(attempt.status)) return {.is_plain = finished.undrained && usage.was_kept_busy()};
    // A busy GPU excuses no fault: it only exposes the case's own races. A lack of memory can end in any way, a fault
    // too.
    const bool is_short = mentions_lack_of_memory(attempt.message) || mentions_lack_of_memory(attempt.log);
    return {.is_plain = (usage.was_kept_busy() && !attempt.fault) || (is_short && usage.room), .room = usage.room};
}

} // namespace

Demand demand_of(const Workload& work, const Batch& batch) {
    const auto& needs = work.suite.needs;
    Demand demand{.lanes = needs.processors,
                  .cards = std::max<std::size_t>(1, needs.gpus),
                  .share = needs.gpu_share,
                  .memory = needs.gpu_memory,
                  .own_cards = needs.own_card || work.is_timed || batch.own_card,
                  .own_host = needs.own_host || work.is_timed,
                  .first_card = work.is_timed};
    for (const auto index : batch.cases) {
        demand.memory = std::max(demand.memory, work.cases[index].history.gpu_memory);
        demand.own_cards = demand.own_cards || work.cases[index].history.needs_card;
    }
    return demand;
}

void show_cards(const Suite& suite, const Selection& selection, const Tenant& tenant, const Grant& grant,
                Environment& environment) {
    const auto& inventory = tenant.inventory();
    const auto& own = grant.cards();
    const auto& variables = suite.needs.gpu_variables;
    const bool has_cards = !inventory.gpus.empty();
    // If CUDA_VISIBLE_DEVICES is left unset, a GPU's index is the right id for both scripts and test programs.
    const bool keeps_list = !variables.empty() && (!has_cards || !inventory.is_restricted);
    for (std::size_t index = 0; index < variables.size(); ++index) {
        const auto position = index % own.size();
        auto id = std::to_string(keeps_list ? own[position] : position);
        if (!keeps_list && is_launcher(suite)) id = inventory.selectors[own[position]];
        environment[variables[index].name] = fmt::format("id:{},slots:{}", id, variables[index].slots);
    }
    if (!has_cards || keeps_list || chooses_devices(suite, selection)) return;

    // A suite that says how many it needs is shown no more.
    auto others = suite.needs.gpus > 0 ? std::vector<std::size_t>{} : tenant.good_cards();
    std::ranges::rotate(others, std::ranges::upper_bound(others, own.front()));
    std::erase(others, own.front());
    if (const auto visible = inventory.visible_devices(own, others)) environment["CUDA_VISIBLE_DEVICES"] = *visible;
}

void add_usage(Grant& grant, bool is_timed, bool is_sanitized, CaseFinished& finished) {
    auto& attempt = finished.attempt;
    if (is_failure(attempt.status) && (attempt.device || finished.lacked_context)) grant.observe();
    const auto usage = grant.take_usage();
    if (attempt.device && !is_sanitized) attempt.gpu_memory = usage.peak;
    finished.crowding = crowding_in(finished, usage);
    if (is_timed && attempt.device && usage.foreign > 0) {
        const auto foreign = static_cast<double>(usage.foreign);
        attempt.measurements.push_back({foreign_processes, foreign, "count", foreign, foreign});
        attempt.notes.emplace_back("another process was using the GPU");
    }
}

} // namespace testd
