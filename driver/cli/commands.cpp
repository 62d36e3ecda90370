// The list of commands, in the order of the help. Each is defined in the file of its name.

#include "cli/command.hpp"

namespace testd {

Subcommand run_command(Options& options);
Subcommand list_command(Options& options);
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

std::vector<Subcommand> all_commands(Options& options) {
    return {
        run_command(options),    list_command(options),       compare_command(options), runs_command(options),
        show_command(options),   history_command(options),    health_command(options),  changes_command(options),
        trend_command(options),  import_command(options),     export_command(options),  prune_command(options),
        backup_command(options), serve_command(options),      submit_command(options),  cancel_command(options),
        resend_command(options), token_command(options),      doctor_command(options),  completions_command(options),
        manual_command(options), slurm_task_command(options),
    };
}

} // namespace testd
