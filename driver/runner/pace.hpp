// How long a suite's cases take, and over how many children they are worth spreading.
#pragma once

#include "runner/batch.hpp"

#include <functional>
#include <span>

namespace testd {

/// The case that a child is in.
struct InFlight {
    std::size_t case_index = 0;
    Duration elapsed{};
    bool may_be_starting_cuda = false;
};

class Pace {
public:
    explicit Pace(const SuitePlan& plan) : plan_(&plan), uses_gpu_(plan.uses_gpu) {}

    void observe(const Attempt& attempt);

    /// The time from starting a child to its first case.
    void observe_start(Duration duration) { start_ = std::min(start_.value_or(duration), duration); }

    /// Makes it wait a little longer before it takes slow cases for work on the host.
    void observe_card_present() { card_present_ = true; }

    void observe_gpu() { uses_gpu_ = true; }
    [[nodiscard]] bool uses_gpu() const { return uses_gpu_; }

    /// Contexts on one card take turns, and each turn costs about as much as a hundred launches. So cases that keep
    /// a card at work get far slower when they share it. These two find the suites whose time goes elsewhere.
    /// `card_is_busy` is called only when its answer matters.
    void observe_card(Duration own_time, const std::function<bool()>& card_is_busy);
    [[nodiscard]] bool may_share_card(const std::optional<InFlight>& in_flight,
                                      const std::function<bool()>& card_is_busy) const;

    /// What earlier runs say that `cases` take.
    [[nodiscard]] Duration known_work(std::span<const std::size_t> cases) const;

    /// Divides `waiting`, in order, among at most `lanes` children, and returns how many cases each gets. The first
    /// is the child that has them now, and may get none if it is in a case. `lost` is work that dividing would cost.
    [[nodiscard]] std::vector<std::size_t> shares(std::span<const std::size_t> waiting,
                                                  const std::optional<InFlight>& in_flight, std::size_t lanes,
                                                  Duration lost = {}) const;

private:
    [[nodiscard]] Duration start_cost() const;
    [[nodiscard]] std::size_t lanes_worth(Duration work, std::size_t ceiling) const;

    const SuitePlan* plan_;
    bool uses_gpu_;
    bool card_present_ = false;
    std::optional<Duration> start_;
    Duration observed_{};
    std::size_t observed_cases_ = 0;
    Duration beside_idle_card_{}; ///< Time in slow cases since the card was last seen busy.
};

} // namespace testd
