// gpu-testd runs

#include "cli/archive.hpp"
#include "report/terminal.hpp"

namespace testd {
namespace {

struct RunsOptions {
    Scope scope;
    RunQuery query{.limit = 20};
};

int list_runs(const Options& options, RunsOptions own) {
    own.query.project = own.scope.project;
    own.query.branch = own.scope.branch;
    own.query.gpu = own.scope.gpu;
    Archive archive(options);
    const Page<Run> page{archive.runs(own.query)};
    if (!page.items.empty()) return show_answer(options, encode(page), render_runs(page.items, colour_for(stdout)));
    return show_answer(options, encode(page), archive.runs({}).empty() ? "There are no runs yet.\n" : "No run fits.\n");
}

} // namespace

Subcommand runs_command(Options& options) {
    auto own = std::make_shared<RunsOptions>();
    auto& query = own->query;
    return {.name = "runs",
            .help = "List stored runs, newest first",
            .options = {scope_options(own->scope),
                        {text_option("--commit", "HASH", "Only runs of a commit that starts so", query.commit),
                         text_option("--tag", "TAG", "Only runs with this tag", query.tag),
                         choice_option<RunStatus>("--status", "STATUS", "Only runs with this status", query.status),
                         count_option("--limit", "At most N runs (default: 20)", query.limit)},
                        archive_options(options)},
            .run = [&options, own] { return list_runs(options, *own); }};
}

} // namespace testd
