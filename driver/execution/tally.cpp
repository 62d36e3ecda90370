#include "execution/tally.hpp"

#include "execution/baseline.hpp"
#include "model/error.hpp"
#include "plan/planner.hpp"

namespace testd {

void Tally::add(const Event& event) {
    if (const auto* result = std::get_if<CaseResult>(&event)) {
        if (result->confirming) return;
        failed_ = failed_ || request_->policy.fails_on(*result);
        any_ran_ = any_ran_ || result->status != Status::skipped;
        if (skip_reason_.empty()) skip_reason_ = result->message;
    } else if (const auto* problem = std::get_if<Problem>(&event)) {
        failed_ = true;
        if (problem->kind == ProblemKind::load && !load_failure_) load_failure_ = describe_load_problem(*problem);
    }
}

Conclusion Tally::conclude(std::size_t matched, std::size_t selected) const {
    if (load_failure_) return {RunStatus::error, exit_status::wrong_call, *load_failure_};
    if (failed_) return {RunStatus::failed, exit_status::failed, ""};
    if (matched > 0 && selected == 0 && request_->selection.rerun_failed)
        return {RunStatus::passed, exit_status::passed,
                "nothing to rerun: no such case went wrong when these targets last ran"};
    if (matched == 0) return {RunStatus::error, exit_status::wrong_call, describe_no_match(request_->selection)};
    if (selected > 0 && !any_ran_) {
        return {RunStatus::error, exit_status::machine_fault,
                "nothing ran: every case skipped" + (skip_reason_.empty() ? "" : " (" + skip_reason_ + ")")};
    }
    return {RunStatus::passed, exit_status::passed, ""};
}

Conclusion hold_to_baseline(Store& store, RunId run, const RunRequest& request, Conclusion conclusion) {
    if (request.policy.baseline.empty() || conclusion.status == RunStatus::error) return conclusion;
    const auto outcome = compare_with_baseline(store, run, request);
    for (const auto& regression : outcome.regressions) store.add_problem(run, regression);
    if (!outcome.regressions.empty()) conclusion = {RunStatus::failed, exit_status::failed};
    conclusion.message = outcome.summary;
    return conclusion;
}

} // namespace testd
