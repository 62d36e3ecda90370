// Parses the command line. This is the one source that holds the parsing library.

#include "cli/command.hpp"
#include "cli/settings.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <CLI/CLI.hpp>

#include <filesystem>

namespace testd {
namespace {

/// The library takes a word in brackets for a list, and Catch2's names and tags often have brackets. So such a word
/// gets an end that no argument can have.
constexpr char guard = '\0';

void add_option(CLI::App& app, const Option& option, std::set<const Option*>& given) {
    if (option.value.empty() && !option.is_positional()) {
        auto* added = app.add_flag_callback(
            option.names,
            [&] {
                given.insert(&option);
                option.take("");
            },
            option.help);
        if (!option.heading.empty()) added->group(option.heading);
        return;
    }
    const auto take_all = [&](const CLI::results_t& values) {
        given.insert(&option);
        for (const auto& value : values) option.take(value.substr(0, value.find(guard)));
        return true;
    };
    const bool repeated = option.times == Times::repeated;
    auto* added = app.add_option(option.names, CLI::callback_t(take_all),
                                 option.help + (repeated && !option.is_positional() ? "; may be repeated" : ""));
    added->type_name(option.value)->required(option.times == Times::required);
    if (!option.heading.empty() && !option.is_positional()) added->group(option.heading);
    if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
    if (repeated) added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (repeated && option.is_positional()) added->expected(1, -1)->allow_extra_args();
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

int run_arguments(std::vector<std::string> arguments) {
    Options options;
    const auto separator = std::ranges::find(arguments, "--");
    if (separator != arguments.end()) options.request.selection.args.assign(separator + 1, arguments.end());
    arguments.erase(separator, arguments.end());
    // CTest's spelling, which the library would read as -L E.
    std::ranges::replace(arguments, std::string("-LE"), std::string("--label-exclude"));
    for (auto& argument : arguments) {
        if (argument.ends_with(']')) argument += guard;
    }

    CLI::App app("Runs GPU test suites: green as under their own tool, red with the case at fault, and sooner.",
                 "gpu-testd");
    app.formatter(std::make_shared<HelpFormatter>());
    app.set_version_flag("--version", "gpu-testd " GPU_TESTD_VERSION);
    app.require_subcommand(0, 1);
    app.footer("'gpu-testd COMMAND --help' tells more.");
    const auto commands = all_commands(options);
    const Subcommand* chosen = nullptr;
    std::set<const Option*> given;
    for (const auto& command : commands) {
        auto* added = app.add_subcommand(command.name, command.help)->footer(command.footer);
        added->callback([&] { chosen = &command; });
        if (command.help.empty()) added->group("");
        // Declaring options takes time, and those of the other commands are not needed.
        if (arguments.empty() || arguments.front() != command.name) continue;
        for (const auto& list : command.options) {
            for (const auto& option : list) add_option(*added, option, given);
        }
    }
    try {
        std::ranges::reverse(arguments);
        app.parse(arguments);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        throw UsageError(std::string(error.what()) + " (see --help)");
    }
    if (chosen == nullptr) throw UsageError("name a command, such as 'run' (see --help)");
    options.request.selection.directory = std::filesystem::current_path();
    if (chosen->takes_settings) apply_settings(*chosen, commands, std::move(given), options);
    return chosen->run();
}

} // namespace testd
