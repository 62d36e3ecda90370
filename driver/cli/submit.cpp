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

void cancel_unless_over(const Options& options, RunId id) {
    try {
        Client(server_url(options)).cancel(id);
    } catch (const UsageError&) {
        return; // It has just ended by itself.
    }
}

} // namespace

int submit_command(const Options& options) {
    check_reports(options);
    Client client(server_url(options));
    const auto id = client.submit(options.request);
    if (options.detach) {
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

} // namespace testd
