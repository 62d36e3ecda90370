// The list of commands, in the order of the help.

#include "cli/command.hpp"

namespace testd {

std::vector<Subcommand> all_commands(Options& options) {
    return {
        run_command(options),         list_command(options),   debug_command(options),      compare_command(options),
        runs_command(options),        show_command(options),   history_command(options),    health_command(options),
        changes_command(options),     trend_command(options),  import_command(options),     export_command(options),
        prune_command(options),       backup_command(options), serve_command(options),      submit_command(options),
        cancel_command(options),      resend_command(options), token_command(options),      doctor_command(options),
        completions_command(options), manual_command(options), slurm_task_command(options), pod_command(options),
        openapi_command(options),
    };
}

} // namespace testd
