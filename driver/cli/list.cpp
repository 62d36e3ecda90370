// gpu-testd list

#include "cli/common.hpp"
#include "execution/execute.hpp"
#include "host/host.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "plan/planner.hpp"
#include "projects/targets.hpp"
#include "report/terminal.hpp"

namespace testd {
namespace {

int list_cases(const Options& options) {
    check_reports(options);
    check_request(options.request);
    auto& control = catch_signals(OnSuspend::tell_control);
    const auto& selection = options.request.selection;
    auto catalog = Host(options.request, control, {}).list(resolve_targets(selection));
    if (control.stopping()) return exit_status::signal_base + control.signal();

    const auto planning = make_plan(std::move(catalog), {}, selection);
    if (const auto* problem = planning.load_problem()) throw UsageError(describe_load_problem(*problem));
    for (const auto& problem : planning.problems) print(stderr, render_problem(problem, colour_for(stderr)));
    const int status = planning.problems.empty() ? exit_status::passed : exit_status::failed;
    if (planning.matched == 0 && status == exit_status::passed) throw UsageError(describe_no_match(selection));
    Page<ListedCase> listing;
    for (const auto& planned : planning.plan.suites) {
        for (const auto& each : planned.cases) listing.items.push_back({planned.suite.name, each.name});
    }

    write_file(options.json, [&](std::ostream& out) { out << encode(listing) << '\n'; });
    if (options.json == "-") return status;
    write_file("-", [&](std::ostream& out) {
        for (const auto& [suite, name] : listing.items)
            out << printable_line(suite) << '\t' << printable_line(name) << '\n';
    });
    return status;
}

} // namespace

Subcommand list_command(Options& options) {
    return {.name = "list",
            .help = "List the cases of suites",
            .options = {selection_options(options), {json_option(options)}},
            .run = [&options] { return list_cases(options); },
            .takes_settings = true};
}

} // namespace testd
