// gpu-testd run

#include "cli/common.hpp"
#include "cli/from_run.hpp"
#include "cli/kubernetes.hpp"
#include "cli/outbox.hpp"
#include "cli/slurm.hpp"
#include "execution/execute.hpp"
#include "projects/building.hpp"
#include "report/terminal.hpp"

namespace testd {
namespace {

constexpr const char* examples = R"(Arguments after -- go to every target.

Examples:
  gpu-testd run build/
  gpu-testd run -L gpu --sanitize memcheck build/
  gpu-testd run tests/test_kernels.py
  gpu-testd run --filter 'Radix.*' --junit report.xml build/sort_tests
  gpu-testd run build/catch2_tests -- '[small]'
  gpu-testd run --join "$CI_PIPELINE_ID" --server https://results:7878 build/

)";

struct RunOptions {
    std::string report_to;
    JoinOptions joining;
    KubernetesOptions kubernetes;
};

int run_on_hosts(Options& options, const RunOptions& own) {
    check_joinable(options, own.kubernetes.enabled ? "--kubernetes" : "--join", own.report_to);
    if (!apply_from_run(options)) return exit_status::passed;
    build_targets(options.request.selection);
    if (own.kubernetes.enabled) return run_on_kubernetes(options, own.kubernetes, own.joining);
    options.request.placement.shows_output = options.verbosity == Verbosity::verbose;
    adopt_copied_builds(options.request.selection);
    name_environment(options.request.selection);
    return end_as(run_joined(options, own.joining));
}

int run_suites(Options& options, const RunOptions& own) {
    check_reports(options);
    if (own.kubernetes.has_any && !own.kubernetes.enabled)
        throw UsageError("the options for Kubernetes need --kubernetes");
    if (own.kubernetes.enabled || !options.request.placement.join.empty()) return run_on_hosts(options, own);
    const auto& report_to = own.report_to;
    if (!apply_from_run(options)) return exit_status::passed;
    const auto& selection = options.request.selection;
    if (selection.rerun_failed && selection.targets.empty()) {
        Store store(store_path(options));
        store.recover();
        take_latest_targets(store, options.request);
    }
    build_targets(selection);
    options.request.placement.shows_output = options.verbosity == Verbosity::verbose;
    // A wrong call leaves no store behind.
    check_request(options.request);
    auto& control = catch_signals(OnSuspend::tell_control);

    Store store(store_path(options));
    store.recover();
    const auto request = admit(store, options.request);
    const auto id = store.create_run(request);
    if (!report_to.empty()) store.mark_unsent(id, report_to);
    Terminal terminal(human_output(options), options.verbosity, !request.placement.slurm.enabled);
    execute(store, id, request, control, {.on_event = [&](const Event& event) { terminal.show(event); }});

    const auto run = store.find_run(id).value_or(Run{});
    terminal.summarise(run);
    if (wants_reports(options)) write_reports(options, store.report(id).value_or(RunReport{}));
    if (!report_to.empty()) send_unsent_runs(store, report_to);
    return end_as(run);
}

} // namespace

Subcommand run_command(Options& options) {
    auto own = std::make_shared<RunOptions>();
    return {.name = "run",
            .help = "Run suites here, and store their results",
            .options = {selection_options(options),
                        execution_options(options),
                        join_options(options, own->joining),
                        kubernetes_options(own->kubernetes),
                        slurm_options(options.request.placement.slurm),
                        {json_option(options), junit_option(options), html_option(options), store_option(options),
                         report_to_option(own->report_to),
                         text_option("--server", "URL", "The daemon for --join, --kubernetes and --from-run",
                                     options.server)}},
            .footer = std::string(examples) + exit_statuses,
            .run = [&options, own] { return run_suites(options, *own); },
            .takes_settings = true};
}

} // namespace testd
