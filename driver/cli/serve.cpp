// gpu-testd serve, and gpu-testd openapi, which prints the daemon's document for scripts/api_types.py

#include "api/route.hpp"
#include "cli/amount.hpp"
#include "cli/common.hpp"
#include "cli/settings.hpp"
#include "cli/slurm.hpp"
#include "fleet/slurm.hpp"
#include "http/finally.hpp"
#include "http/http_server.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "report/terminal.hpp"
#include "store/footprints.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <cstring>

namespace testd {
namespace {

constexpr const char* about =
    R"(Clients need a token: $GPU_TESTD_TOKEN, or else the file gpu-testd/token in the XDG state folder, or one that
'gpu-testd token' made. Whoever has a token that may execute can run any program as the daemon's user.

SIGTERM lets the runs under way finish. SIGINT, or a second signal, interrupts them. Queued runs wait for the next start.)";

struct ServeOptions {
    std::string listen = "127.0.0.1:7878";
    std::string certificate;
    std::string key;
    bool behind_proxy = false;
    bool trusts_reports = false;
    std::size_t max_runs = std::clamp(std::thread::hardware_concurrency(), 4U, 16U);
    double drain_s = 60;
    double upload_quota_gib = 20;
    double lease_s = 15;
    SlurmRequest slurm;
    Webhook webhook{environment_variable("GPU_TESTD_WEBHOOK"), environment_variable("GPU_TESTD_WEBHOOK_SECRET")};
};

/// The environment that a process started with stays readable in /proc, by its children too.
void hide_secret_variables() {
    for (const auto* name : own_secrets) {
        if (char* value = std::getenv(name)) explicit_bzero(value, std::strlen(value));
    }
}

Address checked_address(const ServeOptions& own) {
    const auto address = parse_address(own.listen);
    if (!address) throw UsageError("--listen takes HOST:PORT, not " + own.listen);
    if (own.certificate.empty() != own.key.empty()) throw UsageError("--tls-cert and --tls-key go together");
    if (!address->is_loopback() && own.certificate.empty() && !own.behind_proxy) {
        throw UsageError(address->host + " is not a loopback address, so tokens would cross the network in the clear: "
                                         "give --tls-cert and --tls-key, or --behind-proxy if a proxy adds TLS");
    }
    return *address;
}

/// True if a signal came.
bool await_signal(const Control& control, std::chrono::milliseconds limit) {
    pollfd signalled{.fd = control.fd(), .events = POLLIN, .revents = 0};
    if (poll(&signalled, 1, static_cast<int>(limit.count())) <= 0) return false;
    control.acknowledge();
    return true;
}

/// The disk may have been full, another process that shares the store may have died, or a shard may never come.
void finish_abandoned_runs(Daemon& daemon) {
    try {
        const auto store = daemon.writers.lease();
        daemon.queue.save_ends(*store);
        store->recover();
    } catch (const StoreError& error) {
        print_error(error.what());
    }
}

void wind_down(Queue& queue, const Control& control, double drain_s) {
    queue.drain();
    const bool patient = control.signal() == SIGTERM && !control.urgent();
    auto interrupt_at = Clock::now() + from_seconds(patient ? drain_s : 0);
    if (const auto count = queue.contents().running.size(); count > 0 && patient) {
        print_error(
            fmt::format("waiting up to {} s for {}; a second signal interrupts", drain_s, count_of(count, "run")));
    }
    while (!queue.contents().running.empty()) {
        if (Clock::now() >= interrupt_at || await_signal(control, std::chrono::milliseconds(10))) {
            queue.interrupt(control.signal());
            interrupt_at = Clock::time_point::max();
        }
    }
}

int serve(const Options& options, const ServeOptions& own) {
    constexpr std::size_t most_runs = 256;
    if (own.max_runs > most_runs) throw UsageError(fmt::format("--max-runs takes at most {}", most_runs));
    if (own.lease_s < 0.1) throw UsageError("--lease takes at least 0.1 seconds");
    check_slurm(own.slurm, {});
    check_webhook(own.webhook);
    const auto address = checked_address(own);
    const auto tls = own.certificate.empty() ? nullptr : load_tls(own.certificate, own.key);
    const auto token = daemon_token();
    hide_secret_variables();
    const auto& control = catch_signals(OnSuspend::stop_at_once);

    // A daemon that cannot have its port must not start any run.
    std::optional<HttpServer> server(std::in_place, address, tls);
    if (!own.trusts_reports) {
        Store store(store_path(options));
        forget_reported_footprints(store);
    }
    Daemon daemon({.queue = {.store_path = store_path(options),
                             .max_runs = own.max_runs,
                             .slurm = own.slurm,
                             .apply_settings = apply_submitted_settings},
                   .token = token,
                   .address = server->address(),
                   .behind_proxy = own.behind_proxy,
                   .upload_quota = static_cast<std::uint64_t>(own.upload_quota_gib * (1U << 30U)),
                   .webhook = own.webhook,
                   .trusts_reports = own.trusts_reports,
                   .lease = from_seconds(own.lease_s)});
    const Finally stop_serving([&] {
        daemon.news.close();
        server.reset();
    });
    server->start([&daemon](const HttpRequest& request) { return daemon.respond(request); });
    print(stdout, "gpu-testd is serving on " + server->address().url() + "\n");
    std::fflush(stdout);

    while (!await_signal(control, std::chrono::seconds(10))) finish_abandoned_runs(daemon);
    // It serves until its runs are over, so that their followers see them end.
    wind_down(daemon.queue, control, own.drain_s);
    finish_abandoned_runs(daemon);
    return exit_status::passed;
}

} // namespace

Subcommand openapi_command(Options& /*options*/) {
    return {.name = "openapi", .run = [] {
                print(stdout, openapi_document());
                return exit_status::passed;
            }};
}

Subcommand serve_command(Options& options) {
    auto own = std::make_shared<ServeOptions>();
    return {
        .name = "serve",
        .help = "Run the daemon, which executes submitted runs and serves results",
        .options =
            {{text_option("--listen", "HOST:PORT", "Port 0 takes a free one (default: 127.0.0.1:7878)", own->listen),
              text_option("--tls-cert", "FILE", "Serve HTTPS, with this PEM certificate chain", own->certificate),
              text_option("--tls-key", "FILE", "The certificate's PEM key", own->key),
              flag("--behind-proxy", "A proxy adds TLS: allow any address and host name without it", own->behind_proxy),
              flag("--trust-reports", "Let --changed rely on passes that were sent with a token that may only report",
                   own->trusts_reports),
              count_option("--max-runs", "At most N runs at once (default: one a processor, from 4 to 16)",
                           own->max_runs),
              amount_option("--drain", "SECONDS", "How long SIGTERM waits for runs (default: 60)", own->drain_s),
              amount_option("--upload-quota", "GIB", "Evict uploads beyond this size (default: 20)",
                            own->upload_quota_gib),
              amount_option("--lease", "SECONDS", "How long a joined host may be silent (default: 15)", own->lease_s),
              text_option("--webhook", "URL",
                          "Post here when a branch or tag breaks or recovers (default: $GPU_TESTD_WEBHOOK)",
                          own->webhook.url),
              store_option(options)},
             slurm_options(own->slurm)},
        .footer = about,
        .run = [&options, own] { return serve(options, *own); }};
}

} // namespace testd
