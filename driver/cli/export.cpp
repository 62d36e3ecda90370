// gpu-testd export

#include "report/export.hpp"

#include "cli/archive.hpp"
#include "cli/common.hpp"
#include "model/error.hpp"

namespace testd {
namespace {

struct ExportOptions {
    std::optional<RunId> run;
    std::string csv;
};

int export_run(Options options, const ExportOptions& own) {
    if (!names_reports(options) && own.csv.empty()) options.json = "-";
    check_reports(options, {}, own.csv);
    Archive archive(options);
    const auto report = archive.report(archive.run_or_latest(own.run));
    write_report_files(options, report);
    write_file(own.csv, [&](std::ostream& out) { write_export(out, report, ExportFormat::csv); });
    return exit_status::passed;
}

} // namespace

Subcommand export_command(Options& options) {
    auto own = std::make_shared<ExportOptions>();
    return {.name = "export",
            .help = "Write a stored run as JSON, JUnit, CSV, Markdown or HTML",
            .options = {{run_argument("Its number (default: the latest)", own->run), junit_option(options),
                         text_option("--csv", "FILE", "Write CSV to FILE; - is stdout", own->csv),
                         text_option("--markdown", "FILE", "Write Markdown to FILE; - is stdout", options.markdown),
                         html_option(options)},
                        archive_options(options)},
            .footer = "With no file named, JSON goes to stdout. 'gpu-testd import' reads that JSON back whole.",
            .run = [&options, own] { return export_run(options, *own); }};
}

} // namespace testd
