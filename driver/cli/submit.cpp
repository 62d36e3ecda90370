// gpu-testd submit

#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "process/control.hpp"
#include "report/terminal.hpp"
#include "server/client.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

struct SubmitOptions {
    bool detach = false;
};

void cancel_unless_over(const Options& options, RunId id) {
    try {
        Client(server_url(options)).cancel(id);
    } catch (const UsageError&) {
        return; // It has just ended by itself.
    }
}

int submit(const Options& options, const SubmitOptions& own) {
    check_reports(options);
    if (own.detach && !options.junit.empty()) throw UsageError("--detach excludes --junit: it waits for no results");
    Client client(server_url(options));
    const auto id = client.submit(options.request);
    if (own.detach) {
        write_file(options.json, [&](std::ostream& out) { out << encode(Created{id}) << '\n'; });
        if (options.json != "-") print(stdout, fmt::format("{}\n", id));
        return exit_status::passed;
    }

    // The first Ctrl-C cancels the run and follows it to its end. The second does not wait.
    auto& control = catch_signals(OnSuspend::stop_at_once);
    bool cancelled = false;
    Terminal terminal(human_output(options));
    const auto run = client.follow(id, [&](const Event& event) {
        terminal.show(event);
        if (control.stopping() && !std::exchange(cancelled, true)) cancel_unless_over(options, id);
        if (control.urgent()) std::_Exit(exit_status::signal_base + control.signal());
    });
    terminal.summarise(run);
    if (wants_reports(options)) write_reports(options, client.report(id));
    const int status = end_as(run);
    return cancelled ? exit_status::signal_base + control.signal() : status;
}

} // namespace

Subcommand submit_command(Options& options) {
    auto own = std::make_shared<SubmitOptions>();
    return {.name = "submit",
            .help = "Have the daemon run suites, and follow the run",
            .options = {selection_options(options.request),
                        execution_options(options.request),
                        {json_option(options), junit_option(options), daemon_option(options),
                         flag("--detach", "Print the run's number, and do not wait", own->detach)}},
            .footer = std::string("Arguments after -- go to every target.\n\n") + exit_statuses,
            .run = [&options, own] { return submit(options, *own); }};
}

} // namespace testd
