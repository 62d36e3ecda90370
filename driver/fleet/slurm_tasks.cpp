#include "fleet/slurm_tasks.hpp"

#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration silence = 3s;
constexpr Duration shortest_question_interval = 3s;
constexpr Duration longest_question_interval = 30s;
constexpr std::size_t max_unanswered = 30;

Duration task_patience() {
    const auto text = environment_variable("GPU_TESTD_SPOOL_PATIENCE");
    const auto seconds = parse_number<std::uint16_t>(text.empty() ? "300" : text);
    if (seconds.value_or(0) < 2) throw UsageError("GPU_TESTD_SPOOL_PATIENCE takes 2 to 65535 seconds, not " + text);
    return std::chrono::seconds(*seconds);
}

} // namespace

SlurmTasks::SlurmTasks(const RunRequest& request, const Control& control, Listener listener)
    : job_{request, request.selection.environment.size(), task_patience()}, listener_(std::move(listener)),
      spool_(std::filesystem::path(request.selection.directory) / environment_variable("GPU_TESTD_SPOOL")),
      slurm_(request, spool_, control) {
    spool_.write(spool_.pulse(), "start");
}

SlurmTasks::~SlurmTasks() {
    try {
        if (count(Phase::busy) > 0 || may_have_strays_) {
            slurm_.cancel(Slurm::Which::all);
        } else if (count(Phase::queued) > 0) {
            slurm_.cancel(Slurm::Which::pending);
        }
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): every task also ends once the spool is gone
    }
}

void SlurmTasks::keep(std::size_t wanted) {
    most_wanted_ = std::max(most_wanted_, wanted);
    if (alive() >= wanted || (alive() > 0 && Clock::now() < next_submission_)) return;
    if (false_starts_ > max_resubmissions * most_wanted_) {
        if (alive() > 0) return;
        const auto message =
            fmt::format("{} could not start. The last: {}", count_of(false_starts_, "Slurm task"), last_loss_);
        if (last_loss_was_wrong_call_) throw UsageError(message);
        throw std::runtime_error(message);
    }
    const auto length = std::min(wanted - alive(), longest_array_);
    try {
        submit(length);
        next_submission_ = Clock::now() + 1s;
    } catch (const std::exception& error) {
        // The cluster's limit on an array, or on queued jobs, may let fewer in.
        const std::string_view refusal = error.what();
        if (length > 1 && (refusal.contains("job array") || refusal.contains("MaxSubmit"))) {
            longest_array_ = length / 2;
            return;
        }
        if (alive() == 0) throw;
        // Slurm refuses more, perhaps for a limit on queued jobs. The tasks that exist go on with the work.
        next_submission_ = Clock::now() + longest_question_interval;
    }
}

void SlurmTasks::submit(std::size_t count) {
    std::vector<Task> added;
    for (auto id = tasks_.size(); id < tasks_.size() + count; ++id) {
        auto& task = added.emplace_back(Task{.orders = spool_.orders(id), .reports = spool_.reports(id)});
        task.reports.create();
        task.orders.create();
        task.orders.add(pack(Order(job_)));
        task.orders.flush();
    }
    try {
        slurm_.submit(count);
    } catch (const std::exception& error) {
        may_have_strays_ = may_have_strays_ || exit_status_of(error) != exit_status::wrong_call;
        throw;
    }
    std::ranges::move(added, std::back_inserter(tasks_));
    last_question_ = Clock::now();
    ask_soon();
}

void SlurmTasks::listen() {
    if (Clock::now() >= next_pulse_) {
        next_pulse_ = Clock::now() + 500ms;
        spool_.write(spool_.pulse(), std::to_string(next_pulse_.time_since_epoch().count()));
    }
    bool any_silent = false;
    for (TaskId id = 0; id < tasks_.size(); ++id) {
        auto& task = tasks_[id];
        if (task.phase == Phase::ended) continue;
        if (!task.reports.receive([&](std::string_view bytes) { take(id, unpack<Report>(bytes)); })) {
            throw std::runtime_error(spool_.folder().string() + " was removed while the run was using it");
        }
        if (task.phase == Phase::ended) continue;
        if (Clock::now() - task.heard > silence && !std::exchange(task.silent, true)) ask_soon();
        any_silent = any_silent || task.silent;
    }
    if (any_silent && Clock::now() >= last_question_ + question_interval_) ask_slurm();
}

