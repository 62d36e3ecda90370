#include "runner/runner.hpp"

#include "runner/child_workers.hpp"
#include "runner/listing.hpp"
#include "runner/scheduler.hpp"

#include <sys/resource.h>

#include <thread>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration heartbeat_interval = 100ms;
constexpr Duration split_interval = 5ms;

/// Waking a sleeping driver costs a child more than a short case does. While cases are ending quickly the driver
/// naps instead, and then takes them in together.
constexpr Duration nap = 300us;

std::size_t lane_count(const RunRequest& request, const Inventory& inventory) {
    // Each context holds several hundred MiB of a card's memory.
    constexpr std::size_t lanes_per_gpu = 4;
    auto lanes = processor_count();
    if (!inventory.gpus.empty()) lanes = std::min(lanes, lanes_per_gpu * inventory.gpus.size());
    if (request.jobs > 0) lanes = request.jobs;

    constexpr rlim_t descriptors_per_lane = 5;
    constexpr rlim_t reserved_descriptors = 256;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const auto spare = limit.rlim_cur - std::min(limit.rlim_cur, reserved_descriptors);
    return std::clamp<std::size_t>(spare / descriptors_per_lane, 1, lanes);
}

} // namespace

std::vector<std::string> run_plan(RunPlan& plan, const RunRequest& request, const std::function<void()>& on_inventory,
                                  Control& control, const EventSink& events) {
    const auto& inventory = plan.inventory;
    ChildWorkers workers(plan, request);
    Scheduler scheduler(plan.suites, request, workers, events);
    Supervisor supervisor(control);
    auto next_heartbeat = Clock::now() + heartbeat_interval;
    bool has_inventory = false;
    while (true) {
        if (!has_inventory && inventory.wait_for(0s) == std::future_status::ready) {
            has_inventory = true;
            const auto lanes = lane_count(request, inventory.get());
            workers.tenant().use(inventory.get(), lanes);
            scheduler.widen(lanes, inventory.get().gpus.size());
            on_inventory();
        }
        if (control.stopping())
            scheduler.halt(control.signal() != 0 ? "the run was interrupted" : "the run was cancelled");
        const auto& unusable = workers.unusable();
        if (!unusable.empty() && unusable.size() == inventory.get().gpus.size()) scheduler.halt(unusable.back());
        scheduler.dispatch(Clock::now());
        if (!scheduler.awaits_card()) workers.tenant().withdraw();
        // Starting, stopping and splitting can each leave events behind.
        if (workers.deliver(scheduler) > 0) continue;
        if (scheduler.done()) return unusable;

        workers.wait(supervisor, scheduler.may_split() || scheduler.awaits_card() || !has_inventory
                                     ? Clock::now() + split_interval
                                     : next_heartbeat);
        if (workers.deliver(scheduler) > 0 && workers.may_nap()) std::this_thread::sleep_for(nap);
        if (Clock::now() >= next_heartbeat) {
            events(Heartbeat{.total = plan.total, .oldest_case = scheduler.oldest_case()});
            next_heartbeat = Clock::now() + heartbeat_interval;
        }
    }
}

} // namespace testd
