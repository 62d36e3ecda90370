// The command line: every command, its options and its help.

#include "cli/commands.hpp"
#include "frameworks/adapter.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <CLI/CLI.hpp>

#include <filesystem>

namespace testd {
namespace {

constexpr const char* exit_statuses = R"(Exit status:
  0    every case passed or skipped
  1    a case or a suite went wrong, or the run was cancelled
  2    a wrong call, a target that cannot be loaded, or nothing matched
  3    the machine's fault (the store, the daemon), or every case skipped
  128+ interrupted by that signal)";

constexpr const char* run_examples = R"(Arguments after -- go to every target.

Examples:
  gpu-testd run build/sort_tests build/scan_tests
  gpu-testd run --filter 'Radix.*' --junit report.xml build/sort_tests
  gpu-testd run build/catch2_tests -- '[small]'

)";

Shard parse_shard(const std::string& text) {
    const auto parts = split(text, '/');
    const auto index = parts.size() == 2 ? parse_number<std::size_t>(parts[0]) : std::nullopt;
    const auto count = parts.size() == 2 ? parse_number<std::size_t>(parts[1]) : std::nullopt;
    if (!index || !count) throw UsageError("--shard takes I/N, such as 1/4, not " + text);
    return {*index, *count};
}

void add_count(CLI::App& command, const std::string& name, std::size_t& count, const std::string& help) {
    const auto parse = [name, &count](const std::string& text) {
        count = parse_number<std::uint32_t>(text).value_or(0);
        if (count == 0) throw UsageError(name.substr(0, name.find(',')) + " takes a whole number above 0, not " + text);
    };
    command.add_option_function<std::string>(name, parse, help)->type_name("N");
}

void add_globs(CLI::App& command, const std::string& name, std::vector<std::string>& globs, const std::string& help) {
    // As a list, the library would take a value in brackets apart, and Catch2's names often have brackets.
    const auto add = [&globs](const std::string& glob) { globs.push_back(glob); };
    command.add_option_function<std::string>(name, add, help + "; may be repeated")
        ->type_name("GLOB")
        ->trigger_on_parse();
}

void add_store(CLI::App& command, Options& options) {
    command
        .add_option("--db", options.store,
                    "The store (default: $GPU_TESTD_DB, or gpu-testd/results.db in the XDG state folder)")
        ->type_name("FILE");
}

void add_server(CLI::App& command, Options& options, const std::string& help) {
    command.add_option("--server", options.server, help)->type_name("URL");
}

void add_json(CLI::App& command, Options& options) {
    command.add_option("--json", options.json, "Write JSON to FILE; - is stdout")->type_name("FILE");
}

void add_reports(CLI::App& command, Options& options) {
    add_json(command, options);
    command.add_option("--junit", options.junit, "Write JUnit XML to FILE; - is stdout")->type_name("FILE");
}

void add_listing(CLI::App& command, RunRequest& request) {
    add_globs(command, "--filter", request.filters, "Only cases whose full name matches");
    command.add_option("--framework", request.framework, "Use this framework, whatever the executable shows")
        ->type_name("NAME")
        ->check(CLI::IsMember(framework_names()));
    command
        .add_option("--timeout", request.timeout_s, "The limit for each case, and for a child's exit (default: 300)")
        ->type_name("SECONDS");
}

void add_selection(CLI::App& command, RunRequest& request) {
    command.add_option("TARGET", request.targets, "A test or benchmark executable")->type_name("");
    add_listing(command, request);
    const auto shard = [&](const std::string& text) { request.shard = parse_shard(text); };
    command.add_option_function<std::string>("--shard", shard, "Only the I-th of N parts, from 1")->type_name("I/N");
    add_count(command, "-j,--jobs", request.jobs,
              "At most N children at once (default: one a processor, and at most 4 a GPU)");
}

void add_min_effect(CLI::App& command, RunRequest& request) {
    command
        .add_option("--min-effect", request.min_effect, "The least slowdown that counts, as a share (default: 0.02)")
        ->type_name("SHARE")
        ->check(CLI::Range(1e-6, 0.999).description(""));
}

void add_execution(CLI::App& command, Options& options) {
    auto& request = options.request;
    add_selection(command, request);
    const auto isolate = [&](const std::string& name) {
        request.isolation = from_name<Isolation>(name).value_or(Isolation{});
    };
    command
        .add_option_function<std::string>("--isolate", isolate,
                                          "auto: cases share a process (default); case: each gets its own")
        ->type_name("MODE")
        ->check(CLI::IsMember({"auto", "case"}));
    add_globs(command, "--expect-fault", request.expected_faults, "Cases that pass only if the device faults");
    add_count(command, "--repeat", request.repeat, "Run each case N times; one with mixed outcomes is flaky");
    command.add_flag("--fail-fast", request.fail_fast, "Stop at the first failure");
    command.add_flag("--allow-flaky", request.allow_flaky, "Flaky cases do not fail the run");
    command.add_flag("--rerun-failed", request.rerun_failed,
                     "Only what went wrong last time; with no TARGET, in the latest run");
    command
        .add_option("--baseline", request.baseline,
                    "Fail if a benchmark is slower than it was where HEAD left this branch")
        ->type_name("BRANCH");
    add_min_effect(command, request);
    add_reports(command, options);
}

