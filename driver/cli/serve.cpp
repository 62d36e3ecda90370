// gpu-testd serve

#include "cli/common.hpp"
#include "model/error.hpp"
#include "report/terminal.hpp"
#include "server/http_server.hpp"

#include <poll.h>

#include <cstring>

namespace testd {
namespace {

struct ServeOptions {
    std::string listen = "127.0.0.1:7878";
};

/// The environment that a process started with stays readable in /proc, by its children too.
void hide_token_variable() {
    if (char* value = std::getenv("GPU_TESTD_TOKEN")) explicit_bzero(value, std::strlen(value));
}

int serve(const Options& options, const ServeOptions& own) {
    const auto address = parse_address(own.listen);
    if (!address) throw UsageError("--listen takes HOST:PORT, not " + own.listen);
    if (!address->is_loopback()) {
        throw UsageError("the daemon executes commands, so it listens only on a loopback address, not on " +
                         address->host);
    }
    const auto token = daemon_token();
    hide_token_variable();
    auto& control = catch_signals(OnSuspend::stop_at_once);

    Queue queue(store_path(options));
    Api api(store_path(options), queue);
    const HttpServer server(*address, token, api);
    print(stdout, "gpu-testd is serving on " + server.address().url() + "\n");
    std::fflush(stdout);

    // It serves until its runs are over, so that their followers see them end.
    constexpr int shutdown_poll_ms = 20;
    while (!queue.finished()) {
        pollfd signalled{.fd = control.fd(), .events = POLLIN, .revents = 0};
        if (poll(&signalled, 1, control.stopping() ? shutdown_poll_ms : -1) <= 0) continue;
        control.acknowledge();
        queue.shut_down(control.signal());
    }
    return exit_status::passed;
}

} // namespace

Subcommand serve_command(Options& options) {
    auto own = std::make_shared<ServeOptions>();
    return {
        .name = "serve",
        .help = "Run the daemon, which executes submitted runs and serves results",
        .options = {{text_option("--listen", "HOST:PORT",
                                 "A loopback address; port 0 takes a free one (default: 127.0.0.1:7878)", own->listen),
                     store_option(options)}},
        .footer = "Clients need its token: $GPU_TESTD_TOKEN, or else the file gpu-testd/token in the XDG state folder.",
        .run = [&options, own] { return serve(options, *own); }};
}

} // namespace testd
