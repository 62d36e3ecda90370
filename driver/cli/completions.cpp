// gpu-testd completions: a script for a shell, made from the commands' own declarations.

#include "cli/command.hpp"
#include "model/text.hpp"
#include "report/terminal.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

using Commands = std::vector<Subcommand>;

OptionList options_of(const Subcommand& command) {
    OptionList all;
    for (const auto& list : command.options) all.insert(all.end(), list.begin(), list.end());
    all.push_back({.names = "-h,--help", .help = "Show the help"});
    return all;
}

bool takes_path(const Option& option) {
    const auto& word = option.is_positional() ? option.names : option.value;
    constexpr std::array paths{"FILE", "DIR", "FOLDER", "PATH", "TARGET", "BASE", "CANDIDATE"};
    return std::ranges::contains(paths, word);
}

std::string choices_of(const Option& option) { return fmt::to_string(fmt::join(option.choices, " ")); }

std::string with_backslashes(std::string_view text, std::string_view special) {
    std::string escaped;
    for (const char letter : text) {
        if (special.contains(letter)) escaped += '\\';
        escaped += letter;
    }
    return escaped;
}

// With no words to offer, bash completes file names.
constexpr const char* bash_frame = R"(_gpu_testd() {{
    local current=$2 previous=$3 options words=
    if ((COMP_CWORD == 1)); then
        words='{}--help --version'
    else
        case ${{COMP_WORDS[1]}} in
{}        esac
        [[ $current == -* ]] && words=$options
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _gpu_testd gpu-testd
)";

std::string for_bash(const Commands& commands) {
    std::string names;
    std::string cases;
    for (const auto& command : commands) {
        names += command.name + " ";
        cases += fmt::format("        {})\n", command.name);
        std::vector<std::string> options;
        for (const auto& option : options_of(command)) {
            const auto spellings = split(option.names, ',');
            if (!option.is_positional()) options.insert(options.end(), spellings.begin(), spellings.end());
            if (option.choices.empty()) continue;
            cases += fmt::format("            case $previous in {}) words='{}' ;; esac\n",
                                 option.is_positional() ? command.name : fmt::to_string(fmt::join(spellings, "|")),
                                 choices_of(option));
        }
        cases += fmt::format("            options='{}' ;;\n", fmt::join(options, " "));
    }
    return fmt::format(bash_frame, names, cases);
}

constexpr const char* zsh_frame = R"(#compdef gpu-testd
if ((CURRENT == 2)); then
    local -a names=(
{}    )
    _describe command names
    return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)";

std::string zsh_specs(const Option& option) {
    std::string action = takes_path(option) ? "_files" : " ";
    if (!option.choices.empty()) action = "(" + choices_of(option) + ")";
    const auto* repeats = option.times == Times::repeated ? "*" : "";
    const auto line = [](const std::string& spec) { return " \\\n        " + shell_quote(spec); };
    if (option.is_positional()) return line(fmt::format("{}:{}:{}", repeats, option.names, action));
    const auto value = option.value.empty() ? "" : fmt::format(":{}:{}", with_backslashes(option.value, ":"), action);
    std::string specs;
    for (const auto name : split(option.names, ',')) {
        specs += line(fmt::format("{}{}[{}]{}", repeats, name, with_backslashes(option.help, "\\[]"), value));
    }
    return specs;
}

std::string for_zsh(const Commands& commands) {
    std::string names;
    std::string cases;
    for (const auto& command : commands) {
        names += fmt::format("        {}\n", shell_quote(command.name + ":" + command.help));
        cases += command.name + ")\n    _arguments -S";
        for (const auto& option : options_of(command)) cases += zsh_specs(option);
        cases += " ;;\n";
    }
    return fmt::format(zsh_frame, names, cases);
}

std::string fish_line(const Subcommand& command, const Option& option) {
    auto line = fmt::format("complete -c gpu-testd -n '__fish_seen_subcommand_from {}'", command.name);
    if (!option.is_positional()) {
        for (const auto name : split(option.names, ',')) {
            line +=
                name.starts_with("--") ? fmt::format(" -l {}", name.substr(2)) : fmt::format(" -s {}", name.substr(1));
        }
        if (!option.value.empty()) line += takes_path(option) ? " -r" : " -x";
    }
    if (takes_path(option)) line += " -F";
    if (!option.choices.empty()) line += fmt::format(" -a '{}'", choices_of(option));
    return fmt::format("{} -d '{}'\n", line, with_backslashes(option.help, "\\'"));
}

std::string for_fish(const Commands& commands) {
    std::string script = "complete -c gpu-testd -f\n";
    for (const auto& command : commands) {
        script += fmt::format("complete -c gpu-testd -n __fish_use_subcommand -a {} -d '{}'\n", command.name,
                              with_backslashes(command.help, "\\'"));
        for (const auto& option : options_of(command)) script += fish_line(command, option);
    }
    return script;
}

int print_completions(Options& options, const std::string& shell) {
    auto commands = all_commands(options);
    std::erase_if(commands, [](const Subcommand& command) { return command.help.empty(); });
    if (shell == "bash") print(stdout, for_bash(commands));
    if (shell == "fish") print(stdout, for_fish(commands));
    if (shell == "zsh") print(stdout, for_zsh(commands));
    return 0;
}

} // namespace

Subcommand completions_command(Options& options) {
    auto shell = std::make_shared<std::string>();
    return {.name = "completions",
            .help = "Print the completion script for a shell",
            .options = {{{.names = "SHELL",
                          .help = "The shell",
                          .take = [shell](const std::string& name) { *shell = name; },
                          .times = Times::required,
                          .choices = {"bash", "fish", "zsh"}}}},
            .run = [&options, shell] { return print_completions(options, *shell); }};
}

} // namespace testd
