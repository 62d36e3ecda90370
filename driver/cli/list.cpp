// gpu-testd list

#include "cli/common.hpp"
#include "execution/execute.hpp"
#include "execution/local_run.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "plan/planner.hpp"
#include "projects/targets.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

std::vector<ListedCase> lines_of(const Plan& plan, const SparingHost& host, bool is_sparing) {
    const auto assignment = assign_all(plan);
    const auto reasons = is_sparing ? host.reasons(assignment) : std::vector<std::vector<std::string>>{};
    std::vector<ListedCase> lines;
    for (std::size_t suite = 0; suite < assignment.suites.size(); ++suite) {
        const auto& assigned = assignment.suites[suite];
        for (std::size_t each = 0; each < assigned.cases.size(); ++each) {
            if (!is_sparing || !reasons[suite][each].empty())
                lines.push_back({assigned.name, assigned.cases[each].name, is_sparing ? reasons[suite][each] : ""});
        }
    }
    return lines;
}

int list_cases(const Options& options) {
    check_reports(options);
    const auto& request = options.request;
    check_request(request);
    auto& control = catch_signals(OnSuspend::tell_control);
    const auto& selection = request.selection;
    const auto suites = resolve_targets(selection);
    auto store = selection.changed ? open_for_reading(options) : std::nullopt;
    const auto daemons = options.server.empty() ? std::vector<std::string>{} : std::vector{options.server};
    Host machine(request, control,
                 selection.changed || suites.size() > 1 ? find_gpus_soon() : std::shared_future<Inventory>{});
    SparingHost host(machine, request, footprint_source(store ? &*store : nullptr, daemons, request, print_error));
    auto catalog = host.list(suites, store ? histories_for(*store, suites, request) : std::vector<SuiteHistory>{});
    if (control.stopping()) return exit_status::signal_base + control.signal();

    const auto planning = make_plan(std::move(catalog), {}, selection);
    if (const auto* problem = planning.load_problem()) throw UsageError(describe_load_problem(*problem));
    for (const auto& problem : planning.problems) print(stderr, render_problem(problem, colour_for(stderr)));
    const int status = planning.problems.empty() ? exit_status::passed : exit_status::failed;
    if (planning.matched == 0 && status == exit_status::passed) throw UsageError(describe_no_match(selection));
    const Page<ListedCase> page{lines_of(planning.plan, host, selection.changed)};

    write_file(options.json, [&](std::ostream& out) { out << encode(page) << '\n'; });
    if (options.json == "-") return status;
    write_file("-", [&](std::ostream& out) {
        for (const auto& [suite, name, reason] : page.items) {
            out << printable_line(suite) << '\t' << printable_line(name) << (reason.empty() ? "" : "\t")
                << printable_line(reason) << '\n';
        }
    });
    if (selection.changed)
        print_error(fmt::format("{} of {} would run", page.items.size(), count_of(planning.plan.total(), "case")));
    return status;
}

} // namespace

Subcommand list_command(Options& options) {
    return {
        .name = "list",
        .help = "List the cases of suites",
        .options = {selection_options(options),
                    judging_options(options.request),
                    {json_option(options), store_option(options),
                     text_option("--server", "URL", "A daemon whose passes count for --changed too", options.server)}},
        .run = [&options] { return list_cases(options); },
        .takes_settings = true};
}

} // namespace testd
