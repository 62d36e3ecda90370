// gpu-testd submit

#include "cli/amount.hpp"
#include "cli/common.hpp"
#include "cli/from_run.hpp"
#include "cli/upload.hpp"
#include "client/client.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "process/control.hpp"
#include "projects/building.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

constexpr const char* submit_examples = R"(Arguments after -- go to every target.

Examples:
  gpu-testd submit build/sort_tests
  gpu-testd submit --server https://gpu-box:7878 --upload build --env DATA_KEY build/sort_tests

)";

struct SubmitOptions {
    bool detach = false;
    std::string upload;
    std::string key;
    double patience_s = usual_patience_s;
};

Option priority_option(RunRequest& request) {
    return {"--priority", "N", "From -100 to 100; higher starts sooner (default: 0)",
            [&request](const std::string& text) {
                const auto priority = parse_number<int>(text);
                if (!priority) throw UsageError("--priority takes a whole number, not " + text);
                request.placement.priority = *priority;
            }};
}

void cancel_unless_over(const Options& options, RunId id) {
    try {
        Client(server_url(options)).cancel(id);
    } catch (const UsageError&) {
        return; // It has just ended by itself.
    }
}

int submit(Options& options, const SubmitOptions& own) {
    check_reports(options);
    if (own.detach && !(options.junit + options.html).empty()) {
        throw UsageError("--detach excludes --junit and --html: it waits for no results");
    }
    options.server = parse_url(server_url(options)).url();
    if (!apply_from_run(options)) return exit_status::passed;
    auto& selection = options.request.selection;
    if (selection.targets.empty() && !own.upload.empty()) selection.targets = upload_targets(selection, own.upload);
    // The terminal is here, so the daemon builds only targets that it has yet to take from its latest run.
    if (!selection.targets.empty()) {
        build_targets(selection);
        selection.builds = false;
    }
    Client client(server_url(options), own.patience_s);
    Submission submission{options.request};
    if (!own.upload.empty()) submission.upload = client.upload(move_into_upload(submission, own.upload));
    const auto id = client.submit(submission, own.key);
    if (own.detach) {
        write_file(options.json, [&](std::ostream& out) { out << encode(Created{id}) << '\n'; });
        if (options.json != "-") print(stdout, fmt::format("{}\n", id));
        return exit_status::passed;
    }

    // The first Ctrl-C cancels the run and follows it to its end. The second does not wait.
    auto& control = catch_signals(OnSuspend::stop_at_once);
    bool cancelled = false;
    Terminal terminal(human_output(options), options.verbosity);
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
            .options = {selection_options(options),
                        execution_options(options),
                        {json_option(options), junit_option(options), html_option(options), daemon_option(options),
                         flag("--detach", "Print the run's number, and do not wait", own->detach),
                         text_option("--upload", "DIR",
                                     "Send this folder, which holds the targets, and run in a copy of it", own->upload),
                         priority_option(options.request),
                         text_option("--idempotency-key", "KEY", "The same call with the same key follows the same run",
                                     own->key),
                         amount_option("--reconnect", "SECONDS",
                                       "How long to wait for a daemon that was lost (default: 60)", own->patience_s)}},
            .footer = std::string(submit_examples) + exit_statuses,
            .run = [&options, own] { return submit(options, *own); },
            .takes_settings = true};
}

} // namespace testd
