// gpu-testd runs

#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "report/terminal.hpp"
#include "server/client.hpp"

namespace testd {
namespace {

struct RunsOptions {
    std::size_t limit = 20;
};

int list_runs(const Options& options, const RunsOptions& own) {
    check_reports(options);
    Page<Run> page;
    if (reads_from_server(options)) {
        page.items = Client(server_url(options)).runs(own.limit);
    } else if (auto store = open_for_reading(options)) {
        page.items = store->runs(std::nullopt, own.limit);
    }
    write_file(options.json, [&](std::ostream& out) { out << encode(page) << '\n'; });
    if (options.json != "-") {
        print(stdout, page.items.empty() ? "There are no runs yet.\n" : render_runs(page.items, colour_for(stdout)));
    }
    return exit_status::passed;
}

} // namespace

Subcommand runs_command(Options& options) {
    auto own = std::make_shared<RunsOptions>();
    return {.name = "runs",
            .help = "List stored runs, newest first",
            .options = {{count_option("--limit", "At most N runs (default: 20)", own->limit), json_option(options),
                         store_option(options), remote_option(options)}},
            .run = [&options, own] { return list_runs(options, *own); }};
}

} // namespace testd
