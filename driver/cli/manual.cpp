// gpu-testd manual: the man page, made from the commands' own declarations.

#include "cli/command.hpp"
#include "model/text.hpp"
#include "report/terminal.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

/// Text that roff prints as it is, wherever in a line it stands.
std::string roff(std::string_view text) {
    std::string escaped = "\\&";
    for (const char letter : text) {
        switch (letter) {
        case '\\': escaped += "\\e"; break;
        case '-': escaped += "\\-"; break;
        case '\'': escaped += "\\(aq"; break;
        case '`': escaped += "\\(ga"; break;
        case '\n': escaped += "\n\\&"; break;
        default: escaped += letter;
        }
    }
    return escaped;
}

std::string describe(const Option& option) {
    const auto choices = option.choices.empty() ? "" : fmt::format(". One of: {}", fmt::join(option.choices, ", "));
    const bool repeats = option.times == Times::repeated && !option.is_positional();
    return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.{}\n",
                       roff(fmt::to_string(fmt::join(split(option.names, ','), ", "))), roff(option.value),
                       roff(option.help + choices), repeats ? " May be repeated." : "");
}

std::string describe(const Subcommand& command) {
    std::string usage = "gpu-testd " + command.name + " [OPTIONS]";
    std::string options;
    for (const auto& list : command.options) {
        for (const auto& option : list) {
            options += describe(option);
            if (!option.is_positional()) continue;
            const auto name = option.names + (option.times == Times::repeated ? "..." : "");
            usage += option.times == Times::optional ? " [" + name + "]" : " " + name;
        }
    }
    const auto footer = command.footer.empty() ? "" : ".PP\n.nf\n" + roff(command.footer) + "\n.fi\n";
    return fmt::format(".SS {}\n{}.\n{}{}", roff(usage), roff(command.help), options, footer);
}

constexpr const char* man_page = R"(.TH GPU-TESTD 1 "" "gpu-testd {}"
.nh
.ad l
.SH NAME
gpu\-testd \- run GPU test suites, and keep their results
.SH SYNOPSIS
\fBgpu\-testd\fR \fICOMMAND\fR [\fIOPTIONS\fR] [\fIARGUMENTS\fR]
.SH DESCRIPTION
gpu\-testd gives the verdicts of a process per case at the speed of one process.
A kernel that faults fails its own case and no other.
Results go into SQLite, and a daemon serves them.
.SH COMMANDS
{}.SH SEE ALSO
The whole manual is in \fIshare/doc/gpu\-testd\fR, under the prefix of the installation.
)";

int print_manual(Options& options) {
    std::string commands;
    for (const auto& command : all_commands(options)) {
        if (!command.help.empty()) commands += describe(command);
    }
    print(stdout, fmt::format(man_page, GPU_TESTD_VERSION, commands));
    return 0;
}

} // namespace

Subcommand manual_command(Options& options) {
    return {.name = "manual", .run = [&options] { return print_manual(options); }};
}

} // namespace testd
