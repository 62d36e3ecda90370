// A command and its options as plain data, from which the parser and the help are made.
#pragma once

#include "model/run.hpp"
#include "report/terminal.hpp"

#include <functional>

namespace testd {

/// What the options that several commands share have said.
struct Options {
    RunRequest request;
    std::string preset;
    std::optional<RunId> from_run;
    Verbosity verbosity = Verbosity::usual;
    std::string store;  ///< Empty for the default.
    std::string server; ///< Empty for the default.
    std::string json;
    std::string junit;
    std::string markdown;
    std::string html;
};

enum class Times : std::uint8_t { optional, required, repeated };

struct Option {
    std::string names; ///< "-j,--jobs", or "TARGET" for a positional argument.
    std::string value; ///< "FILE". Empty for a flag or a positional argument.
    std::string help;
    std::function<void(const std::string&)> take; ///< Throws UsageError.
    Times times = Times::optional;
    std::vector<std::string> choices;
    std::string heading; ///< In the help. Empty for the general one.

    [[nodiscard]] bool is_positional() const { return !names.starts_with('-'); }
};

using OptionList = std::vector<Option>;

struct Subcommand {
    std::string name;
    std::string help; ///< Empty for a command that only gpu-testd itself calls.
    std::vector<OptionList> options;
    std::string footer;
    std::function<int()> run;    ///< Returns the exit status.
    bool takes_settings = false; ///< Those of gpu-testd.toml.
};

// Each is defined in the file of its name.
Subcommand run_command(Options& options);
Subcommand list_command(Options& options);
Subcommand debug_command(Options& options);
Subcommand compare_command(Options& options);
Subcommand runs_command(Options& options);
Subcommand show_command(Options& options);
Subcommand history_command(Options& options);
Subcommand health_command(Options& options);
Subcommand changes_command(Options& options);
Subcommand trend_command(Options& options);
Subcommand import_command(Options& options);
Subcommand export_command(Options& options);
Subcommand prune_command(Options& options);
Subcommand backup_command(Options& options);
Subcommand serve_command(Options& options);
Subcommand submit_command(Options& options);
Subcommand cancel_command(Options& options);
Subcommand resend_command(Options& options);
Subcommand token_command(Options& options);
Subcommand doctor_command(Options& options);
Subcommand completions_command(Options& options);
Subcommand manual_command(Options& options);
Subcommand slurm_task_command(Options& options);
Subcommand openapi_command(Options& options);
Subcommand pod_command(Options& options);

/// The options of each command write to `options`, which outlives them.
std::vector<Subcommand> all_commands(Options& options);

/// Runs the command that the arguments ask for. Throws UsageError.
int run_arguments(std::vector<std::string> arguments);

} // namespace testd
