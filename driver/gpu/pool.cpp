#include "gpu/pool.hpp"

#include <condition_variable>
#include <map>
#include <mutex>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration sampling_interval = 50ms;

/// Waiting for this long counts as one step of priority.
constexpr Duration ageing_step = 10s;

struct Pool {
    std::mutex mutex;
    std::vector<Tenant*> tenants;
    std::map<std::string, Card> cards; ///< By UUID.
};

Pool& pool() {
    static Pool shared;
    return shared;
}

} // namespace

Grant::~Grant() {
    const std::scoped_lock lock(pool().mutex);
    auto card = cards_.begin();
    for (auto& seat : seats_) tenant_->cards_[*card++]->leave(seat, Clock::now());
    std::erase(tenant_->grants_, this);
}

void Grant::assign(pid_t root) {
    const std::scoped_lock lock(pool().mutex);
    for (auto& seat : seats_) seat.root = root;
}

std::uint64_t Grant::memory_room() const {
    const std::scoped_lock lock(pool().mutex);
    auto room = std::numeric_limits<std::uint64_t>::max();
    for (const auto& [seat, card] : std::views::zip(seats_, cards_))
        room = std::min(room, tenant_->cards_[card]->room_for(seat));
    return room;
}

void Grant::promise(std::uint64_t memory) {
    const std::scoped_lock lock(pool().mutex);
    for (auto& seat : seats_) seat.demand.memory = std::max(seat.demand.memory, memory);
}

void Grant::observe() {
    for (const auto card : cards_) tenant_->observe(card);
}

Usage Grant::take_usage() {
    const std::scoped_lock lock(pool().mutex);
    Usage all;
    for (const auto& [seat, card] : std::views::zip(seats_, cards_)) {
        const Usage lasting{.peak = seat.held,
                            .foreign = demand_.own_cards ? seat.usage.foreign : 0,
                            .had_company = tenant_->cards_[card]->load() > 1};
        const auto usage = std::exchange(seat.usage, lasting);
        all = {std::max(all.peak, usage.peak),         std::max(all.foreign, usage.foreign),
               all.had_company || usage.had_company,   all.room ? all.room : usage.room,
               std::max(all.readings, usage.readings), std::max(all.busy_readings, usage.busy_readings)};
    }
    return all;
}

Tenant::Tenant(int priority, Inventory inventory, std::size_t lanes)
    : priority_(priority), lanes_(lanes), inventory_(std::move(inventory)) {
    const std::scoped_lock lock(pool().mutex);
    pool().tenants.push_back(this);
    for (const auto& [gpu, used] : std::views::zip(inventory_.gpus, inventory_.used_at_first)) {
        auto& card = pool().cards.try_emplace(gpu.uuid, gpu.memory_bytes).first->second;
        if (card.load() == 0) card.observe({.used_bytes = used}, Clock::now());
        cards_.push_back(&card);
    }
    if (!cards_.empty()) sampler_ = std::jthread([this](const std::stop_token& stop) { sample(stop); });
}

Tenant::~Tenant() {
    const std::scoped_lock lock(pool().mutex);
    std::erase(pool().tenants, this);
}

/// NVML can block while a context is made, so this has a thread of its own.
void Tenant::sample(const std::stop_token& stop) {
    std::condition_variable_any woken;
    std::unique_lock lock(pool().mutex);
    while (!woken.wait_for(lock, stop, sampling_interval, [&] { return stop.stop_requested(); })) {
        lock.unlock();
        for (std::size_t card = 0; card < cards_.size(); ++card) observe(card);
        lock.lock();
    }
}

void Tenant::observe(std::size_t card) {
    if (card >= cards_.size()) return;
    const auto state = inventory_.state(card);
    const std::scoped_lock lock(pool().mutex);
    cards_[card]->observe(state, Clock::now());
}

std::unique_ptr<Grant> Tenant::request(Demand demand) {
    demand.own_cards = demand.own_cards || inventory_.is_exclusive;
    auto grant = std::make_unique<Grant>(*this, demand);
    const auto now = Clock::now();
    std::unique_lock lock(pool().mutex);
    auto waits_for = obstacle(demand, now);
    if (waits_for == Wait::nothing && !place(*grant, now)) waits_for = Wait::place;
    if (waits_for_ == Wait::nothing) waiting_since_ = now;
    waits_for_ = waits_for;
    if (waits_for == Wait::nothing) grants_.push_back(grant.get());
    lock.unlock();
    return waits_for == Wait::nothing ? std::move(grant) : nullptr;
}

