#include "fleet/task.hpp"

#include "fleet/lots.hpp"
#include "fleet/reporter.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "projects/targets.hpp"

#include <fmt/ranges.h>
#include <poll.h>

#include <deque>

namespace testd {
namespace {

/// The orders of one task, in turn.
class Inbox {
public:
    Inbox(Channel channel, const Control& control) : channel_(std::move(channel)), control_(&control) {}

    /// Waits. A stop and a spool that is gone both count as a dismissal.
    Order next() {
        constexpr int longest_wait_ms = 250;
        for (int wait_ms = 10; !control_->stopping(); wait_ms = std::min(wait_ms + 10, longest_wait_ms)) {
            if (!channel_.receive([this](std::string_view bytes) { orders_.push_back(unpack<Order>(bytes)); })) break;
            if (!orders_.empty()) {
                auto order = std::move(orders_.front());
                orders_.pop_front();
                return order;
            }
            pollfd stop{.fd = control_->fd(), .events = POLLIN, .revents = 0};
            poll(&stop, 1, wait_ms);
        }
        return Dismissal{};
    }

private:
    Channel channel_;
    const Control* control_;
    std::deque<Order> orders_;
};

/// This changes the environment, so it comes before any thread.
void take_environment(Job& job) {
    for (std::size_t index = 0; index < job.settings; ++index) {
        const auto name = setting_variable(index);
        job.request.selection.environment.push_back(environment_variable(name.c_str()));
        unsetenv(name.c_str());
    }
    // A job that Slurm gave no GPU must not find the node's.
    if (environment_variable("SLURM_JOB_GPUS").empty()) setenv("CUDA_VISIBLE_DEVICES", "", 0);
}

/// Where a project picks GPUs by number, the numbers count through those that Slurm gave.
void keep_within_allocation(Suite& suite) {
    const auto setting = suite.environment.extract("CUDA_VISIBLE_DEVICES");
    if (!setting || !setting.mapped()) return;
    const auto allocation = environment_variable("CUDA_VISIBLE_DEVICES");
    const auto given = split(allocation, ',');
    std::vector<std::string_view> devices;
    for (const auto word : split(*setting.mapped(), ',')) {
        const auto index = parse_number<std::size_t>(trim(word));
        if (index && *index < given.size()) devices.push_back(given[*index]);
    }
    suite.environment[setting.key()] = fmt::to_string(fmt::join(devices, ","));
}

void obey(const RunRequest& request, Inbox& inbox, Control& control, Reporter& reporter) {
    if (std::ranges::any_of(request.selection.environment, &std::string::empty)) {
        throw UsageError("the run's variables did not reach its Slurm tasks: leave sbatch's --export at ALL");
    }
    Host host(request, control);
    auto suites = resolve_targets(request.selection);
    for (auto& suite : suites) keep_within_allocation(suite);
    reporter.send(arrival_of(host, request, environment_variable("SLURMD_NODENAME")));
    // Every task needs the listing, so each makes it while it waits for its first order.
    const auto catalog = host.list(suites);
    for (auto order = inbox.next(); !std::holds_alternative<Dismissal>(order); order = inbox.next()) {
        if (std::holds_alternative<ListOrder>(order)) reporter.send(Listed{catalog});
        if (const auto* assignment = std::get_if<Assignment>(&order)) {
            run_lot([&](const Assignment& lot, const EventSink& events) { host.run(lot, events); }, *assignment,
                    std::bind_front(&Reporter::send, &reporter));
            reporter.send(PartDone{});
        }
    }
}

} // namespace

int run_task(const Spool& spool, std::size_t number, Control& control) {
    if (!std::filesystem::exists(spool.pulse())) {
        throw std::runtime_error("the run is over, or this node does not share " + spool.folder().string());
    }
    // If an administrator starts a task again, the run has already given its cases to others.
    bool started_before = false;
    spool.reports(number).receive([&](std::string_view) { started_before = true; });
    Inbox inbox(spool.orders(number), control);
    auto first = inbox.next();
    auto* job = std::get_if<Job>(&first);
    if (started_before || job == nullptr) return exit_status::passed;

    take_environment(*job);
    Reporter reporter(spool, number, job->patience, control);
    try {
        obey(job->request, inbox, control, reporter);
    } catch (const std::exception& error) {
        if (!control.stopping()) {
            reporter.depart({error.what(), exit_status_of(error) == exit_status::wrong_call});
            throw;
        }
    }
    if (!control.stopping()) return exit_status::passed;
    reporter.depart({});
    return exit_status::signal_base + control.signal();
}

} // namespace testd
