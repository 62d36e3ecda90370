// The account of one card: who has been promised what of it, and what NVML has seen them hold.
#pragma once

#include "gpu/nvml.hpp"

namespace testd {

/// What a child needs.
struct Demand {
    std::size_t lanes = 1;
    std::size_t cards = 1;
    double share = 0;         ///< The fraction of each GPU, from CTest's resource groups.
    std::uint64_t memory = 0; ///< On each card. 0 if unknown.
    bool own_cards = false;
    bool own_host = false;
    bool first_card = false; ///< Always the first GPU, so that a benchmark's times can be compared.

    bool operator==(const Demand&) const = default;
};

/// What was seen of a child's card.
struct Usage {
    std::uint64_t peak = 0;   ///< The most bytes that the child held.
    std::size_t foreign = 0;  ///< The most contexts beside its own.
    bool had_company = false; ///< Other children of ours were there.
    /// If those children held much of the memory: the fewest bytes that they left for this one.
    std::optional<std::uint64_t> room;
    std::size_t readings = 0;
    std::size_t busy_readings = 0; ///< The readings in which other children had work on the GPU.

    [[nodiscard]] bool was_kept_busy() const { return busy_readings > 0 && 4 * busy_readings >= readings; }
};

/// One child's place on a card.
struct Seat {
    Demand demand;
    pid_t root = 0; ///< Its processes descend from this one.
    std::uint64_t held = 0;
    Usage usage;
};

class Card {
public:
    explicit Card(std::uint64_t total) : total_(total) {}

    [[nodiscard]] bool admits(const Demand& demand, Clock::time_point now) const;
    [[nodiscard]] std::uint64_t room_for(const Seat& seat) const;
    [[nodiscard]] std::size_t load() const { return seats_.size(); }

    /// Whether memory of a child that has ended is yet to come back.
    [[nodiscard]] bool is_draining(Clock::time_point now) const { return now < draining_until_; }

    void join(Seat& seat);
    void leave(Seat& seat, Clock::time_point now);
    void observe(const CardState& state, Clock::time_point now);

private:
    [[nodiscard]] std::uint64_t unowned() const;
    [[nodiscard]] Seat* owner_of(pid_t process) const;

    std::uint64_t total_;
    std::uint64_t used_ = 0;
    std::uint64_t used_when_idle_ = 0;
    std::vector<Seat*> seats_;
    std::uint64_t drained_at_ = 0; ///< The ended child's memory is back once `unowned` falls to this.
    Clock::time_point draining_until_;
    bool is_hosts_too_ = false;
};

} // namespace testd