void Tenant::withdraw() {
    const std::scoped_lock lock(pool().mutex);
    waits_for_ = Wait::nothing;
    wanted_cards_.clear();
    wanted_leases_.clear();
}

double Tenant::rank(Clock::time_point now) const {
    return priority_ + (waits_for_ == Wait::nothing ? 0 : to_seconds(now - waiting_since_) / to_seconds(ageing_step));
}

/// What the other runs make this one wait for. A run with no child is never kept waiting for a lane.
Tenant::Wait Tenant::obstacle(const Demand& demand, Clock::time_point now) const {
    std::size_t capacity = 0;
    std::size_t taken = 0;
    bool lane_is_wanted = false;
    for (const auto* other : pool().tenants) {
        capacity = std::max(capacity, other->lanes_);
        for (const auto* grant : other->grants_) {
            taken += std::min(grant->demand_.lanes, other->lanes_);
            if (other != this && (demand.own_host || grant->demand_.own_host)) return Wait::place;
        }
        // A run that holds or awaits a lease never gives way to a higher priority, or both runs would wait for ever.
        if (other == this || !wanted_leases_.empty() || other->rank(now) <= rank(now)) continue;
        if (other->waits_for_ == Wait::place) return Wait::place;
        lane_is_wanted = lane_is_wanted || other->waits_for_ == Wait::lane;
    }
    const bool full = lane_is_wanted || taken + std::min(demand.lanes, lanes_) > capacity;
    return full && !grants_.empty() ? Wait::lane : Wait::nothing;
}

bool Tenant::place(Grant& grant, Clock::time_point now) {
    const auto& demand = grant.demand_;
    if (cards_.empty()) return true;

    auto candidates = good_cards();
    const auto count = std::min(demand.cards, candidates.size());
    if (demand.first_card) candidates.resize(count);
    std::erase_if(candidates, [&](std::size_t card) { return !cards_[card]->admits(demand, now); });
    // Prefer GPUs that are large enough, and then the least loaded. If all are too small, one must still be tried.
    std::ranges::stable_sort(candidates, {}, [&](std::size_t card) {
        return std::pair(inventory_.gpus[card].memory_bytes < demand.memory, cards_[card]->load());
    });
    const bool some_card_is_enough = std::ranges::any_of(
        good_cards(), [&](std::size_t card) { return inventory_.gpus[card].memory_bytes >= demand.memory; });

    grant.cards_.clear();
    for (const auto card : candidates) {
        const auto& gpu = inventory_.gpus[card];
        if (grant.cards_.size() == count) break;
        if (some_card_is_enough && count == 1 && !demand.first_card && gpu.memory_bytes < demand.memory) break;
        if (demand.own_cards || grant.leases_.emplace_back(gpu.uuid, Sharing::shared).try_acquire()) {
            grant.cards_.push_back(card);
        } else {
            grant.leases_.pop_back();
        }
    }
    if (!demand.own_cards || grant.cards_.size() < count) {
        wanted_cards_.clear();
        wanted_leases_.clear();
    }
    if (count == 0 || grant.cards_.size() < count || (demand.own_cards && !lease_exclusively(grant))) return false;
    for (const auto card : grant.cards_) cards_[card]->join(grant.seats_.emplace_back(Seat{.demand = demand}));
    return true;
}

bool Tenant::lease_exclusively(Grant& grant) {
    const auto uuid = [this](std::size_t card) { return inventory_.gpus[card].uuid; };
    // In one order for every process, so that no two wait for each other.
    auto cards = grant.cards_;
    std::ranges::sort(cards, {}, uuid);
    if (cards != wanted_cards_) {
        wanted_leases_.clear();
        for (const auto card : cards) wanted_leases_.emplace_back(uuid(card), Sharing::exclusive);
        wanted_cards_ = cards;
    }
    if (!std::ranges::all_of(wanted_leases_, &Lease::try_acquire)) return false;
    grant.leases_ = std::exchange(wanted_leases_, {});
    wanted_cards_.clear();
    return true;
}

std::vector<std::size_t> Tenant::good_cards() const {
    const auto is_good = [this](std::size_t card) { return !is_retired(card); };
    return std::views::iota(0UZ, cards_.size()) | std::views::filter(is_good) | std::ranges::to<std::vector>();
}

} // namespace testd
