// gpu-testd run

#include "cli/common.hpp"
#include "cli/outbox.hpp"
#include "cli/preparing.hpp"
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

)";

int run_suites(Options& options, const std::string& report_to) {
    check_reports(options);
    // Such a rerun learns its targets from the store, and only then can they be built.
    const auto& selection = options.request.selection;
    const bool builds_later = selection.rerun_failed && !options.from_run && selection.targets.empty() &&
                              std::exchange(options.builds, false);
    if (!prepare_request(options)) return exit_status::passed;
    options.request.placement.shows_output = options.verbosity == Verbosity::verbose;
    // A wrong call leaves no store behind.
    if (!selection.rerun_failed) check_request(options.request);
    auto& control = catch_signals(OnSuspend::tell_control);

    Store store(store_path(options));
    store.recover();
    const auto request = admit(store, options.request);
    if (builds_later) build_targets(request.selection);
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
    auto report_to = std::make_shared<std::string>();
    return {.name = "run",
            .help = "Run suites here, and store their results",
            .options = {selection_options(options),
                        execution_options(options),
                        slurm_options(options.request.placement.slurm),
                        {json_option(options), junit_option(options), html_option(options), store_option(options),
                         report_to_option(*report_to),
                         text_option("--server", "URL", "The daemon that --from-run asks", options.server)}},
            .footer = std::string(examples) + exit_statuses,
            .run = [&options, report_to] { return run_suites(options, *report_to); },
            .takes_settings = true};
}

} // namespace testd
