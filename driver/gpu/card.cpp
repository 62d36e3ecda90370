#include "gpu/card.hpp"

#include "process/identity.hpp"

namespace testd {
namespace {

/// How long to wait for an ended child's memory to be freed. After that it is taken to be another program's.
constexpr Duration drain_patience = std::chrono::seconds(10);
constexpr Duration shared_drain_patience = std::chrono::seconds(1);

/// We wait for the memory of a child that held over 1/10 of the GPU. Others may have crowded a child if they held over
/// 1/4.
constexpr std::uint64_t notable_part = 10;
constexpr std::uint64_t tight_part = 4;

constexpr double full_share = 1.000001;

std::uint64_t less(std::uint64_t amount, std::uint64_t part) { return amount - std::min(amount, part); }

} // namespace

bool Card::admits(const Demand& demand, Clock::time_point now) const {
    if (is_draining(now)) return false;
    if (seats_.empty()) return true;
    double share = demand.share;
    std::uint64_t promised = used_when_idle_;
    for (const auto* seat : seats_) {
        if (seat->demand.own_cards) return false;
        share += seat->demand.share;
        promised += std::max(seat->demand.memory, seat->held);
    }
    const bool fits = demand.memory == 0 || total_ == 0 || std::max(promised, used_) + demand.memory <= total_;
    return !demand.own_cards && share <= full_share && fits;
}

std::uint64_t Card::room_for(const Seat& seat) const {
    if (seats_.size() == 1 || total_ == 0) return std::numeric_limits<std::uint64_t>::max();
    auto others = used_when_idle_;
    for (const auto* other : seats_) others += other != &seat ? std::max(other->demand.memory, other->held) : 0;
    const auto own = std::max(seat.demand.memory, seat.held);
    return std::max(own, less(total_, std::max(others, less(used_, own))));
}

void Card::join(Seat& seat) {
    seats_.push_back(&seat);
    for (auto* each : seats_) each->usage.had_company = each->usage.had_company || seats_.size() > 1;
}

void Card::leave(Seat& seat, Clock::time_point now) {
    const auto left = seats_.size() == 1 ? less(used_, used_when_idle_) : seat.held;
    std::erase(seats_, &seat);
    if (left <= total_ / notable_part) return;
    drained_at_ = less(unowned(), left - (left / tight_part));
    draining_until_ = now + (is_hosts_too_ ? shared_drain_patience : drain_patience);
}

void Card::observe(const CardState& state, Clock::time_point now) {
    used_ = state.used_bytes;
    is_hosts_too_ = state.is_hosts_too;
    for (auto* seat : seats_) seat->held = 0;
    for (const auto& process : state.processes) {
        if (auto* owner = owner_of(process.pid)) owner->held += process.memory_bytes;
    }
    const auto workers = state.working | std::views::transform([this](pid_t process) { return owner_of(process); }) |
                         std::ranges::to<std::vector>();
    const bool are_all_ours = state.processes.size() <= seats_.size();
    // In a container NVML's process ids are not ours. A child that is alone is then taken to hold what the card gained.
    if (seats_.size() == 1 && seats_.front()->held == 0 && !is_draining(now)) {
        seats_.front()->held = less(used_, used_when_idle_);
    }
    for (auto* seat : seats_) {
        auto& usage = seat->usage;
        usage.peak = std::max(usage.peak, seat->held);
        usage.foreign = std::max(usage.foreign, less(state.processes.size(), seat->root != 0 ? 1 : 0));
        ++usage.readings;
        if (seats_.size() == 1) continue;
        const auto others = less(used_, seat->held);
        if (less(others, used_when_idle_) > total_ / tight_part)
            usage.room = std::min(usage.room.value_or(total_), less(total_, others));
        // In a container NVML's process ids match no child. But if two processes are at work, one must be another
        // child.
        const auto is_another = [&](const Seat* owner) { return owner != nullptr && owner != seat; };
        if (std::ranges::any_of(workers, is_another) || (are_all_ours && std::ranges::count(workers, nullptr) > 1))
            ++usage.busy_readings;
    }
    if (unowned() <= drained_at_) draining_until_ = {};
    if (seats_.empty() && !is_draining(now)) used_when_idle_ = used_;
}

Seat* Card::owner_of(pid_t process) const {
    for (; process > 1 && !seats_.empty(); process = parent_of(process)) {
        if (const auto found = std::ranges::find(seats_, process, &Seat::root); found != seats_.end()) return *found;
    }
    return nullptr;
}

std::uint64_t Card::unowned() const {
    auto rest = used_;
    for (const auto* seat : seats_) rest = less(rest, seat->held);
    return rest;
}

} // namespace testd
