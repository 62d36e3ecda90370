#include "execution/execute.hpp"

#include "analysis/comparison.hpp"
#include "execution/baseline.hpp"
#include "execution/local_run.hpp"
#include "execution/quarantine_review.hpp"
#include "execution/tally.hpp"
#include "fleet/slurm.hpp"
#include "fleet/slurm_run.hpp"
#include "model/error.hpp"
#include "model/secrets.hpp"
#include "projects/building.hpp"
#include "projects/git.hpp"
#include "projects/targets.hpp"
#include "store/footprints.hpp"
#include "store/recorder.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <future>

namespace testd {
namespace {

Conclusion run_request(Store& store, RunId run, const RunRequest& request, Control& control,
                       const Observers& observers) {
    // The search for cards and the questions to git go on beside the search for suites.
    auto machine = request.placement.slurm.enabled ? nullptr : std::make_unique<Host>(request, control);
    const auto revision = std::async(std::launch::async, [&] { return revision_of(request); }).share();
    auto modified = std::async(std::launch::async, [revision] { return is_modified(revision.get()); });

    Tally tally(request);
    Secrets secrets(request);
    QuarantineReview review(store, request);
    Recorder recorder(store, run, observers.on_commit);
    const auto publish = [&](Event event) {
        secrets.hide_in(event);
        tally.add(event);
        review.observe(event);
        observers.on_event(event);
        recorder.add(std::move(event));
    };
    // The provenance waits for the next event, so that the first child does not wait for git.
    Provenance provenance;
    bool is_held = false;
    const auto publish_provenance = [&] {
        file_under(provenance, revision.get(), request.filing);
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
    const auto suites = resolve_targets(request.selection);
    for (const auto& suite : suites) secrets.learn(suite);
    const auto [counts, footprints] =
        machine ? run_here(store, run, suites, request, *machine, control, events)
                : LocalOutcome{run_on_slurm(suites, store.histories(suites, request), request, control, events)};
    // Results of modified source must never count as the commit's.
    provenance.modified = request.filing.modified || modified.get();
    publish_provenance();
    recorder.close();
    add_footprints(store, run, footprints);
    for (const auto& remark : review.remarks()) store.add_remark(run, remark.text);
    if (control.stopping()) return stopped_by(control.signal());

    return hold_to_baseline(store, run, request, tally.conclude(counts.matched, counts.selected));
}

} // namespace

void check_limits(const RunRequest& request) {
    constexpr std::size_t max_jobs = 1024;
    constexpr std::size_t max_repeat = 100'000;
    const auto& [selection, policy, filing, placement] = request;
    require(!policy.timeout_s || (*policy.timeout_s > 0 && *policy.timeout_s <= max_timeout_s),
            fmt::format("the timeout must be above 0 and at most {:.0f} seconds", max_timeout_s));
    check_min_effect(policy.min_effect);
    require(placement.jobs <= max_jobs, fmt::format("the number of jobs must be at most {}", max_jobs));
    require(policy.repeat >= 1 && policy.repeat <= max_repeat, fmt::format("repeat must be 1 to {}", max_repeat));
    require(policy.most_retries() <= max_repeat, fmt::format("retries must be at most {}", max_repeat));
}

void check_request(const RunRequest& request) {
    const auto& [selection, policy, filing, placement] = request;
    check_limits(request);
    check_targets(selection);
    std::error_code ignored;
    require(
        policy.suppressions.empty() ||
            std::filesystem::is_regular_file(std::filesystem::path(selection.directory) / policy.suppressions, ignored),
        fmt::format("there is no file of suppressions at {}", policy.suppressions));
}

void take_latest_targets(Store& store, RunRequest& request) {
    constexpr std::size_t runs_searched = 100;
    // The request of a run that was reported from elsewhere is not ours to execute.
    const auto runs = store.runs({.limit = runs_searched, .project = project_of(request), .origin = Origin::here});
    const auto latest = std::ranges::find_if(
        runs, [](const Run& run) { return is_over(run.status) && (run.total > 0 || !run.problems.empty()); });
    if (latest == runs.end()) throw UsageError("there is no earlier run to take the targets from");
    const auto& earlier = latest->request;
    // The earlier run's folder may suggest another project, in which nothing has failed.
    request.filing.project = latest->provenance.project;
    request.selection.targets = earlier.selection.targets;
    request.selection.directory = earlier.selection.directory;
    request.selection.settings.file = earlier.selection.settings.file;
    if (request.selection.args.empty()) request.selection.args = earlier.selection.args;
    if (request.selection.framework.empty()) request.selection.framework = earlier.selection.framework;
    if (request.selection.launcher.empty()) request.selection.launcher = earlier.selection.launcher;
    if (request.selection.python.empty()) request.selection.python = earlier.selection.python;
    if (request.policy.expected_faults.empty()) request.policy.expected_faults = earlier.policy.expected_faults;
    if (!request.policy.timeout_s) request.policy.timeout_s = earlier.policy.timeout_s;
    if (std::ranges::any_of(request.selection.args, [](const std::string& arg) { return arg.contains("***"); }))
        throw UsageError(
            "the earlier run had a secret argument, which was not kept: give its arguments again after --");
}

void name_environment(Selection& selection) {
    selection.environment_names.clear();
    for (const auto& variable : selection.environment)
        selection.environment_names.push_back(variable.substr(0, variable.find('=')));
}

RunRequest admit(Store& store, RunRequest request) {
    if (request.selection.rerun_failed && request.selection.targets.empty()) take_latest_targets(store, request);
    check_slurm(request.placement.slurm, request.selection.environment);
    if (request.selection.builds) {
        // Its targets may not be there yet.
        check_limits(request);
        check_build(request.selection);
    } else {
        check_request(request);
    }
    if (request.selection.changed && request.placement.slurm.enabled)
        throw UsageError("--changed does not work with --slurm: use --join in the job's script");
    check_baseline(store, request);
    name_environment(request.selection);
    return request;
}

void execute(Store& store, RunId run, const RunRequest& request, Control& control, const Observers& observers) {
    Conclusion conclusion;
    try {
        store.start_run(run);
        check_request(request);
        conclusion = run_request(store, run, request, control, observers);
    } catch (const std::exception& error) {
        conclusion = ended_by(error, request);
    }
    store.finish_run(run, conclusion);
    observers.on_commit();
}

Conclusion ended_by(const std::exception& error, const RunRequest& request) {
    Conclusion conclusion{RunStatus::error, exit_status_of(error), error.what()};
    Secrets(request).hide_in(conclusion.message);
    return conclusion;
}

Conclusion stopped_by(int signal) {
    if (signal == 0) return {RunStatus::cancelled, exit_status::failed, "the run was cancelled"};
    return {RunStatus::interrupted, exit_status::signal_base + signal, "the run was interrupted"};
}

} // namespace testd
