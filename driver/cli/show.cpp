// gpu-testd show

#include "analysis/timeline.hpp"
#include "cli/archive.hpp"
#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "report/history.hpp"
#include "report/terminal.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>

namespace testd {
namespace {

struct ShowOptions {
    std::optional<RunId> run;
    std::optional<std::string> log_of;
    std::string artifacts;
};

void print_log(const RunReport& report, const std::string& name) {
    // Of namesakes in several suites, it is one that went wrong that people look for.
    auto found = std::ranges::find_if(
        report.cases, [&](const CaseResult& each) { return each.name == name && is_failure(each.status); });
    if (found == report.cases.end()) found = std::ranges::find(report.cases, name, &CaseResult::name);
    if (found == report.cases.end()) throw UsageError(fmt::format("run {} has no case named {}", report.run.id, name));
    const auto& log = found->deciding_attempt().log;
    write_file("-", [&](std::ostream& out) { out << (isatty(STDOUT_FILENO) != 0 ? printable(log) : log); });
}

/// Names are untrusted, so each becomes one harmless part of a path.
void save_artifacts(const RunReport& report, const std::filesystem::path& folder) {
    const auto harmless = [](const std::string& name) {
        auto safe = printable_line(name).substr(0, 200);
        std::ranges::replace(safe, '/', '_');
        return safe.starts_with('.') || safe.empty() ? "_" + safe : safe;
    };
    for (const auto& result : report.cases) {
        const auto own = folder / fmt::format("{}-{}", result.index, harmless(result.name));
        for (const auto& artifact : result.deciding_attempt().artifacts) {
            std::filesystem::create_directories(own);
            write_file(own / harmless(artifact.name), [&](std::ostream& out) { out << from_base64(artifact.base64); });
        }
    }
}

void print_run(const RunReport& report, const RunTimeline& timeline, bool in_full) {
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
    print(stdout, render_time_spent(timeline) + render_marks(report.failures));
}

int show_run(const Options& options, const ShowOptions& own) {
    check_reports(options);
    Archive archive(options);
    auto report = archive.report(archive.run_or_latest(own.run));
    const auto timeline = timeline_of(report);
    const auto& filters = options.request.selection.filters;
    if (!filters.empty()) {
        std::erase_if(report.cases, [&](const CaseResult& result) { return !matches_any(filters, result.name); });
        std::erase_if(report.failures, [&](const MarkedFailure& each) { return !matches_any(filters, each.name); });
        if (report.cases.empty()) {
            throw UsageError(
                fmt::format("no case of run {} fits the filter {}", report.run.id, fmt::join(filters, " or ")));
        }
    }
    write_report_files(options, report);
    if (!own.artifacts.empty()) save_artifacts(report, own.artifacts);
    if (own.log_of) {
        print_log(report, *own.log_of);
    } else if (human_output(options) == stdout) {
        for (auto& failure : report.failures) failure.bisect = archive.aimed_here(failure.bisect);
        print_run(report, timeline, !filters.empty());
    }
    return exit_status::passed;
}

} // namespace

Subcommand show_command(Options& options) {
    auto own = std::make_shared<ShowOptions>();
    return {.name = "show",
            .help = "Show a stored run",
            .options = {{run_argument("Its number (default: the latest)", own->run),
                         list_option("--filter", "GLOB", "Show these cases, with every attempt and log",
                                     options.request.selection.filters),
                         {"--log", "CASE", "Print this case's log alone: as raw bytes, unless to a terminal",
                          [own](const std::string& name) { own->log_of = name; }},
                         text_option("--artifacts", "DIR", "Save the cases' artifacts in this folder", own->artifacts),
                         json_option(options),
                         junit_option(options),
                         store_option(options),
                         remote_option(options)}},
            .run = [&options, own] { return show_run(options, *own); }};
}

} // namespace testd
