// gpu-testd runs

#include "cli/archive.hpp"
#include "report/table.hpp"
#include "report/terminal.hpp"

namespace testd {
namespace {

int list_runs(const Options& options, RunQuery query) {
    Archive archive(options);
    const auto limit = query.limit++;
    Page<Run> page{archive.runs(query)};
    if (page.items.empty())
        return show_answer(options, encode(page),
                           archive.runs({}).empty() ? "There are no runs yet.\n" : "No run fits.\n");
    if (page.items.size() > limit) {
        page.items.pop_back();
        page.next = std::to_string(page.items.back().id);
    }
    return show_answer(options, encode(page),
                       render_runs(page.items, colour_for(stdout)) + (page.next ? more_follow : ""));
}

} // namespace

Subcommand runs_command(Options& options) {
    auto query = std::make_shared<RunQuery>(RunQuery{.limit = 20});
    return {
        .name = "runs",
        .help = "List stored runs, newest first",
        .options = {query_options(query_of(*query), {"project", "branch", "gpu", "commit", "tag", "status", "limit"}),
                    archive_options(options)},
        .run = [&options, query] { return list_runs(options, *query); }};
}

} // namespace testd
