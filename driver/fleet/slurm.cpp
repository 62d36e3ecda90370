#include "fleet/slurm.hpp"

#include "fleet/messages.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/child.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr const char* script_name = "task.sh";

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::contains(words, word);
}

/// "--gres" of "--gres=gpu:2", and "-G" of "-G2".
std::string_view name_in(std::string_view option) {
    return option.substr(0, option.starts_with("--") ? option.find('=') : 2);
}

bool asks_for_gpus(std::string_view option) {
    return is_one_of(name_in(option), {"--gres", "-G"}) || option.starts_with("--gpus");
}

Environment slurm_environment(const RunRequest& request) {
    auto environment = current_environment();
    // The controller keeps a job's environment, the node chooses the devices, and the rest would hide our jobs from us.
    std::erase_if(environment, [](const auto& variable) {
        const auto& name = variable.first;
        return is_one_of(name, {"GPU_TESTD_TOKEN", "CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SBATCH_WAIT"}) ||
               name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    });
    for (std::size_t index = 0; index < request.selection.environment.size(); ++index) {
        environment[setting_variable(index)] = request.selection.environment[index];
    }
    return environment;
}

/// The path of this program, even if an upgrade has replaced its file since it started.
std::string own_program() {
    const auto path = std::filesystem::read_symlink("/proc/self/exe").string();
    return path.substr(0, path.rfind(" (deleted)"));
}

} // namespace

void check_slurm(const SlurmRequest& slurm, const std::vector<std::string>& environment) {
    if (!slurm.enabled) {
        if (slurm.tasks == 0 && slurm.options.empty() && (slurm.partition + slurm.account + slurm.time_limit).empty())
            return;
        throw UsageError("the options for Slurm need --slurm");
    }
    if (slurm.tasks > max_slurm_tasks) throw UsageError(fmt::format("--slurm-tasks is at most {}", max_slurm_tasks));
    for (const auto& option : slurm.options) {
        if (!option.starts_with('-') || option == "-" || option == "--") {
            throw UsageError(fmt::format("--slurm-option takes one word, such as --qos=high, not {}", option));
        }
        if (is_one_of(name_in(option), {"--array", "-a", "--job-name", "-J", "--output", "-o", "--error", "-e",
                                        "--chdir", "-D", "--requeue", "--wait", "-W", "--wrap", "--test-only"})) {
            throw UsageError(
                fmt::format("--slurm-option cannot be {}: gpu-testd decides that itself", name_in(option)));
        }
    }
    for (const auto& setting : environment) {
        if (setting.starts_with("CUDA_VISIBLE_DEVICES=")) {
            throw UsageError("CUDA_VISIBLE_DEVICES cannot be set with --slurm, since Slurm chooses the devices");
        }
    }
}

