#include "runner/child_workers.hpp"

#include <numeric>

namespace testd {
namespace {

/// NVML's figures change no faster than this.
constexpr Duration reading_life = std::chrono::milliseconds(100);

} // namespace

void ChildWorkers::use(Inventory inventory) {
    inventory_ = std::move(inventory);
    for (auto& [id, worker] : workers_) try_lease(worker.reservation);
}

bool ChildWorkers::try_lease(Reservation& reservation) const {
    if (!inventory_) return reservation.sharing == Sharing::shared && !Lease::any_exclusive();
    if (inventory_->gpus.empty()) return true;
    if (!reservation.lease) reservation.lease.emplace(inventory_->gpus[reservation.card].uuid, reservation.sharing);
    return reservation.lease->try_acquire();
}

bool ChildWorkers::reserve(const Batch& batch) {
    if (plan_->suites[batch.suite].exclusive) {
        // Always the first card, so that its times can be compared. The lease keeps its place in line between calls.
        if (!next_ || next_->sharing != Sharing::exclusive) next_ = {.sharing = Sharing::exclusive};
        return try_lease(*next_);
    }
    const auto load = children_by_card();
    std::vector<std::size_t> cards(load.size());
    std::iota(cards.begin(), cards.end(), 0);
    std::ranges::stable_sort(cards, {}, [&](std::size_t card) { return load[card]; });
    return std::ranges::any_of(cards,
                               [&](std::size_t card) { return try_lease(next_.emplace(Reservation{.card = card})); });
}

void ChildWorkers::start(BatchId id, const Batch& batch) {
    Worker worker{.reservation = std::exchange(next_, {}).value_or(Reservation{})};
    const auto card = worker.reservation.card;
    auto launch = plan_->adapters[batch.suite]->batch(batch.cases);
    auto& environment = launch.launch.command.environment;
    if (const auto visible = inventory_ ? inventory_->visible_devices(card) : std::nullopt) {
        environment["CUDA_VISIBLE_DEVICES"] = *visible;
    }
    if (batch.purpose == Purpose::quick) use_light_contexts(environment);
    look_for_foreign_processes(worker);
    worker.session = std::make_unique<Session>(batch, std::move(launch),
                                               Session::Context{&plan_->suites[batch.suite], request_, start_, card});
    workers_.emplace(id, std::move(worker));
}

/// In a container NVML's process ids are not ours, so this counts: a living child is allowed one.
void ChildWorkers::look_for_foreign_processes(Worker& worker) const {
    if (worker.reservation.sharing != Sharing::exclusive) return;
    const std::size_t own = worker.session && !worker.session->child().over() ? 1 : 0;
    worker.foreign = std::max(worker.foreign + own, inventory_->process_count(worker.reservation.card)) - own;
}

bool ChildWorkers::card_is_busy(BatchId id) {
    const auto card = workers_.at(id).reservation.card;
    auto& [busy, until] = readings_[card];
    if (Clock::now() >= until) {
        busy = inventory_ && inventory_->is_busy(card);
        until = Clock::now() + reading_life;
    }
    return busy;
}

std::size_t ChildWorkers::idle_cards() { return static_cast<std::size_t>(std::ranges::count(children_by_card(), 0U)); }

std::vector<std::size_t> ChildWorkers::children_by_card() const {
    std::vector<std::size_t> load(std::max<std::size_t>(1, inventory_ ? inventory_->gpus.size() : 0));
    for (const auto& [id, worker] : workers_) ++load[worker.reservation.card];
    return load;
}

void ChildWorkers::wait(Supervisor& supervisor, Clock::time_point until) {
    std::vector<ProbedChild*> children;
    children.reserve(workers_.size());
    for (auto& [id, worker] : workers_) children.push_back(&worker.session->child());
    const auto wakening = supervisor.wait(children, until);
    const bool looks = Clock::now() >= next_look_;
    if (looks) next_look_ = Clock::now() + reading_life;
    auto ready = wakening.ready.begin();
    for (auto& [id, worker] : workers_) {
        worker.session->discount(wakening.suspended);
        if (*ready++) worker.session->pump();
        if (looks) look_for_foreign_processes(worker);
    }
}

std::size_t ChildWorkers::deliver(Scheduler& scheduler) {
    std::size_t count = 0;
    for (auto entry = workers_.begin(); entry != workers_.end();) {
        auto& worker = entry->second;
        auto events = worker.session->take_events();
        const bool ended = !events.empty() && std::holds_alternative<BatchEnded>(events.back());
        const auto now = Clock::now();
        for (auto& event : events) {
            auto* finished = std::get_if<CaseFinished>(&event);
            if (finished != nullptr && finished->attempt.device && worker.foreign > 0) {
                const auto foreign = static_cast<double>(worker.foreign);
                finished->attempt.measurements.push_back({foreign_processes, foreign, "count", foreign, foreign});
                finished->attempt.notes.emplace_back("another process was using the GPU");
            }
            scheduler.handle(entry->first, std::move(event), now);
        }
        count += events.size();
        entry = ended ? workers_.erase(entry) : std::next(entry);
    }
    return count;
}

bool ChildWorkers::may_nap() const {
    return !workers_.empty() &&
           std::ranges::all_of(workers_, [](const auto& entry) { return entry.second.session->is_streaming(); });
}

} // namespace testd
