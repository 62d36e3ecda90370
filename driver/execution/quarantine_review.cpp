#include "execution/quarantine_review.hpp"

#include "analysis/coverage.hpp"
#include "model/text.hpp"
#include "projects/git.hpp"

#include <fmt/format.h>

namespace testd {

void QuarantineReview::observe(const Event& event) {
    if (const auto* result = std::get_if<CaseResult>(&event))
        excused_ += result->quarantined && is_failure(result->status) && !result->confirming ? 1 : 0;
    if (const auto* host = std::get_if<Provenance>(&event); host != nullptr && !host->gpus.empty())
        gpu_model_ = host->gpu_model();
    if (const auto* plan = std::get_if<Plan>(&event)) matches_ = match_quarantine(*plan);
}

std::vector<Remark> QuarantineReview::remarks() const {
    constexpr std::size_t passes_needed = 20;
    std::vector<Remark> remarks;
    if (excused_ > 0)
        remarks.push_back(
            {fmt::format("{} went wrong in quarantine, which does not fail the run", count_of(excused_, "case"))});
    const auto project = matches_.empty() ? "" : project_of(*request_);
    const auto has_passed = [&](const QuarantinedCase& each) {
        return store_->passed_lately(project, each.suite, each.name, passes_needed);
    };
    for (const auto& match : matches_) {
        const auto say = [&](const std::string& fact) {
            remarks.push_back({fmt::format("the quarantine of {} {}", match.globs, fact)});
        };
        if (!match.expired_after.empty()) {
            say("expired after " + match.expired_after);
        } else if (match.cases.empty()) {
            // A filter may have left its cases out.
            if (!is_filtered(request_->selection)) say("matches no case of this run");
        } else if (QuarantineEntry{.gpu = match.gpu}.is_for(gpu_model_) &&
                   std::ranges::all_of(match.cases, has_passed)) {
            say(fmt::format("has passed for {} runs, and can go", passes_needed));
        }
    }
    return remarks;
}

} // namespace testd
