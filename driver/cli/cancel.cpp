// gpu-testd cancel

#include "cli/common.hpp"
#include "client/client.hpp"
#include "model/error.hpp"
#include "report/terminal.hpp"

namespace testd {
namespace {

struct CancelOptions {
    std::optional<RunId> run;
};

int cancel_run(const Options& options, const CancelOptions& own) {
    Client client(server_url(options));
    const auto id = client.cancel(own.run.value_or(0)).id;
    // When this returns, the run's children are gone.
    print(stdout, render_conclusion(client.follow(id, [](const Event&) {}), colour_for(stdout)));
    return exit_status::passed;
}

} // namespace

Subcommand cancel_command(Options& options) {
    auto own = std::make_shared<CancelOptions>();
    return {.name = "cancel",
            .help = "Cancel a run that the daemon has queued or is running",
            .options = {{required(run_argument("Its number", own->run)), daemon_option(options)}},
            .run = [&options, own] { return cancel_run(options, *own); }};
}

} // namespace testd
