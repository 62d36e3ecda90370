// gpu-testd runs

#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "report/terminal.hpp"
#include "server/client.hpp"

namespace testd {

int runs_command(const Options& options) {
    check_reports(options);
    Page<Run> page;
    if (reads_from_server(options)) {
        page.items = Client(server_url(options)).runs(options.limit);
    } else if (auto store = open_for_reading(options)) {
        page.items = store->runs(std::nullopt, options.limit);
    }
    write_file(options.json, [&](std::ostream& out) { out << encode(page) << '\n'; });
    if (options.json != "-") {
        print(stdout, page.items.empty() ? "There are no runs yet.\n" : render_runs(page.items, colour_for(stdout)));
    }
    return exit_status::passed;
}

} // namespace testd
