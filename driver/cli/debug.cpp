// gpu-testd debug

#include "cli/common.hpp"
#include "execution/execute.hpp"
#include "frameworks/direct.hpp"
#include "host/listing.hpp"
#include "model/error.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"
#include "process/child.hpp"
#include "projects/targets.hpp"
#include "report/terminal.hpp"

#include <fmt/ranges.h>

#include <csignal>

namespace testd {
namespace {

constexpr const char* debug_examples = R"(With no TARGET it uses those of gpu-testd.toml, or else of the latest run.

Examples:
  gpu-testd debug Radix.Empty build/
  gpu-testd debug --with cuda-gdb '*test_rope[float16]' tests/
  gpu-testd debug --with 'valgrind -q' --print Radix.Empty)";

struct DebugOptions {
    std::string name;
    std::string debugger;
    bool prints = false;
};

struct Found {
    Suite suite;
    std::string name; ///< As its framework spells it.
};

/// A case of exactly that name outranks those that it matches as a glob.
Found find_case(const RunRequest& request, const std::string& wanted) {
    Control control;
    std::vector<std::pair<const Suite*, std::string>> found;
    const auto programs = list_programs(resolve_targets(request.selection), request, control);
    for (const auto& program : programs) {
        for (const auto& each : program.listed.cases) {
            if (!each.left_out && matches_any({wanted}, each.name))
                found.emplace_back(&program.listed.suite, each.name);
        }
        if (program.listed.problem) print(stderr, render_problem(*program.listed.problem, colour_for(stderr)));
    }
    if (std::ranges::contains(found | std::views::values, wanted))
        std::erase_if(found, [&](const auto& each) { return each.second != wanted; });
    if (found.empty()) throw UsageError("no case's name fits " + wanted);
    if (found.size() > 1) {
        const auto named = found | std::views::take(5) | std::views::transform([](const auto& each) {
                               return fmt::format("{} of {}", each.second, each.first->name);
                           });
        throw UsageError(fmt::format("{} cases fit {}, such as {}: name one, or its target", found.size(), wanted,
                                     fmt::join(named, ", ")));
    }
    Found one{*found.front().first, found.front().second};
    if (const auto entry = std::ranges::find(one.suite.entries, one.name, &Entry::name);
        entry != one.suite.entries.end())
        one.name = entry->case_name;
    return one;
}

std::vector<std::string> under_debugger(const Found& found, const Environment& environment, std::string debugger) {
    auto argv = direct_command(found.suite, found.name, environment);
    const bool is_pytest = found.suite.framework == "pytest";
    if (debugger.empty()) debugger = is_pytest ? "pdb" : "gdb";
    if (debugger == "pdb" && !is_pytest) throw UsageError("pdb is for the cases of pytest");
    if (debugger == "pdb") argv.emplace_back("--pdb");
    auto words = shell_words(debugger == "pdb" || debugger == "none" ? "" : debugger);
    if (debugger == "gdb" || debugger == "cuda-gdb") words.emplace_back("--args");
    argv.insert_range(argv.begin(), words);
    argv.insert_range(argv.begin(), found.suite.launcher);
    return argv;
}

/// Of the variables it names those that differ from the caller's.
std::string as_shell_line(const Command& command, const Secrets& secrets) {
    std::vector<std::string> words;
    const auto own = current_environment();
    for (const auto& name : own | std::views::keys) {
        if (!command.environment.contains(name)) words.insert(words.end(), {"-u", name});
    }
    for (const auto& [name, value] : command.environment) {
        if (!own.contains(name) || own.at(name) != value) words.push_back(fmt::format("{}={}", name, value));
    }
    if (!words.empty()) words.insert(words.begin(), "env");
    words.append_range(command.argv);
    for (auto& word : words) secrets.hide_in(word);
    return fmt::format("cd {} && {}\n", shell_quote(command.directory),
                       fmt::join(words | std::views::transform(shell_quote), " "));
}

int debug(const Options& options, const DebugOptions& own) {
    auto request = options.request;
    if (request.selection.targets.empty()) {
        auto store = open_existing(options);
        take_latest_targets(store, request);
    }
    check_request(request);
    const auto found = find_case(request, own.name);
    Command command{.environment = child_environment(found.suite, request.selection),
                    .directory = found.suite.directory};
    command.argv = under_debugger(found, command.environment, own.debugger);
    if (own.prints) {
        print(stdout, as_shell_line(command, Secrets(request)));
        return exit_status::passed;
    }
    const auto argv = pointers_to(command.argv);
    clearenv();
    for (const auto& [name, value] : command.environment) setenv(name.c_str(), value.c_str(), 1);
    std::signal(SIGPIPE, SIG_DFL);
    if (chdir(command.directory.c_str()) == 0) execvp(argv.front(), argv.data());
    throw_errno("start " + command.argv.front());
}

} // namespace

Subcommand debug_command(Options& options) {
    auto own = std::make_shared<DebugOptions>();
    return {.name = "debug",
            .help = "Run one case on the terminal, under a debugger",
            .options = {{required(text_option("CASE", "", "Its name, or a glob that fits only it", own->name)),
                         text_option("--with", "COMMAND",
                                     "gdb, cuda-gdb, pdb, none, or a command to put before it (default: pdb or gdb)",
                                     own->debugger),
                         flag("--print", "Print the command, and do not run it", own->prints), store_option(options)},
                        selection_options(options)},
            .footer = debug_examples,
            .run = [&options, own] { return debug(options, *own); },
            .takes_settings = true};
}

} // namespace testd
