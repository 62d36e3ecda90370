// How long a suite's cases take, and over how many children they are worth spreading.
#pragma once

#include "schedule/batch.hpp"

#include <span>

namespace testd {

/// The lanes and GPUs that a suite may use. A lane is room for one running child.
struct Room {
    std::size_t lanes = 1;
    std::size_t cards = 0;
};

/// Each context holds several hundred MiB of a card's memory, and takes turns with the others.
inline constexpr std::size_t usual_children_per_card = 4;

class Pace {
public:
    explicit Pace(const Workload& work) : work_(&work), uses_gpu_(work.uses_gpu) {}

    /// Learns from a first attempt. `card_is_busy` is called only when its answer matters.
    void observe(const Attempt& attempt, const std::function<bool()>& card_is_busy);

    /// The time from starting a child to its first case.
    void observe_start(Duration duration) { start_ = std::min(start_.value_or(duration), duration); }

    /// What earlier runs say that `cases` take.
    [[nodiscard]] Duration known_work(std::span<const std::size_t> cases) const;

    [[nodiscard]] Duration start_cost() const;

    /// How many of the suite's children may run at once. Contexts on one GPU take turns, and each turn costs about as
    /// much as a hundred launches. So children share a GPU only once their cases are seen to leave it idle.
    [[nodiscard]] std::size_t most_children(Room room) const;

    /// The same for pytest's workers. `work` is the time of the cases that are not yet dealt, and `dealt` what each
    /// worker still has to do, as far as earlier runs tell. The first worker started `age` ago.
    [[nodiscard]] std::size_t most_pulling_children(std::optional<Duration> work, std::span<const Duration> dealt,
                                                    Duration age, Room room) const;

    /// The expected time of a case with no history, once enough cases have run. `in_flight` is how long the unfinished
    /// cases have run so far, added up.
    [[nodiscard]] std::optional<Duration> typical(Duration in_flight = {}) const;

    /// Moves the next child's cases out of `pending`. `running` children of the suite have their shares already, and
    /// `queued` other batches wait for a child.
    [[nodiscard]] Cases carve(Cases& pending, Room room, std::size_t running, std::size_t queued) const;

    /// Whether to stop a child so that its `waiting` cases can use more lanes. That costs `lost`, the time that it has
    /// run, since its passes must then be replayed.
    [[nodiscard]] bool is_worth_cutting(std::span<const std::size_t> waiting, Duration lost, Room room) const;

    /// How much time `--split` would have saved on the cases so far.
    [[nodiscard]] Duration saving_by_split(Room room) const;

private:
    [[nodiscard]] bool may_use_gpu(Room room) const { return uses_gpu_.value_or(room.cards > 0); }
    [[nodiscard]] bool mostly_restarts(Room room) const;
    [[nodiscard]] Duration expected(std::size_t position) const;
    [[nodiscard]] Duration expected_work(std::span<const std::size_t> cases) const;
    [[nodiscard]] std::size_t children_worth(Duration work, std::size_t ceiling) const;

    const Workload* work_;
    std::optional<bool> uses_gpu_;
    std::optional<Duration> start_;
    Duration observed_{};
    Duration longest_{};
    std::size_t observed_cases_ = 0;
    std::size_t restarts_ = 0;    ///< Cases that ended their process.
    Duration beside_idle_card_{}; ///< The time of slow cases since the GPU was last seen busy.
    bool kept_card_busy_ = false;
};

} // namespace testd
