// gpu-testd list

#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "projects/targets.hpp"
#include "report/terminal.hpp"
#include "runner/listing.hpp"
#include "runner/selection.hpp"

namespace testd {
namespace {

int list_cases(const Options& options) {
    check_reports(options);
    check_targets(options.request);
    auto& control = catch_signals(OnSuspend::tell_control);
    const auto targets = resolve_targets(options.request);
    const Sharding sharding(targets, options.request);
    auto suites = list_suites(targets, options.request, control);
    if (control.stopping()) return exit_status::signal_base + control.signal();

    int status = exit_status::passed;
    std::size_t matched = 0;
    Page<ListedCase> listing;
    for (auto& [suite, adapter, cases, problem] : suites) {
        if (problem && problem->kind == ProblemKind::load) throw UsageError(describe_load_problem(*problem));
        if (problem) {
            print(stderr, render_problem(*problem, colour_for(stderr)));
            status = exit_status::failed;
        }
        const auto selection = select_cases(suite, std::move(cases), {}, options.request, sharding);
        matched += selection.matched;
        for (const auto index : selection.plan.selected)
            listing.items.push_back({suite.name, selection.plan.cases[index].name});
    }
    if (matched == 0 && status == exit_status::passed) throw UsageError(describe_no_match(options.request));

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
            .options = {selection_options(options.request), {json_option(options)}},
            .run = [&options] { return list_cases(options); }};
}

} // namespace testd
