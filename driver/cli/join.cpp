#include "cli/join.hpp"

#include "cli/amount.hpp"
#include "cli/common.hpp"
#include "cli/outbox.hpp"
#include "client/relocation.hpp"
#include "execution/execute.hpp"
#include "execution/local_run.hpp"
#include "fleet/joined_host.hpp"
#include "fleet/slurm.hpp"
#include "projects/manifest.hpp"

#include <set>

namespace testd {

OptionList join_options(Options& options, JoinOptions& own) {
    return under(
        "JOINING OTHER HOSTS",
        {{"--join", "KEY", "Share one run with all hosts that give --server this key",
          [&options](const std::string& key) {
              if (key.empty()) throw UsageError("the key after --join is empty");
              options.request.placement.join = key;
          }},
         text_option("--host-name", "NAME", "What a joined run calls this host (default: its own name)", own.host_name),
         amount_option("--reconnect", "SECONDS", "How long a joined host waits for a lost daemon (default: 300)",
                       own.patience_s)});
}

void check_joinable(const Options& options, std::string_view option, const std::string& report_to) {
    const auto refuse_if = [&](bool is_given, std::string_view other, std::string_view why) {
        if (is_given) throw UsageError(fmt::format("{} excludes {}: {}", option, other, why));
    };
    const auto& [selection, policy, filing, placement] = options.request;
    refuse_if(placement.slurm.enabled, "--slurm", "each is a way to get hosts");
    refuse_if(!report_to.empty(), "--report-to", "the daemon that --server names keeps the run");
    refuse_if(!selection.shard.key.empty(), "--shard-key", "its hosts form one run already");
    refuse_if(selection.rerun_failed, "--rerun-failed", "use --from-run, or join the finished run again");
    check_slurm(placement.slurm, {});
}

void adopt_copied_builds(const Selection& selection) {
    auto folders = selection.targets;
    if (std::ranges::any_of(folders, [](const std::string& target) { return target.ends_with(".toml"); })) {
        for (const auto& declared : settings_of(selection).suites) folders.push_back(declared.settings.path);
    }
    for (const auto& folder : folders) {
        const auto origin = adopt_copied_build(std::filesystem::path(selection.directory) / folder);
        if (!origin.empty())
            print_error(fmt::format("{} is a copy of {}: its lists of tests now name the copy", folder, origin));
    }
}

Run run_joined(const Options& options, const JoinOptions& own) {
    check_request(options.request);
    auto& control = catch_signals(OnSuspend::tell_control);
    Ticket ticket(server_url(options), own.patience_s);
    ticket.client().heed(control);
    Terminal terminal(human_output(options), options.verbosity, true);
    std::set<std::size_t> shown;
    const auto on_admission = [&](const Admission& admission) {
        if (options.verbosity == Verbosity::quiet) return;
        print_error(fmt::format("joined run {}{} as {}: {}/runs/{}", admission.run,
                                admission.attempt > 1 ? fmt::format(", attempt {},", admission.attempt) : "",
                                admission.name, ticket.client().url(), admission.run));
    };
    const auto on_event = [&](const Event& event) {
        const auto* result = std::get_if<CaseResult>(&event);
        if (result != nullptr && !result->confirming && Policy{}.fails_on(result->status)) shown.insert(result->index);
        terminal.show(event);
    };
    auto run = take_part(options.request, ticket, control,
                         {own.host_name, on_admission, on_event,
                          footprint_source(nullptr, {ticket.client().url()}, options.request, print_error),
                          std::bind_front(share_footprints, std::ref(ticket.client()))});

    RunReport report;
    if (wants_reports(options) || run.counts.sum() > run.counts[Status::passed] + run.counts[Status::skipped])
        report = ticket.report(wants_reports(options) ? Ticket::Cases::all : Ticket::Cases::wrong);
    // A host that came late may have opened the run again by now.
    report.run = run;
    for (auto& result : report.cases) {
        result.confirming = false;
        if (is_failure(result.status) && !shown.contains(result.index)) terminal.show(result);
    }
    terminal.summarise(run);
    if (wants_reports(options)) write_reports(options, report);
    return run;
}

} // namespace testd
