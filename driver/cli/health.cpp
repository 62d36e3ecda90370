// gpu-testd health

#include "cli/archive.hpp"
#include "report/history.hpp"

namespace testd {
namespace {

int show_health(const Options& options, HealthQuery query) {
    Archive archive(options);
    query.scope.project = archive.project(query.scope.project);
    const auto health = archive.health(query);
    return show_answer(options, encode(health), render_health(health));
}

} // namespace

Subcommand health_command(Options& options) {
    auto query = std::make_shared<HealthQuery>();
    return {.name = "health",
            .help = "List a project's flakiest and slowest cases, and its skips",
            .options = {query_options(query_of(*query), {"runs", "limit", "project", "branch", "gpu"}),
                        archive_options(options)},
            .footer = "In a row of outcomes, . passed, F went wrong, ~ was flaky, s skipped and - was not run.",
            .run = [&options, query] { return show_health(options, *query); }};
}

} // namespace testd
