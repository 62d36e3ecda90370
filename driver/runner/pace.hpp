// How long a suite's cases take, and over how many children they are worth spreading.
#pragma once

#include "runner/batch.hpp"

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

    void observe_gpu() { uses_gpu_ = true; }
    [[nodiscard]] bool uses_gpu() const { return uses_gpu_; }

    /// What earlier runs say that `cases` take.
    [[nodiscard]] Duration known_work(std::span<const std::size_t> cases) const;

    /// Divides `waiting`, in order, among at most `lanes` children, and returns how many cases each gets. The first
    /// is the child that has them now, and may get none if it is in a case.
    [[nodiscard]] std::vector<std::size_t> shares(std::span<const std::size_t> waiting,
                                                  const std::optional<InFlight>& in_flight, std::size_t lanes) const;

private:
    [[nodiscard]] Duration start_cost() const;
    [[nodiscard]] std::size_t lanes_worth(Duration work, std::size_t ceiling) const;

    const SuitePlan* plan_;
    bool uses_gpu_;
    std::optional<Duration> start_;
    Duration observed_{};
    std::size_t observed_cases_ = 0;
};

} // namespace testd
