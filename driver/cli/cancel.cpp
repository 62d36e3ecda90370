// gpu-testd cancel

#include "cli/common.hpp"
#include "model/error.hpp"
#include "report/terminal.hpp"
#include "server/client.hpp"

namespace testd {

int cancel_command(const Options& options) {
    Client client(server_url(options));
    const auto id = client.cancel(options.run.value_or(0)).id;
    // When this returns, the run's children are gone.
    print(stdout, render_conclusion(client.follow(id, [](const Event&) {}), colour_for(stdout)));
    return exit_status::passed;
}

} // namespace testd
