#include "execution/execute.hpp"

#include "model/error.hpp"
#include "process/identity.hpp"
#include "projects/git.hpp"
#include "projects/targets.hpp"
#include "runner/listing.hpp"
#include "runner/runner.hpp"
#include "runner/selection.hpp"
#include "store/recorder.hpp"

#include <filesystem>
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

    [[nodiscard]] bool cannot_load() const { return load_failure_.has_value(); }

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

std::optional<std::string> visible_devices() {
    const char* value = std::getenv("CUDA_VISIBLE_DEVICES");
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

Conclusion run_request(Store& store, RunId run, const RunRequest& request, Control& control,
                       const Observers& observers) {
    const auto suites = resolve_targets(request);
    // These take about as long as the listing, so they go beside it.
    const auto inventory = std::async(std::launch::async, find_gpus, visible_devices()).share();
    const std::vector<std::string> folders{request.directory, std::filesystem::path(suites.front().path).parent_path()};
    auto revision_search = std::async(std::launch::async, find_revision, folders);
    auto history_search = std::async(std::launch::async, [&] { return store.histories(suites, request.rerun_failed); });
    auto listed = list_suites(suites, request, control);
    const auto histories = history_search.get();

    Tally tally(request);
    Recorder recorder(store, run, observers.on_commit);
    const EventSink events = [&](Event event) {
        tally.add(event);
        observers.on_event(event);
        recorder.add(std::move(event));
    };
    // Once, as soon as it costs no wait.
    const auto announce_provenance = [&] {
        if (!revision_search.valid()) return;
        const auto revision = revision_search.get();
        events(Provenance{host_name(), inventory.get().gpus, inventory.get().driver, revision.commit, revision.branch});
    };

    RunPlan plan;
    Plan announcement;
    std::size_t matched = 0;
    for (std::size_t index = 0; index < listed.size(); ++index) {
        auto& [suite, adapter, cases, problem] = listed[index];
        auto selection = select_cases(suite, std::move(cases), histories[index], request);
        matched += selection.matched;
        if (problem) events(*problem);
        if (!problem && selection.plan.selected.empty()) continue;

        auto& names = announcement.suites.emplace_back(PlannedSuite{.suite = suite}).cases;
        for (const auto selected : selection.plan.selected) names.push_back(selection.plan.cases[selected].name);
        selection.plan.first_index = std::exchange(plan.total, plan.total + names.size());
        selection.plan.pinning_args = adapter->pinning_args();
        plan.suites.push_back(std::move(selection.plan));
        plan.adapters.push_back(std::move(adapter));
    }
    if (!tally.cannot_load()) {
        events(std::move(announcement));
        run_plan(plan, request, inventory, announce_provenance, control, events);
    }
    announce_provenance();
    recorder.close();
    return control.stopping() ? stopped_by(control.signal()) : tally.conclude(matched, plan.total);
}

} // namespace

RunRequest admit(Store& store, RunRequest request) {
    if (request.rerun_failed && request.targets.empty()) {
        constexpr std::size_t runs_searched = 100;
        const auto runs = store.runs(std::nullopt, runs_searched);
        const auto latest = std::ranges::find_if(
            runs, [](const Run& run) { return is_over(run.status) && (run.total > 0 || !run.problems.empty()); });
        if (latest == runs.end()) throw UsageError("there is no earlier run to take failed cases from");
        const auto& earlier = latest->request;
        request.targets = earlier.targets;
        request.directory = earlier.directory;
        if (request.args.empty()) request.args = earlier.args;
        if (request.framework.empty()) request.framework = earlier.framework;
        if (request.expected_faults.empty()) request.expected_faults = earlier.expected_faults;
        if (request.timeout_s == RunRequest{}.timeout_s) request.timeout_s = earlier.timeout_s;
    }
    resolve_targets(request);
    return request;
}

void execute(Store& store, RunId run, const RunRequest& request, Control& control, const Observers& observers) {
    Conclusion conclusion;
    try {
        store.start_run(run);
        conclusion = run_request(store, run, request, control, observers);
    } catch (const std::exception& error) {
        conclusion = {RunStatus::error, exit_status_of(error), error.what()};
    }
    store.finish_run(run, conclusion);
    observers.on_commit();
}

Conclusion stopped_by(int signal) {
    if (signal == 0) return {RunStatus::cancelled, exit_status::failed, "the run was cancelled"};
    return {RunStatus::interrupted, exit_status::signal_base + signal, "the run was interrupted"};
}

} // namespace testd
