#include "cli/options.hpp"

#include "frameworks/adapter.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

namespace testd {
namespace {

[[noreturn]] void refuse(std::string_view names, std::string_view wanted, std::string_view given) {
    throw UsageError(fmt::format("{} takes {}, not {}", names.substr(0, names.find(',')), wanted, given));
}

void parse_shard(const std::string& text, Shard& shard) {
    const auto parts = split(text, '/');
    const auto index = parts.size() == 2 ? parse_number<std::size_t>(parts[0]) : std::nullopt;
    const auto count = parts.size() == 2 ? parse_number<std::size_t>(parts[1]) : std::nullopt;
    if (!index || !count) refuse("--shard", "I/N, such as 1/4", text);
    shard.index = *index;
    shard.count = *count;
}

OptionList& operator+=(OptionList& list, const OptionList& more) {
    list.insert(list.end(), more.begin(), more.end());
    return list;
}

void enter_folder(const std::string& folder) {
    if (chdir(folder.c_str()) != 0) throw UsageError(fmt::format("cannot enter {}: {}", folder, std::strerror(errno)));
}

std::string with_value(const std::string& variable) {
    if (variable.contains('=')) return variable;
    // A file in a checkout could otherwise send the token to a pod or to Slurm.
    require(!std::ranges::contains(own_secrets, variable), "no child may have " + variable);
    const char* value = std::getenv(variable.c_str());
    if (value == nullptr) throw UsageError(fmt::format("--env {0}: {0} is not set here", variable));
    return variable + "=" + value;
}

double number_in(const std::string& names, const std::string& text) {
    double number = 0;
    const auto [stop, error] = std::from_chars(text.data(), std::to_address(text.end()), number);
    if (error != std::errc{} || stop != std::to_address(text.end())) refuse(names, "a number", text);
    return number;
}

} // namespace

Option flag(std::string names, std::string help, bool& target, bool value) {
    return {std::move(names), "", std::move(help), [&target, value](const std::string&) { target = value; }};
}

Option text_option(std::string names, std::string value, std::string help, std::string& target) {
    return {std::move(names), std::move(value), std::move(help), [&target](const std::string& text) { target = text; }};
}

Option list_option(std::string names, std::string value, std::string help, std::vector<std::string>& target) {
    const auto take = [&target](const std::string& text) { target.push_back(text); };
    return {std::move(names), std::move(value), std::move(help), take, Times::repeated};
}

Option number_option(std::string names, std::string value, std::string help, double& target) {
    const auto take = [names, &target](const std::string& text) { target = number_in(names, text); };
    return {std::move(names), std::move(value), std::move(help), take};
}

Option count_option(std::string names, std::string help, std::size_t& target) {
    const auto take = [names, &target](const std::string& text) {
        target = parse_number<std::uint32_t>(text).value_or(0);
        if (target == 0) refuse(names, "a whole number above 0", text);
    };
    return {std::move(names), "N", std::move(help), take};
}

Option run_argument(std::string help, std::optional<RunId>& target) {
    const auto take = [&target](const std::string& text) {
        target = parse_number<RunId>(text);
        if (!target) refuse("RUN", "a run's number", text);
    };
    return {"RUN", "", std::move(help), take};
}

OptionList under(const std::string& heading, OptionList options) {
    for (auto& option : options) {
        if (option.heading.empty()) option.heading = heading;
    }
    return options;
}

Option required(Option option) {
    option.times = Times::required;
    return option;
}

Option store_option(Options& options) {
    return text_option("--db", "FILE",
                       "The store (default: $GPU_TESTD_DB, or gpu-testd/results.db in the XDG state folder)",
                       options.store);
}

Option json_option(Options& options) {
    return text_option("--json", "FILE", "Write JSON to FILE; - is stdout", options.json);
}

Option junit_option(Options& options) {
    return text_option("--junit", "FILE", "Write JUnit XML to FILE; - is stdout", options.junit);
}

Option html_option(Options& options) {
    return text_option("--html", "FILE", "Write the run as one self-contained HTML page", options.html);
}

Option min_effect_option(RunRequest& request) {
    return number_option("--min-effect", "SHARE", "The least slowdown that counts, as a share (default: 0.02)",
                         request.policy.min_effect);
}

Option daemon_option(Options& options) {
    return text_option("--server", "URL", "The daemon (default: $GPU_TESTD_SERVER, or http://127.0.0.1:7878)",
                       options.server);
}

Option remote_option(Options& options) {
    return text_option("--server", "URL", "Ask this daemon, not the store", options.server);
}

OptionList filing_options(RunRequest& request) {
    return under(
        "FILING THE RUN",
        {text_option("--project", "NAME", "File the run under this project (default: the git checkout's name)",
                     request.filing.project),
         text_option("--branch", "NAME", "The branch that is tested (default: what git says)", request.filing.branch),
         text_option("--commit", "HASH", "The commit that is tested (default: what git says)", request.filing.commit),
         list_option("--tag", "TAG", "Tag the run", request.filing.tags)});
}

OptionList listing_options(RunRequest& request) {
    auto framework = text_option("--framework", "NAME", "Use this framework, whatever the executable shows",
                                 request.selection.framework);
    framework.choices = framework_names();
    return {list_option("--filter", "GLOB", "Only cases whose full name matches", request.selection.filters),
            framework,
            text_option("--launcher", "COMMAND", "Run each program under this, such as 'mpiexec -n 2'",
                        request.selection.launcher),
            text_option("--python", "PROGRAM", "Run pytest as PROGRAM -m pytest (default: the pytest on PATH)",
                        request.selection.python),
            {"--timeout", "SECONDS", "The limit for each case, and for a child's exit (default: 300)",
             [&request](const std::string& text) { request.policy.timeout_s = number_in("--timeout", text); }}};
}

OptionList selection_options(Options& options) {
    auto& request = options.request;
    OptionList list{list_option("TARGET", "",
                                "An executable, a CTest or Meson build folder, pytest files, or a gpu-testd.toml",
                                request.selection.targets)};
    list += listing_options(request);
    auto& entries = request.selection.entries;
    return under(
        "CHOOSING AND STARTING CASES",
        list += {
            {"--directory", "DIR", "Act as if called in this folder", enter_folder},
            text_option("--profile", "NAME", "Take the options of [profile.NAME] in gpu-testd.toml",
                        request.selection.settings.profile),
            text_option("--preset", "NAME", "Take the build folder and the options of this CMake test preset",
                        options.preset),
            {"--env", "NAME[=VALUE]", "Give the children this variable; its value is not kept",
             [&request](const std::string& text) { request.selection.environment.push_back(with_value(text)); },
             Times::repeated},
            list_option("--exclude", "GLOB", "Not cases whose full name matches", request.selection.excludes),
            text_option("-R,--tests-regex", "REGEX", "Only these tests of a build folder or manifest", entries.names),
            text_option("-E,--exclude-regex", "REGEX", "Not these tests", entries.excluded_names),
            list_option("-L,--label-regex", "REGEX", "Only tests with such a label, or in such a Meson suite",
                        entries.labels),
            list_option("--label-exclude", "REGEX", "Not tests with such a label; -LE for short",
                        entries.excluded_labels),
            text_option("-C,--build-config", "NAME", "The configuration of a CMake build folder",
                        entries.configuration),
            text_option("--setup", "NAME", "The test set-up of a Meson build folder (default: the project's)",
                        entries.setup),
            flag("--benchmarks", "A Meson build folder's benchmarks, in place of its tests", entries.benchmarks),
            {"--shard", "I/N", "Only the I-th of N parts, from 1",
             [&](const std::string& text) { parse_shard(text, request.selection.shard); }},
            text_option("--durations", "FILE", "Balance shards by the times in this --json report of a run",
                        request.selection.shard.durations),
            count_option("-j,--jobs", "At most N children at once (default: one a processor, and at most 4 a GPU)",
                         request.placement.jobs),
        });
}

OptionList judging_options(RunRequest& request) {
    return under(
        "ARRANGING AND JUDGING CASES",
        {flag("--changed", "Leave out cases that passed before with the same inputs", request.selection.changed),
         flag("--whole-units", "With --changed: run all of a test program or pytest session, or none of it",
              request.selection.whole_units),
         choice_option<Isolation>("--isolate", "MODE", "auto: cases share a process (default); case: each gets its own",
                                  request.policy.isolation),
         flag("--split", "Let the cases of one test program or pytest session run at once", request.policy.split),
         list_option("--expect-fault", "GLOB", "Cases that pass only if the device faults",
                     request.policy.expected_faults),
         count_option("--repeat", "Run each case N times; one with mixed outcomes is flaky", request.policy.repeat),
         choice_option<Sanitizer>("--sanitize", "TOOL", "Run every case under this tool of compute-sanitizer",
                                  request.policy.sanitizer),
         text_option("--suppressions", "FILE", "Findings for compute-sanitizer to leave out",
                     request.policy.suppressions)});
}

OptionList execution_options(Options& options) {
    auto& request = options.request;
    auto from_run =
        run_argument("Only the cases that went wrong in this run, of the daemon if one is named", options.from_run);
    from_run.names = "--from-run";
    from_run.value = "RUN";
    OptionList list{
        flag("--build", "Build the targets' CMake or Meson folders first", request.selection.builds),
        {"-q,--quiet", "", "Print only what went wrong",
         [&options](const std::string&) { options.verbosity = Verbosity::quiet; }},
        {"-v,--verbose", "", "Show what the cases print",
         [&options](const std::string&) { options.verbosity = Verbosity::verbose; }},
        from_run,
        {"--retries", "N", "Try a case that goes wrong up to N more times; a pass makes it flaky",
         [&request](const std::string& text) {
             request.policy.retries = parse_number<std::uint32_t>(text);
             if (!request.policy.retries) refuse("--retries", "a whole number", text);
         }},
        flag("--fail-fast", "Stop at the first failure", request.policy.fail_fast),
        flag("--allow-flaky", "Flaky cases do not fail the run; it implies --retries 1", request.policy.allow_flaky),
        flag("--rerun-failed", "Only what went wrong last time; with no TARGET, in the latest run",
             request.selection.rerun_failed),
        flag("--require-gpu", "Exit with 3 unless a GPU passes the self-check", request.placement.require_gpu),
        flag("--no-diagnose", "Do not rerun a faulted case under compute-sanitizer", request.policy.diagnose, false),
        text_option("--baseline", "BRANCH", "Fail if a benchmark is slower than it was where HEAD left this branch",
                    request.policy.baseline),
        min_effect_option(request),
        text_option("--shard-key", "KEY", "Shards that reach one daemon under one key form one run",
                    request.selection.shard.key),
    };
    list += judging_options(request);
    return under("RUNNING", list += filing_options(request));
}

} // namespace testd
