// gpu-testd show

#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "report/terminal.hpp"
#include "server/client.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

namespace testd {
namespace {

RunId chosen_run(const Options& options, const std::vector<Run>& latest) {
    if (!options.run && latest.empty()) throw UsageError("there are no runs yet");
    return options.run ? *options.run : latest.front().id;
}

RunReport load_report(const Options& options) {
    if (reads_from_server(options)) {
        Client client(server_url(options));
        return client.report(chosen_run(options, client.runs(1)));
    }
    auto store = open_for_reading(options);
    const auto id = chosen_run(options, store ? store->runs(std::nullopt, 1) : std::vector<Run>{});
    auto report = store ? store->report(id) : std::nullopt;
    if (!report) throw UsageError(fmt::format("there is no run {}", id));
    return std::move(*report);
}

void print_log(const RunReport& report, const std::string& name) {
    const auto found = std::ranges::find(report.cases, name, &CaseResult::name);
    if (found == report.cases.end()) throw UsageError(fmt::format("run {} has no case named {}", report.run.id, name));
    const auto& log = found->deciding_attempt().log;
    write_file("-", [&](std::ostream& out) { out << (isatty(STDOUT_FILENO) != 0 ? printable(log) : log); });
}

void print_run(const RunReport& report, bool in_full) {
    print(stdout, render_provenance(report.run) + "\n");
    Terminal terminal(stdout);
    for (const auto& result : report.cases) {
        if (in_full) {
            print(stdout, render_in_full(result, colour_for(stdout)));
        } else {
            terminal.show(result);
        }
    }
    terminal.summarise(report.run);
}

} // namespace

int show_command(const Options& options) {
    check_reports(options);
    auto report = load_report(options);
    const auto& filters = options.request.filters;
    if (!filters.empty()) {
        std::erase_if(report.cases, [&](const CaseResult& result) { return !matches_any(filters, result.name); });
        if (report.cases.empty()) {
            throw UsageError(
                fmt::format("no case of run {} fits the filter {}", report.run.id, fmt::join(filters, " or ")));
        }
    }
    write_reports(options, report);
    if (options.log_of) {
        print_log(report, *options.log_of);
    } else if (human_output(options) == stdout) {
        print_run(report, !filters.empty());
    }
    return exit_status::passed;
}

} // namespace testd