using CommandFunction = int (*)(const Options&);

void add_commands(CLI::App& app, Options& options, CommandFunction& chosen) {
    const auto add = [&](const char* name, const char* help, CommandFunction function) -> CLI::App& {
        return *app.add_subcommand(name, help)->callback([&chosen, function] { chosen = function; });
    };
    const std::string daemon_help = "The daemon (default: $GPU_TESTD_SERVER, or http://127.0.0.1:7878)";
    const std::string remote_help = "Ask this daemon, not the store";

    auto& run = add("run", "Run suites here, and store their results", run_command);
    add_execution(run, options);
    add_store(run, options);
    run.footer(std::string(run_examples) + exit_statuses);

    auto& list = add("list", "List the cases of suites", list_command);
    add_selection(list, options.request);
    add_json(list, options);

    auto& runs = add("runs", "List stored runs, newest first", runs_command);
    add_count(runs, "--limit", options.limit, "At most N runs (default: 20)");
    add_json(runs, options);
    add_store(runs, options);
    add_server(runs, options, remote_help);

    auto& show = add("show", "Show a stored run", show_command);
    show.add_option("RUN", options.run, "Its number (default: the latest)")->type_name("");
    add_globs(show, "--filter", options.request.filters, "Show these cases, with every attempt and log");
    show.add_option("--log", options.log_of, "Print this case's log alone: as raw bytes, unless to a terminal")
        ->type_name("CASE");
    add_reports(show, options);
    add_store(show, options);
    add_server(show, options, remote_help);

    auto& compare = add("compare", "Compare benchmarks, and fail if one got slower", compare_command);
    compare
        .add_option("BASE", options.base,
                    "A benchmark program, a stored run's number, or JSON of nvbench or Google Benchmark")
        ->type_name("")
        ->required();
    compare.add_option("CANDIDATE", options.candidate, "Any of the same")->type_name("")->required();
    add_listing(compare, options.request);
    add_min_effect(compare, options.request);
    add_json(compare, options);
    compare.add_option("--markdown", options.markdown, "Write Markdown to FILE; - is stdout")->type_name("FILE");
    add_store(compare, options);
    compare.footer(
        "Arguments after -- go to both programs. The exit status is 1 for a slowdown or a failed candidate.");

    auto& serve = add("serve", "Run the daemon, which executes submitted runs and serves results", serve_command);
    serve
        .add_option("--listen", options.listen, "A loopback address; port 0 takes a free one (default: 127.0.0.1:7878)")
        ->type_name("HOST:PORT");
    add_store(serve, options);
    serve.footer("Clients need its token: $GPU_TESTD_TOKEN, or else the file gpu-testd/token in the XDG state folder.");

    auto& submit = add("submit", "Have the daemon run suites, and follow the run", submit_command);
    add_execution(submit, options);
    add_server(submit, options, daemon_help);
    submit.add_flag("--detach", options.detach, "Print the run's number, and do not wait")->excludes("--junit");
    submit.footer(std::string("Arguments after -- go to every target.\n\n") + exit_statuses);

    auto& cancel = add("cancel", "Cancel a run that the daemon has queued or is running", cancel_command);
    cancel.add_option("RUN", options.run, "Its number")->type_name("")->required();
    add_server(cancel, options, daemon_help);
}

/// The footer keeps its layout, which the library would flow into a paragraph.
class HelpFormatter final : public CLI::Formatter {
public:
    std::string make_footer(const CLI::App* /*app*/) const override { return ""; }

    std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override {
        const auto help = std::string(trim(CLI::Formatter::make_help(app, std::move(name), mode))) + "\n";
        return app->get_footer().empty() ? help : help + "\n" + app->get_footer() + "\n";
    }
};

} // namespace

std::function<int()> parse_arguments(std::vector<std::string> arguments) {
    Options options;
    const auto separator = std::ranges::find(arguments, "--");
    if (separator != arguments.end()) options.request.args.assign(separator + 1, arguments.end());
    arguments.erase(separator, arguments.end());

    CLI::App app("Runs GPU test suites: the verdicts of a process per case, at the speed of one process.", "gpu-testd");
    app.formatter(std::make_shared<HelpFormatter>());
    app.set_version_flag("--version", "gpu-testd " GPU_TESTD_VERSION);
    app.require_subcommand(0, 1);
    app.footer("'gpu-testd COMMAND --help' tells more.");
    CommandFunction chosen = nullptr;
    add_commands(app, options, chosen);
    try {
        std::ranges::reverse(arguments);
        app.parse(arguments);
    } catch (const CLI::Success& request) {
        return [status = app.exit(request)] { return status; };
    } catch (const CLI::ParseError& error) {
        throw UsageError(std::string(error.what()) + " (see --help)");
    }
    if (chosen == nullptr) throw UsageError("name a command, such as 'run' (see --help)");
    options.request.directory = std::filesystem::current_path();
    return [chosen, options] { return chosen(options); };
}

} // namespace testd
