// The options for Kubernetes, the run that they ask for, and gpu-testd pod, which is what each of its pods runs.

#include "cli/kubernetes.hpp"

#include "cli/amount.hpp"
#include "cli/common.hpp"
#include "cli/upload.hpp"
#include "client/archive.hpp"
#include "execution/execute.hpp"
#include "fleet/joined_host.hpp"
#include "http/files.hpp"
#include "http/finally.hpp"
#include "model/json.hpp"
#include "process/environment.hpp"
#include "process/random.hpp"

namespace testd {
namespace {

/// The image's working folder stands for this one.
void move_into_image(RunRequest& request) {
    auto& selection = request.selection;
    if (selection.targets.empty()) throw UsageError("no target was given");
    const auto make_relative = [&](std::string& path) {
        if (path.starts_with('/')) path = std::filesystem::path(path).lexically_relative(selection.directory);
    };
    for (auto& target : selection.targets) {
        if (target == selection.settings.file) make_relative(target);
    }
    make_relative(selection.settings.file);
    for (auto* path : {&selection.shard.durations, &selection.python, &request.policy.suppressions}) {
        if (path->starts_with(selection.directory + "/")) make_relative(*path);
    }
}

/// Follows the run to its end, which it brings about itself on a signal, or if the Job gets nowhere.
Run follow_job(Client& client, RunId id, Line& line, KubernetesJob& job, Terminal& terminal, const Control& control) {
    bool has_left = false;
    return client.follow(id, [&](const Event& event) {
        terminal.show(event);
        if (control.urgent()) throw Interrupted(control.signal());
        if (has_left || !std::holds_alternative<Heartbeat>(event)) return;
        std::optional<Departure> departure;
        try {
            if (control.stopping()) departure.emplace();
            if (!departure && !std::holds_alternative<Run>(line.await({})))
                job.watch(line.hosts_joined(), line.hosts_present());
        } catch (const std::exception& error) {
            departure = {error.what(), exit_status_of(error) == exit_status::wrong_call};
        }
        has_left = departure.has_value();
        if (has_left) line.leave(*departure);
    });
}

/// Keeps it from the tests.
std::string take_variable(const char* name) {
    auto value = environment_variable(name);
    unsetenv(name);
    return value;
}

int be_pod(Options& options) {
    const auto text = take_variable(pod_request_variable);
    if (text.empty()) throw UsageError("only Kubernetes starts this command: use 'run --kubernetes'");
    auto submission = decode<Submission>(text);
    const auto folder = private_folder(std::filesystem::temp_directory_path() / ("gpu-testd-" + random_hex()));
    const Finally remove([&] { remove_tree(folder); });
    if (const auto authority = take_variable(pod_authority_variable); !authority.empty()) {
        write_file(folder / "ca.pem", [&](std::ostream& out) { out << authority; });
        setenv("GPU_TESTD_CA_FILE", (folder / "ca.pem").c_str(), 1);
    }
    auto& selection = submission.request.selection;
    if (submission.upload.empty()) {
        selection.directory = std::filesystem::current_path();
        if (!std::filesystem::exists(selection.settings.file)) selection.settings = {};
    } else {
        Client(server_url(options)).download("hosts/upload", submission.upload, folder / "upload");
        unpack_archive(folder / "upload", private_folder(folder / "build"), selection.directory);
        std::filesystem::remove(folder / "upload");
        selection.directory = folder / "build";
    }
    options.request = std::move(submission.request);
    run_joined(options, {.host_name = take_variable(pod_node_variable)});
    // Whatever the verdict, this pod has done its part, and needs no replacement.
    return exit_status::passed;
}

} // namespace

OptionList kubernetes_options(KubernetesOptions& own) {
    auto& job = own.job;
    OptionList list{
        text_option("--image", "IMAGE", "The pods' image, which has gpu-testd on its PATH", job.image),
        count_option("--hosts", "How many pods (default: 1)", job.hosts),
        count_option("--gpus-per-host", "The nvidia.com/gpu that each pod asks for (default: 1)", job.gpus),
        text_option("--upload", "DIR",
                    "Send the pods this folder, which holds the targets (default: the image has them)", own.upload),
        text_option("--pod-template", "FILE", "A Pod, as YAML or JSON, whose first container becomes the host",
                    job.pod_template),
        text_option("--namespace", "NAME", "For the Job (default: that of kubectl's context)", job.name_space),
        text_option("--pod-server", "URL", "The daemon as the pods reach it (default: --server)", own.pod_server),
        amount_option("--start-timeout", "SECONDS", "How long to wait with no pod running (default: 600)",
                      job.start_limit_s),
        amount_option("--job-timeout", "SECONDS", "When the cluster ends the Job by itself (default: 86400)",
                      job.life_s)};
    for (auto& option : list) {
        // A file of settings may give this one for `submit`.
        if (option.names == "--upload") continue;
        option.take = [take = std::move(option.take), &own](const std::string& text) {
            own.has_any = true;
            take(text);
        };
    }
    list.insert(list.begin(),
                flag("--kubernetes", "Run the suites in the pods of a Job, through kubectl", own.enabled));
    return under("KUBERNETES", list);
}

int run_on_kubernetes(const Options& options, const KubernetesOptions& own, const JoinOptions& joining) {
    constexpr std::size_t most_hosts = 1000;
    if (!options.request.placement.join.empty()) throw UsageError("--kubernetes excludes --join: it makes its own key");
    if (own.job.hosts > most_hosts) throw UsageError(fmt::format("--hosts is at most {}", most_hosts));
    const auto pod_server = parse_url(own.pod_server.empty() ? server_url(options) : own.pod_server).url();
    const auto name = "gpu-testd-" + random_hex().substr(0, 12);
    KubernetesJob job(own.job, name, print_error);

    Submission submission{options.request};
    auto& request = submission.request;
    request.placement.join = name;
    name_environment(request.selection);
    Ticket ticket(server_url(options), joining.patience_s);
    Client client(server_url(options), joining.patience_s);
    auto checkout = options.request;
    if (own.upload.empty()) {
        move_into_image(request);
    } else {
        checkout.selection.targets = {move_into_upload(submission, own.upload)};
        submission.upload = client.upload(checkout.selection.targets.front());
    }
    auto offer = offer_for(request, checkout);
    offer.upload = submission.upload;
    const auto& source = offer.arrival.machine;
    request.filing = {source.project, source.branch, source.commit, source.modified, request.filing.tags};
    submission.commits.clear();

    const auto& control = catch_signals(OnSuspend::stop_at_once);
    for (auto* each : {&client, &ticket.client()}) each->heed(control);
    const auto admission = ticket.join(offer);
    Line line(ticket, admission.lease, [] {}, Stance::working);
    try {
        // A token that cannot follow the run must fail before a pod starts.
        client.run(admission.run);
        const auto authority = environment_variable("GPU_TESTD_CA_FILE");
        job.create({pod_server, admission.token, encode(submission), authority.empty() ? "" : read_file(authority)});
    } catch (const std::exception& error) {
        line.leave({error.what()});
        throw;
    }
    if (options.verbosity != Verbosity::quiet)
        print_error(fmt::format("run {0} is the Job {1}: {2}/runs/{0}", admission.run, name, client.url()));

    Terminal terminal(human_output(options), options.verbosity);
    const auto run = follow_job(client, admission.run, line, job, terminal, control);
    terminal.summarise(run);
    if (wants_reports(options)) write_reports(options, client.report(run.id));
    const int status = end_as(run);
    return control.stopping() ? exit_status::signal_base + control.signal() : status;
}

Subcommand pod_command(Options& options) {
    return {.name = "pod", .run = [&options] { return be_pod(options); }};
}

} // namespace testd
