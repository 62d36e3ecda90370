// gpu-testd history

#include "report/history.hpp"
#include "cli/archive.hpp"
#include "model/error.hpp"

namespace testd {
namespace {

int show_history(const Options& options, CaseQuery query) {
    Archive archive(options);
    const auto named = query.scope.project;
    query.scope.project = archive.project(named);
    CaseRecord record;
    try {
        record = archive.case_record(query);
    } catch (const UsageError&) {
        if (!named.empty()) throw;
        query.scope.project.clear();
        record = archive.case_record(query);
    }
    return show_answer(options, encode(record), render_case_record(record));
}

} // namespace

Subcommand history_command(Options& options) {
    auto query = std::make_shared<CaseQuery>();
    return {.name = "history",
            .help = "Show a case's outcomes, durations and flake rate over runs",
            .options = {{required(text_option("CASE", "", "Its full name, or a glob", query->name))},
                        query_options(query_of(*query), {"suite", "around", "limit", "project", "branch", "gpu"}),
                        archive_options(options)},
            .run = [&options, query] { return show_history(options, *query); }};
}

} // namespace testd
