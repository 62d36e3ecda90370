// The options for Slurm, and gpu-testd slurm-task, which is what each task of a job array runs.

#include "cli/slurm.hpp"

#include "fleet/task.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"

namespace testd {
namespace {

struct TaskOptions {
    std::string spool;
    std::string first_task; ///< The run's number for index 0 of this array.
};

int be_task(const TaskOptions& own) {
    const auto first = parse_number<std::size_t>(own.first_task);
    const auto index = parse_number<std::size_t>(environment_variable("SLURM_ARRAY_TASK_ID"));
    if (!first || !index) throw UsageError("only Slurm starts this command: use 'run --slurm'");
    return run_task(Spool(own.spool), *first + *index, catch_signals(OnSuspend::tell_control));
}

} // namespace

OptionList slurm_options(SlurmRequest& slurm) {
    return under(
        "SLURM",
        {
            flag("--slurm", "Run the suites as a Slurm job array, with one GPU a task", slurm.enabled),
            count_option("--slurm-tasks", "At most N tasks at once (default: by the work, and at most 8)", slurm.tasks),
            text_option("--partition", "NAME", "Slurm's partition", slurm.partition),
            text_option("--account", "NAME", "Slurm's account", slurm.account),
            text_option("--time-limit", "TIME", "For each Slurm task, as sbatch's --time spells it", slurm.time_limit),
            list_option("--slurm-option", "OPTION", "For sbatch, as in --slurm-option=--qos=high", slurm.options),
        });
}

Subcommand slurm_task_command(Options& /*options*/) {
    auto own = std::make_shared<TaskOptions>();
    return {.name = "slurm-task",
            .options = {{required(text_option("SPOOL", "", "The run's folder", own->spool)),
                         required(text_option("FIRST", "", "The number of the array's first task", own->first_task))}},
            .run = [own] { return be_task(*own); }};
}

} // namespace testd
