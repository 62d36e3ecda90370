#include "runner/runner.hpp"

#include "runner/listing.hpp"
#include "runner/scheduler.hpp"
#include "runner/session.hpp"
#include "runner/supervisor.hpp"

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

class ChildWorkers final : public Workers {
public:
    ChildWorkers(const RunPlan& plan, const RunRequest& request) : plan_(&plan), request_(&request) {}

    void use(Inventory inventory) { inventory_ = std::move(inventory); }

    void start(BatchId id, const Batch& batch) override {
        const auto load = children_by_card();
        const auto device = static_cast<std::size_t>(std::ranges::min_element(load) - load.begin());
        auto launch = plan_->adapters[batch.suite]->batch(batch.cases);
        if (const auto visible = inventory_.visible_devices(device)) {
            launch.launch.command.environment["CUDA_VISIBLE_DEVICES"] = *visible;
        }
        if (batch.purpose == Purpose::quick) use_light_contexts(launch.launch.command.environment);
        const Session::Context context{&plan_->suites[batch.suite], request_, start_, device};
        sessions_.try_emplace(id, batch, std::move(launch), context);
    }

    std::vector<std::size_t> take_back(BatchId id, std::size_t count) override {
        return sessions_.at(id).take_back(count);
    }
    bool uses_gpu(BatchId id) override { return sessions_.at(id).child().has_loaded_cuda(); }
    std::size_t idle_cards() override { return static_cast<std::size_t>(std::ranges::count(children_by_card(), 0U)); }

    bool card_is_busy(BatchId id) override {
        const auto device = sessions_.at(id).device();
        auto& [busy, until] = readings_[device];
        if (Clock::now() >= until) {
            busy = inventory_.is_busy(device);
            until = Clock::now() + heartbeat_interval;
        }
        return busy;
    }

    void stop(BatchId id) override { sessions_.at(id).stop(); }

    void wait(Supervisor& supervisor, Clock::time_point until) {
        std::vector<ProbedChild*> children;
        children.reserve(sessions_.size());
        for (auto& [id, session] : sessions_) children.push_back(&session.child());
        const auto wakening = supervisor.wait(children, until);
        auto ready = wakening.ready.begin();
        for (auto& [id, session] : sessions_) {
            session.discount(wakening.suspended);
            if (*ready++) session.pump();
        }
    }

    /// Returns how many events there were.
    std::size_t deliver(Scheduler& scheduler) {
        std::size_t count = 0;
        for (auto entry = sessions_.begin(); entry != sessions_.end();) {
            auto events = entry->second.take_events();
            const bool ended = !events.empty() && std::holds_alternative<BatchEnded>(events.back());
            const auto now = Clock::now();
            for (auto& event : events) scheduler.handle(entry->first, std::move(event), now);
            count += events.size();
            entry = ended ? sessions_.erase(entry) : std::next(entry);
        }
        return count;
    }

    /// A nap must hold up neither a child that waits for an answer nor the start of the next one.
    [[nodiscard]] bool may_nap() const {
        return !sessions_.empty() &&
               std::ranges::all_of(sessions_, [](const auto& entry) { return entry.second.is_streaming(); });
    }

private:
    [[nodiscard]] std::vector<std::size_t> children_by_card() const {
        std::vector<std::size_t> load(std::max<std::size_t>(1, inventory_.gpus.size()));
        for (const auto& [id, session] : sessions_) ++load[session.device()];
        return load;
    }

    const RunPlan* plan_;
    const RunRequest* request_;
    Inventory inventory_;
    Clock::time_point start_ = Clock::now();
    std::map<BatchId, Session> sessions_;
    std::map<std::size_t, std::pair<bool, Clock::time_point>>
        readings_; ///< Whether a card is busy, and until when that holds.
};

} // namespace

void run_plan(const RunPlan& plan, const RunRequest& request, const std::shared_future<Inventory>& inventory,
              const std::function<void()>& on_inventory, Control& control, const EventSink& events) {
    ChildWorkers workers(plan, request);
    Scheduler scheduler(plan.suites, request, workers, events);
    Supervisor supervisor(control);
    auto next_heartbeat = Clock::now() + heartbeat_interval;
    bool has_inventory = false;
    while (true) {
        if (!has_inventory && inventory.wait_for(0s) == std::future_status::ready) {
            has_inventory = true;
            workers.use(inventory.get());
            scheduler.widen(lane_count(request, inventory.get()), inventory.get().gpus.size());
            on_inventory();
        }
        if (control.stopping())
            scheduler.halt(control.signal() != 0 ? "the run was interrupted" : "the run was cancelled");
        scheduler.dispatch(Clock::now());
        // Starting, stopping and splitting can each leave events behind.
        if (workers.deliver(scheduler) > 0) continue;
        if (scheduler.done()) return;

        workers.wait(supervisor,
                     scheduler.may_split() || !has_inventory ? Clock::now() + split_interval : next_heartbeat);
        if (workers.deliver(scheduler) > 0 && workers.may_nap()) std::this_thread::sleep_for(nap);
        if (Clock::now() >= next_heartbeat) {
            events(Heartbeat{.total = plan.total, .oldest_case = scheduler.oldest_case()});
            next_heartbeat = Clock::now() + heartbeat_interval;
        }
    }
}

} // namespace testd
