// gpu-testd submit

#include "cli/amount.hpp"
#include "cli/common.hpp"
#include "cli/preparing.hpp"
#include "client/client.hpp"
#include "http/files.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "process/control.hpp"
#include "projects/ctest.hpp"
#include "projects/git.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

namespace fs = std::filesystem;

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

/// A path may be given from the working folder, or from the upload's.
std::string within(const fs::path& folder, const std::string& given) {
    const auto absolute = fs::absolute(given).lexically_normal();
    std::error_code ignored;
    // The last part stays as it is: a program may go by the name of its link.
    const auto from_here =
        (fs::weakly_canonical(absolute.parent_path(), ignored) / absolute.filename()).lexically_relative(folder);
    for (const auto& path :
         {from_here, fs::weakly_canonical(absolute, ignored).lexically_relative(folder), fs::path(given)}) {
        if (stays_inside(path) && fs::exists(folder / path, ignored)) return path;
    }
    throw UsageError(fmt::format("{} is not in the uploaded folder {}", given, folder.string()));
}

/// The daemon sees neither the checkout nor the folders around the upload. Returns the folder.
fs::path move_into_upload(RunRequest& request, const std::string& upload) {
    std::error_code error;
    const auto folder = fs::canonical(upload, error);
    if (error || !fs::is_directory(folder)) throw UsageError("--upload takes a folder, which " + upload + " is not");
    if (request.selection.targets.empty()) request.selection.targets = {folder};
    const auto revision = find_revision({request.selection.directory, folder});
    request.filing.project = project_of(request);
    if (request.filing.commit.empty()) request.filing.commit = revision.commit;
    if (request.filing.branch.empty()) request.filing.branch = revision.branch;
    request.filing.modified = is_modified(revision);
    auto& settings = request.selection.settings;
    settings.upload_folder = folder;
    if (!settings.file.empty()) settings.text = read_file(settings.file);
    for (auto& target : request.selection.targets) {
        const bool is_settings = !settings.file.empty() && fs::equivalent(target, settings.file, error);
        target = is_settings ? fs::path(settings.file).filename().string() : within(folder, target);
    }
    for (auto* file : {&request.selection.shard.durations, &request.policy.suppressions}) {
        if (!file->empty()) *file = within(folder, *file);
    }
    // CMake's lists of tests spell the folder as it was reached then, which may have been through a link.
    const auto cache = read_file(folder / "CMakeCache.txt");
    const auto origin = cmake_setting(cache, "CMAKE_CACHEFILE_DIR");
    request.selection.directory = origin.empty() ? folder.native() : origin;
    return folder;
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
    if (!prepare_request(options)) return exit_status::passed;
    Client client(server_url(options), own.patience_s);
    Submission submission{options.request};
    if (!own.upload.empty()) submission.upload = client.upload(move_into_upload(submission.request, own.upload));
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