bool TaskState::has_ended() const {
    // A job on a dead node stays COMPLETING until the node is back.
    return is_one_of(state, {"BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "DEADLINE", "FAILED", "NODE_FAIL",
                             "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
}

bool TaskState::cannot_start() const {
    // Waiting never helps against a limit on a single job. It does against one on a user or a group, as their jobs end.
    const bool is_own_limit = reason.starts_with("QOSMin") ||
                              (reason.contains("Max") && (reason.contains("PerJob") || reason.contains("PerNode")));
    return state == "PENDING" &&
           (is_own_limit || is_one_of(reason, {"AccountNotAllowed", "BadConstraints", "DependencyNeverSatisfied",
                                               "InvalidAccount", "InvalidQOS", "MaxMemPerLimit", "PartitionConfig",
                                               "PartitionNodeLimit", "PartitionTimeLimit", "QOSNotAllowed"}));
}

std::map<std::size_t, TaskState> read_queue(std::string_view listing, const std::vector<JobArray>& arrays) {
    std::map<std::size_t, TaskState> states;
    for (const auto line : split(listing, '\n')) {
        const auto words = split(line, '|');
        if (words.size() < 4) continue;
        const auto array = std::ranges::find(arrays, words[0], &JobArray::job);
        const auto index = parse_number<std::size_t>(words[1]);
        if (array != arrays.end() && index)
            states[array->first_task + *index] = {std::string(words[2]), std::string(words[3])};
    }
    return states;
}

Slurm::Slurm(const RunRequest& request, const OwnedSpool& spool, const Control& control)
    : request_(&request), spool_(&spool), control_(&control), name_(spool.folder().filename().string().substr(1)),
      environment_(slurm_environment(request)) {
    // With exec, Slurm's signals reach the task itself.
    spool.write(script_name, "#!/bin/sh\nexec \"$@\"\n");
}

void Slurm::submit(std::size_t count) {
    const auto& wanted = request_->placement.slurm;
    const auto& folder = spool_->folder();
    std::vector<std::string> command{"sbatch"};
    if (std::ranges::none_of(wanted.options, asks_for_gpus)) command.emplace_back("--gres=gpu:1");
    if (!wanted.partition.empty()) command.push_back("--partition=" + wanted.partition);
    if (!wanted.account.empty()) command.push_back("--account=" + wanted.account);
    if (!wanted.time_limit.empty()) command.push_back("--time=" + wanted.time_limit);
    command.insert(command.end(), wanted.options.begin(), wanted.options.end());
    // In the name of an output file, a percent sign starts a field.
    const auto log = fmt::format("{}/{}-%a.log", prefix_each(folder.string(), "%", "%"), submitted_);
    // Slurm would start a requeued task from the beginning. Only its unfinished cases are to run again.
    command.insert(command.end(), {"--parsable", "--no-requeue", "--job-name=" + name_,
                                   fmt::format("--array=0-{}", count - 1), "--chdir=" + request_->selection.directory,
                                   "--output=" + log, "--error=" + log, (folder / script_name).string(), own_program(),
                                   "slurm-task", folder.string(), std::to_string(submitted_)});
    const auto answer = call(std::move(command));
    const auto job_and_cluster = split(last_line(answer), ';');
    if (job_and_cluster.empty() || !parse_number<std::uint64_t>(job_and_cluster.front())) {
        throw std::runtime_error("sbatch named no job: " + answer);
    }
    if (job_and_cluster.size() > 1) cluster_ = job_and_cluster[1];
    arrays_.push_back({std::string(job_and_cluster.front()), submitted_});
    submitted_ += count;
}

std::map<std::size_t, TaskState> Slurm::states() const {
    return read_queue(
        call(on_own_jobs({"squeue", "--noheader", "--all", "--array", "--states=all", "--format=%F|%K|%T|%r"})),
        arrays_);
}

void Slurm::cancel(Which which) const {
    auto command = on_own_jobs({"scancel", "--quiet"});
    if (which == Which::pending) command.emplace_back("--state=PENDING");
    std::ignore = call(std::move(command));
}

std::string Slurm::job_of(std::size_t task) const {
    const auto& array = array_of(task);
    return fmt::format("{}_{}", array.job, task - array.first_task);
}

std::string Slurm::log_of(std::size_t task) const {
    const auto first = array_of(task).first_task;
    const auto log = read_file(spool_->folder() / fmt::format("{}-{}.log", first, task - first));
    return std::string(last_lines(log, 3).substr(0, Failures::max_text));
}

const JobArray& Slurm::array_of(std::size_t task) const {
    return *std::prev(std::ranges::upper_bound(arrays_, task, {}, &JobArray::first_task));
}

/// Going by name also finds a job that was accepted after sbatch had given up waiting.
std::vector<std::string> Slurm::on_own_jobs(std::vector<std::string> command) const {
    command.insert(command.end(), {"--name=" + name_, fmt::format("--user={}", getuid())});
    if (!cluster_.empty()) command.push_back("--clusters=" + cluster_);
    return command;
}

std::string Slurm::call(std::vector<std::string> arguments) const {
    const auto program = arguments.front();
    const auto answer = capture({std::move(arguments), environment_, request_->selection.directory}, 60s, {}, control_);
    if (!answer) throw std::runtime_error(program + " got no answer from Slurm in time");
    if (answer->exit.clean()) return answer->out;

    const auto complaint = std::string(trim(answer->err));
    if (complaint.empty()) throw std::runtime_error(fmt::format("Slurm's {} {}", program, answer->exit.describe()));
    const bool unreachable =
        std::ranges::any_of(std::array{"Unable to contact", "timed out", "fatal:", "munge", "Munge"},
                            [&](const char* sign) { return complaint.contains(sign); });
    if (unreachable) throw std::runtime_error(complaint);
    throw UsageError(complaint);
}

} // namespace testd