void SlurmTasks::take(TaskId id, Report report) {
    auto& task = tasks_[id];
    if (task.phase == Phase::ended) return;
    task.heard = Clock::now();
    task.silent = false;
    if (const auto* departure = std::get_if<Departure>(&report)) {
        lose(id, departure->error.empty() ? "was stopped" : "failed");
        last_loss_was_wrong_call_ = departure->wrong_call;
        if (!departure->error.empty())
            last_loss_ = fmt::format("job {} failed: {}", slurm_.job_of(id), departure->error);
        listener_.on_loss(id, last_loss_);
        return;
    }
    if (const auto* arrival = std::get_if<Arrival>(&report)) task.node = arrival->machine.host;
    if (std::holds_alternative<Arrival>(report) || std::holds_alternative<Listed>(report) ||
        std::holds_alternative<PartDone>(report)) {
        task.phase = Phase::idle;
    }
    listener_.on_report(id, std::move(report));
}

void SlurmTasks::ask_soon() { question_interval_ = shortest_question_interval; }

void SlurmTasks::ask_slurm() {
    question_interval_ = std::min(question_interval_ * 3 / 2, longest_question_interval);
    std::optional<std::map<TaskId, TaskState>> states;
    try {
        states = slurm_.states();
        unanswered_ = 0;
    } catch (const std::exception&) {
        // Jobs outlive a restart of the controller.
        if (++unanswered_ == max_unanswered) throw;
    }
    last_question_ = Clock::now();
    for (TaskId id = 0; states && id < tasks_.size(); ++id) {
        if (tasks_[id].phase == Phase::ended || !tasks_[id].silent) continue;
        const auto found = states->find(id);
        if (found == states->end() || found->second.has_ended()) {
            lose(id, found == states->end() ? "has left Slurm's queue" : "ended as " + found->second.state);
            listener_.on_loss(id, last_loss_);
        } else if (found->second.cannot_start()) {
            throw UsageError(fmt::format("Slurm will never start job {}: {}", slurm_.job_of(id), found->second.reason));
        } else if (found->second.state == "PENDING") {
            reason_to_wait_ = found->second.reason;
        }
    }
}

void SlurmTasks::lose(TaskId id, const std::string& how) {
    auto& task = tasks_[id];
    if (!task.was_ordered) ++false_starts_;
    // A task that was only cut off from the controller may still be at work.
    may_have_strays_ = true;
    auto log = slurm_.log_of(id);
    if (log.empty() && task.phase == Phase::queued) {
        log = fmt::format("it wrote nothing: do the nodes share {}?", spool_.folder().parent_path().string());
    }
    last_loss_ = fmt::format("job {}{} {}{}", slurm_.job_of(id), task.node.empty() ? "" : " on " + task.node, how,
                             log.empty() ? "" : " (" + log + ")");
    last_loss_was_wrong_call_ = false;
    send(id, Dismissal{});
}

Duration SlurmTasks::pause() const { return std::max<Duration>(50ms, static_cast<Duration::rep>(alive()) * 4ms); }

std::vector<TaskId> SlurmTasks::idle() const {
    std::vector<TaskId> ids;
    for (TaskId id = 0; id < tasks_.size(); ++id) {
        if (tasks_[id].phase == Phase::idle) ids.push_back(id);
    }
    return ids;
}

void SlurmTasks::send(TaskId id, const Order& order) {
    auto& task = tasks_[id];
    task.phase = std::holds_alternative<Dismissal>(order) ? Phase::ended : Phase::busy;
    task.was_ordered = true;
    task.orders.add(pack(order));
    task.orders.flush();
}

std::size_t SlurmTasks::count(Phase phase) const {
    return static_cast<std::size_t>(std::ranges::count(tasks_, phase, &Task::phase));
}

} // namespace testd
