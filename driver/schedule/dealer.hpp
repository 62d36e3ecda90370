// Chooses the next cases for each worker of a split pytest session. Such a child pulls: it asks for a few cases at a
// time.
//
// A case that is long enough to set the run's time goes first. Otherwise each child goes through a stretch of
// neighbours, which share fixtures and compiled kernels, and then takes half of the longest stretch that is left.
#pragma once

#include "schedule/batch.hpp"

#include <map>
#include <set>

namespace testd {

class Dealer {
public:
    /// `work` outlives this.
    explicit Dealer(const Workload& work) : work_(&work) {}

    void add(const Cases& cases);

    /// The child's next cases, chosen from those that need at most `memory` bytes of the GPU. A case with no history is
    /// taken to last `typical`.
    Cases deal(BatchId child, std::uint64_t memory, std::optional<Duration> typical);

    /// The child wants no more.
    void forget(BatchId child) { cursors_.erase(child); }

    [[nodiscard]] bool empty() const { return pending_.empty(); }

    /// How long the cases that are not yet dealt will take. Unknown if one has no history and there is no `typical`.
    [[nodiscard]] std::optional<Duration> work_left(std::optional<Duration> typical) const;

private:
    /// Cases that must go to one child together, such as an `xdist_group`. Most lots have one case.
    struct Lot {
        Cases cases;
        Duration known{};
        std::size_t unknown = 0; ///< How many of its cases have no history.
        std::uint64_t memory = 0;
    };

    using Pending = std::map<std::size_t, Lot>; ///< By first position.

    Lot take(Pending::iterator lot);
    [[nodiscard]] Pending::iterator end_of_stretch(std::size_t cursor);
    [[nodiscard]] Pending::iterator find_new_stretch();

    const Workload* work_;
    Pending pending_;
    std::set<std::pair<Duration, std::size_t>, std::greater<>> by_length_;
    /// For each child, the position of the lot that it took last.
    std::map<BatchId, std::optional<std::size_t>> cursors_;
    /// Under `--changed`: the lots that use edited code, which go first.
    std::set<std::size_t> reached_;
    Duration known_{};
    std::size_t unknown_ = 0;
};

} // namespace testd
