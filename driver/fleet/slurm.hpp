// Slurm's own commands: sbatch, squeue and scancel, on the jobs of one run.
#pragma once

#include "fleet/spool.hpp"
#include "model/request.hpp"
#include "process/control.hpp"
#include "process/environment.hpp"

#include <map>

namespace testd {

/// Slurm's usual limit on the size of an array.
inline constexpr std::size_t max_slurm_tasks = 1000;

/// Throws UsageError if the request's Slurm settings cannot work.
void check_slurm(const SlurmRequest& slurm, const std::vector<std::string>& environment);

struct TaskState {
    std::string state;  ///< "PENDING"
    std::string reason; ///< "Resources"

    [[nodiscard]] bool has_ended() const;

    /// Slurm has taken the job, but says that it will wait for ever.
    [[nodiscard]] bool cannot_start() const;
};

/// Tasks are numbered through all the arrays of a run, from 0.
struct JobArray {
    std::string job;
    std::size_t first_task;
};

/// The tasks of those arrays among the lines of squeue, each of which is "JOB|INDEX|STATE|REASON".
std::map<std::size_t, TaskState> read_queue(std::string_view listing, const std::vector<JobArray>& arrays);

class Slurm {
public:
    Slurm(const RunRequest& request, const OwnedSpool& spool, const Control& control);

    /// Submits the next `count` tasks as one array. Throws with Slurm's own message.
    void submit(std::size_t count);

    /// Of the tasks that Slurm still remembers. Throws if it does not answer.
    [[nodiscard]] std::map<std::size_t, TaskState> states() const;

    enum class Which : bool { pending, all };
    void cancel(Which which) const;

    /// "1234_5", as Slurm's commands name it.
    [[nodiscard]] std::string job_of(std::size_t task) const;

    /// The end of what the task and Slurm wrote to its output.
    [[nodiscard]] std::string log_of(std::size_t task) const;

private:
    [[nodiscard]] const JobArray& array_of(std::size_t task) const;
    [[nodiscard]] std::vector<std::string> on_own_jobs(std::vector<std::string> command) const;
    [[nodiscard]] std::string call(std::vector<std::string> arguments) const;

    const RunRequest* request_;
    const Spool* spool_;
    const Control* control_;
    std::string name_; ///< Of all these jobs, and no others.
    Environment environment_;
    std::string cluster_; ///< Empty for the local one.
    std::vector<JobArray> arrays_;
    std::size_t submitted_ = 0;
};

} // namespace testd
