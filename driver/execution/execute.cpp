#include "execution/execute.hpp"

#include "cluster/coordinator.hpp"
#include "execution/baseline.hpp"
#include "execution/secrets.hpp"
#include "model/error.hpp"
#include "projects/git.hpp"
#include "projects/targets.hpp"
#include "runner/here.hpp"
#include "runner/selection.hpp"
#include "store/recorder.hpp"

#include <future>

namespace testd {
namespace {

/// What decides a run's conclusion.
class Tally {
public:
    explicit Tally(const RunRequest& request) : request_(&request) {}

    void add(const Event& event) {
        if (const auto* result = std::get_if<CaseResult>(&event)) {
            failed_ = failed_ || request_->fails_on(result->status);
            any_ran_ = any_ran_ || result->status != Status::skipped;
            if (skip_reason_.empty()) skip_reason_ = result->message;
        } else if (const auto* problem = std::get_if<Problem>(&event)) {
            failed_ = true;
            if (problem->kind == ProblemKind::load && !load_failure_) {
                load_failure_ = describe_load_problem(*problem);
            }
        }
    }

    /// `matched` counts the cases of all shards, and `selected` those of this one.
    [[nodiscard]] Conclusion conclude(std::size_t matched, std::size_t selected) const {
        if (load_failure_) return {RunStatus::error, exit_status::wrong_call, *load_failure_};
        if (failed_) return {RunStatus::failed, exit_status::failed, ""};
        if (matched == 0 || (selected == 0 && request_->rerun_failed)) {
            return {RunStatus::error, exit_status::wrong_call, describe_no_match(*request_)};
        }
        if (selected > 0 && !any_ran_) {
            return {RunStatus::error, exit_status::machine_fault,
                    "nothing ran: every case skipped" + (skip_reason_.empty() ? "" : " (" + skip_reason_ + ")")};
        }
        return {RunStatus::passed, exit_status::passed, ""};
    }

private:
    const RunRequest* request_;
    bool failed_ = false;
    bool any_ran_ = false;
    std::string skip_reason_;
    std::optional<std::string> load_failure_;
};

Conclusion run_request(Store& store, RunId run, const RunRequest& request, Control& control,
                       const Observers& observers) {
    const auto suites = resolve_targets(request);
    // Git is asked beside the run.
    const auto revision = std::async(std::launch::async, [&] { return revision_of(request); }).share();
    auto modified = std::async(std::launch::async, [revision] { return is_modified(revision.get()); });

    Tally tally(request);
    const Secrets secrets(request.environment);
    Recorder recorder(store, run, observers.on_commit);
    const auto publish = [&](Event event) {
        secrets.hide_in(event);
        tally.add(event);
        observers.on_event(event);
        recorder.add(std::move(event));
    };
    // The provenance waits for the next event, so that the first child does not wait for git.
    Provenance provenance;
    bool is_held = false;
    const auto publish_provenance = [&] {
        provenance.commit = request.commit.empty() ? revision.get().commit : request.commit;
        provenance.branch = request.branch.empty() ? revision.get().branch : request.branch;
        publish(provenance);
    };
    const EventSink events = [&](Event event) {
        if (auto* announced = std::get_if<Provenance>(&event)) {
            provenance = std::move(*announced);
            is_held = true;
            return;
        }
        if (!std::holds_alternative<Plan>(event) && std::exchange(is_held, false)) publish_provenance();
        publish(std::move(event));
    };
    const auto run_suites = request.slurm.enabled ? run_on_slurm : run_here;
    const auto counts = run_suites(suites, request, [&] { return store.histories(suites, request); }, control, events);
    // Results of modified source must never count as the commit's.
    provenance.modified = request.modified || modified.get();
    publish_provenance();
    recorder.close();
    if (control.stopping()) return stopped_by(control.signal());

    auto conclusion = tally.conclude(counts.matched, counts.selected);
    if (request.baseline.empty() || conclusion.status == RunStatus::error) return conclusion;
    const auto commits = merge_base_history(revision.get(), request.baseline);
    const auto outcome = compare_with_baseline(store, run, commits, {.min_effect = request.min_effect});
    for (const auto& regression : outcome.regressions) store.add_problem(run, regression);
    if (!outcome.regressions.empty()) conclusion = {RunStatus::failed, exit_status::failed};
    conclusion.message = outcome.summary;
    return conclusion;
}

} // namespace

RunRequest admit(Store& store, RunRequest request) {
    if (request.rerun_failed && request.targets.empty()) {
        constexpr std::size_t runs_searched = 100;
        // The request of a run that was reported from elsewhere is not ours to execute.
        const auto runs = store.runs({.limit = runs_searched, .project = project_of(request), .origin = Origin::here});
        const auto latest = std::ranges::find_if(
            runs, [](const Run& run) { return is_over(run.status) && (run.total > 0 || !run.problems.empty()); });
        if (latest == runs.end()) throw UsageError("there is no earlier run to take failed cases from");
        const auto& earlier = latest->request;
        request.targets = earlier.targets;
        request.directory = earlier.directory;
        if (request.args.empty()) request.args = earlier.args;
        if (request.framework.empty()) request.framework = earlier.framework;
        if (request.expected_faults.empty()) request.expected_faults = earlier.expected_faults;
        if (!request.timeout_s) request.timeout_s = earlier.timeout_s;
    }
    check_slurm(request);
    check_targets(request);
    if (!request.baseline.empty()) merge_base_history(revision_of(request), request.baseline);
    return request;
}

void execute(Store& store, RunId run, const RunRequest& request, Control& control, const Observers& observers) {
    Conclusion conclusion;
    try {
        store.start_run(run);
        conclusion = run_request(store, run, request, control, observers);
    } catch (const std::exception& error) {
        conclusion = {RunStatus::error, exit_status_of(error), error.what()};
        Secrets(request.environment).hide_in(conclusion.message);
    }
    store.finish_run(run, conclusion);
    observers.on_commit();
}

Conclusion stopped_by(int signal) {
    if (signal == 0) return {RunStatus::cancelled, exit_status::failed, "the run was cancelled"};
    return {RunStatus::interrupted, exit_status::signal_base + signal, "the run was interrupted"};
}

} // namespace testd
