// gpu-testd resend, and the same step at the end of `run --report-to`

#include "cli/outbox.hpp"

#include "client/client.hpp"
#include "client/footprints.hpp"
#include "model/error.hpp"
#include "store/footprints.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

Option url_option(std::string names, std::string value, std::string help, std::string& url) {
    return {std::move(names), std::move(value), std::move(help), [&url](const std::string& text) {
                if (text.empty()) throw UsageError("the daemon's URL is empty");
                url = parse_url(text).url();
            }};
}

struct ResendOptions {
    std::string url;
    bool gives_up = false;
};

int resend(const Options& options, const ResendOptions& own) {
    auto store = open_for_reading(options);
    if (!store) return exit_status::passed;
    if (own.gives_up) {
        for (const auto id : store->unsent_runs(own.url)) store->mark_sent(id, own.url);
    }
    const bool all_sent = send_unsent_runs(*store, own.url);
    for (const auto& url : store->awaited_daemons()) {
        if (url != own.url) print_error("other runs wait for " + url);
    }
    return all_sent ? exit_status::passed : exit_status::machine_fault;
}

} // namespace

Option report_to_option(std::string& url) {
    return url_option("--report-to", "URL", "Also send the run to this daemon, and any that could not be sent before",
                      url);
}

void share_footprints(Transport& daemon, RunId run, const std::vector<StoredFootprint>& footprints) {
    try {
        send_footprints(daemon, run, footprints);
    } catch (const std::runtime_error& error) {
        print_error(fmt::format("a later --changed will not know of these passes: {}", error.what()));
    }
}

bool send_unsent_runs(Store& store, const std::string& url) {
    Client client(url);
    bool all_sent = true;
    for (const auto id : store.unsent_runs(url)) {
        const auto report = store.report(id);
        if (!report || !is_over(report->run.status)) continue;
        try {
            const auto there = client.send_report(*report).id;
            store.mark_sent(id, url);
            share_footprints(client, there, footprints_of(store, id));
            print_error(fmt::format("run {} is reported: {}/runs/{}", id, url, there));
        } catch (const UsageError& error) {
            print_error(fmt::format("run {} is kept, since {} refused it: {}", id, url, error.what()));
            all_sent = false;
        } catch (const std::runtime_error& error) {
            print_error(error.what());
            print_error(
                fmt::format("run {} is kept: the next report sends it, as does 'gpu-testd resend {}'", id, url));
            return false;
        }
    }
    return all_sent;
}

Subcommand resend_command(Options& options) {
    auto own = std::make_shared<ResendOptions>();
    return {.name = "resend",
            .help = "Send the runs that 'run --report-to' could not",
            .options = {{required(url_option("URL", "", "The daemon", own->url)),
                         flag("--give-up", "Send nothing, and let those runs wait no longer", own->gives_up),
                         store_option(options)}},
            .run = [&options, own] { return resend(options, *own); }};
}

} // namespace testd
