// The seam between deciding what runs and running it: batches of cases, and what comes back from them.
#pragma once

#include "model/suite.hpp"

#include <variant>
#include <vector>

namespace testd {

/// A listed suite. Within the runner a case is its index in `cases`.
struct SuitePlan {
    Suite suite;
    std::vector<Case> cases;
    std::vector<std::size_t> selected;              ///< Ascending.
    std::vector<std::optional<Duration>> durations; ///< From earlier runs, for each of `cases`.
    std::size_t first_index = 0;                    ///< The `CaseResult::index` of the first selected case.
    Duration selection_time{};                      ///< What a child with only some of the cases adds to its start.
    bool uses_gpu = false;
    bool exclusive = false;         ///< It is timed: its children run on the first card, with no other beside them.
    bool diagnoses = false;         ///< Its faults are rerun under compute-sanitizer.
    bool has_late_teardown = false; ///< A child that hands cases over misses it, so its own must run again.
    std::vector<std::string> pinning_args;
};

using BatchId = std::size_t;

/// The cases for one child.
struct Batch {
    std::size_t suite = 0;
    std::vector<std::size_t> cases; ///< Ascending.
    Purpose purpose = Purpose::first;
    Duration first_took{}; ///< For a rerun: the duration of the attempt that it checks.
    BatchId replays = 0;   ///< The batch that a replay repeats.

    /// A replay of cases that have their verdicts, only to see how their process ends.
    [[nodiscard]] bool checks_end() const { return purpose == Purpose::replay && replays == 0; }
};

struct CaseBegan {
    std::size_t case_index = 0;
};

/// Whether a failure may be the doing of others on the card.
enum class Contention : std::uint8_t {
    none,
    possible,  ///< It ran out of time or memory, with nobody else seen there.
    suspected, ///< It failed, not saying why, while others held much of the memory.
    likely,    ///< It ran out of time or memory in company.
};

/// A case that could not be started finishes too, as `not_run`.
struct CaseFinished {
    std::size_t case_index = 0;
    Attempt attempt;
    bool maybe_skipped = false;  ///< It looks failed, but the report that would rule out a skip was lost.
    bool lacked_context = false; ///< CUDA was loaded, and no context was seen: the card may be broken.
    bool undrained = false;      ///< Its work on the device did not end, so a late fault may have been missed.
    Contention contention = Contention::none;
    std::uint64_t room = 0; ///< Where contention is suspected: the memory that the others left.
};

/// The attempts of these cases say nothing about them, so they must run again.
struct CasesReturned {
    std::vector<std::size_t> cases; ///< Ascending.
    bool divides = false;           ///< They must not all share a child again.
    std::string finding;            ///< If not empty, what compute-sanitizer found in some one of them.
    std::string note;               ///< For their results.
};

/// The child will start no more cases. Those that it has not begun can go elsewhere.
struct BatchYielded {};

/// The way that the child ended could hide a problem: it was stopped, or its failures account for its exit code.
struct EndInDoubt {};

/// The child and all of its descendants are gone.
struct BatchEnded {};

using BatchEvent = std::variant<CaseBegan, CaseFinished, CasesReturned, Problem, BatchYielded, EndInDoubt, BatchEnded>;

/// Runs batches. None of these calls delivers an event.
class Workers {
public:
    Workers() = default;
    Workers(const Workers&) = delete;
    Workers& operator=(const Workers&) = delete;
    Workers(Workers&&) = delete;
    Workers& operator=(Workers&&) = delete;
    virtual ~Workers() = default;

    /// Whether the host and a card have room for the batch. If so, `start` comes next.
    virtual bool reserve(const Batch& batch) = 0;

    virtual void start(BatchId id, const Batch& batch) = 0;

    /// Takes up to `count` cases from the end of a batch, which its child will then never start.
    virtual std::vector<std::size_t> take_back(BatchId id, std::size_t count) = 0;

    /// Whether the child has loaded CUDA.
    virtual bool uses_gpu(BatchId id) = 0;

    /// Whether the child's card has been at work lately.
    virtual bool card_is_busy(BatchId id) = 0;

    /// How many cards have no child.
    virtual std::size_t idle_cards() = 0;

    /// Whether time is left for another diagnosis.
    virtual bool may_diagnose() = 0;

    /// Kills what the children of a fixture's set-up left running.
    virtual void release(std::size_t suite) = 0;

    virtual void stop(BatchId id) = 0;
};

} // namespace testd
