#include "execution/quarantine_review.hpp"

#include "analysis/coverage.hpp"
#include "model/text.hpp"
#include "projects/git.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <format>

namespace testd {

void QuarantineReview::observe(const Event& event) {
    if (const auto* result = std::get_if<CaseResult>(&event))
        excused_ += result->quarantined && is_failure(result->status) && !result->confirming ? 1 : 0;
    if (const auto* host = std::get_if<Provenance>(&event); host != nullptr && !host->gpus.empty())
        gpu_model_ = host->gpus.front().name;
    const auto* plan = std::get_if<Plan>(&event);
    if (plan == nullptr) return;
    for (const auto& [suite, cases, uses_gpu] : plan->suites) {
        if (!suite.quarantine) continue;
        lists_.insert(suite.quarantine);
        for (const auto& entry : *suite.quarantine) {
            for (const auto& each : cases) {
                if (matches_any(entry.globs, each.name)) matches_[&entry].emplace_back(suite.name, each.name);
            }
        }
    }
}

std::vector<Remark> QuarantineReview::remarks() const {
    constexpr std::size_t passes_needed = 20;
    std::vector<Remark> remarks;
    if (excused_ > 0)
        remarks.push_back(
            {fmt::format("{} went wrong in quarantine, which does not fail the run", count_of(excused_, "case"))});
    const auto has_passed = [&](const auto& names) {
        return store_->passed_lately(project_of(*request_), names.first, names.second, passes_needed);
    };
    for (const auto& list : lists_) {
        for (const auto& entry : *list) {
            const auto say = [&](const std::string& fact) {
                remarks.push_back({fmt::format("the quarantine of {} {}", fmt::join(entry.globs, ", "), fact)});
            };
            const auto found = matches_.find(&entry);
            if (entry.until && entry.has_expired()) {
                say(std::format("expired after {}", *entry.until));
            } else if (found == matches_.end()) {
                // A filter may have left its cases out.
                if (!is_filtered(request_->selection)) say("matches no case of this run");
            } else if (entry.is_for(gpu_model_) && std::ranges::all_of(found->second, has_passed)) {
                say(fmt::format("has passed for {} runs, and can go", passes_needed));
            }
        }
    }
    return remarks;
}

} // namespace testd
