#include "cluster/task.hpp"

#include "cluster/reporter.hpp"
#include "gpu/inventory.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "process/identity.hpp"
#include "projects/targets.hpp"
#include "runner/here.hpp"

#include <fmt/ranges.h>
#include <poll.h>

#include <unordered_set>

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
        job.request.environment.push_back(environment_variable(name.c_str()));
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

Arrival arrival(const Inventory& inventory) {
    const auto node = environment_variable("SLURMD_NODENAME");
    return {{.host = node.empty() ? host_name() : node, .gpus = inventory.gpus, .driver = inventory.driver}};
}

/// In these histories the ordered cases have failed last time, so `rerun_failed` selects just them.
std::vector<SuiteHistory> histories_for(const std::vector<Suite>& suites, const std::vector<OrderedSuite>& ordered) {
    std::unordered_map<std::string, SuiteHistory> by_name;
    for (const auto& suite : ordered) {
        auto& history = by_name[suite.name] = {.uses_gpu = suite.uses_gpu, .had_problem = suite.had_problem};
        for (const auto& [name, known] : suite.cases) (history.cases[name] = known).failed_last = true;
    }
    std::vector<SuiteHistory> histories;
    histories.reserve(suites.size());
    for (const auto& suite : suites) histories.push_back(std::move(by_name[suite.name]));
    return histories;
}

/// Starts the run as this node would, and stops it as soon as it has a plan.
Selected select(const std::vector<Suite>& suites, const RunRequest& request, const ListOrder& order) {
    Selected selected;
    Control listing;
    const EventSink events = [&](Event event) {
        if (auto* problem = std::get_if<Problem>(&event)) selected.problems.push_back(std::move(*problem));
        if (auto* plan = std::get_if<Plan>(&event)) {
            for (auto& [suite, cases] : plan->suites)
                selected.suites.push_back({suite.name, suite.path, std::move(cases)});
            listing.request_stop(0);
        }
    };
    const auto counts =
        run_here(suites, request, [&] { return histories_for(suites, order.failures); }, listing, events);
    selected.matched = counts.matched;
    return selected;
}

void run_part(const std::vector<Suite>& all, RunRequest request, const RunOrder& order, Control& control,
              Reporter& reporter) {
    std::unordered_set<std::string_view> names;
    for (const auto& suite : order.suites) names.insert(suite.name);
    std::vector<Suite> suites;
    std::ranges::copy_if(all, std::back_inserter(suites), [&](const Suite& suite) {
        // The runner adds the fixtures that the ordered suites need.
        return names.contains(suite.name) || !suite.ties.sets_up.empty() || !suite.ties.cleans_up.empty();
    });

    request.filters.clear();
    request.shard = {};
    request.rerun_failed = true;
    // If the node turns out to be at fault, the runner throws, and another task runs what this one could not.
    std::vector<CaseResult> not_run;
    const EventSink events = [&](Event event) {
        auto* result = std::get_if<CaseResult>(&event);
        if (result != nullptr && result->status == Status::not_run) {
            not_run.push_back(std::move(*result));
        } else if (result != nullptr) {
            reporter.send(std::move(*result));
        }
        if (auto* problem = std::get_if<Problem>(&event)) reporter.send(std::move(*problem));
        if (auto* heartbeat = std::get_if<Heartbeat>(&event)) reporter.send(std::move(*heartbeat));
    };
    run_here(suites, request, [&] { return histories_for(suites, order.suites); }, control, events);
    for (auto& result : not_run) reporter.send(std::move(result));
    reporter.send(Heartbeat{});
    reporter.send(PartDone{});
}

void obey(const RunRequest& request, Inbox& inbox, Control& control, Reporter& reporter) {
    if (std::ranges::any_of(request.environment, &std::string::empty)) {
        throw UsageError("the run's variables did not reach its Slurm tasks: leave sbatch's --export at ALL");
    }
    const auto inventory = find_gpus_soon();
    auto suites = resolve_targets(request);
    for (auto& suite : suites) keep_within_allocation(suite);
    reporter.send(arrival(inventory.get()));
    for (auto order = inbox.next(); !std::holds_alternative<Dismissal>(order); order = inbox.next()) {
        if (const auto* list = std::get_if<ListOrder>(&order)) reporter.send(select(suites, request, *list));
        if (const auto* part = std::get_if<RunOrder>(&order)) run_part(suites, request, *part, control, reporter);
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
