// The seam between deciding what runs and running it: batches of cases, and what comes back from them.
#pragma once

#include "model/event.hpp"
#include "schedule/workload.hpp"

#include <functional>
#include <variant>

namespace testd {

using BatchId = std::size_t;

/// The cases for one child. While a batch is queued it may hold more: the scheduler then cuts it into several.
struct Batch {
    std::size_t suite = 0;
    Cases cases; ///< Ascending.
    Purpose purpose = Purpose::first;
    /// The `Cohort` that this batch continues or replays. For an end check, that check's number.
    BatchId cohort = 0;
    Duration first_took{};   ///< For a rerun: how long the failed attempt took.
    bool own_card = false;   ///< No other child may be on its card.
    bool one_by_one = false; ///< Each case gets its own process.
    bool is_dealt = false;   ///< Its child gets a few cases at a time, and asks for more.
};

using BatchSink = std::function<void(Batch)>;

struct CaseBegan {
    std::size_t position = 0;
};

/// Evidence that our other children disturbed a case's GPU while it ran. False if there is none.
struct Crowding {
    bool is_plain = false; ///< They kept the GPU busy, or the case or the GPU showed a lack of memory.
    /// If they held much of the GPU's memory: the fewest bytes that they left for the case.
    std::optional<std::uint64_t> room;

    explicit operator bool() const { return is_plain || room; }
};

/// A case that could not be started finishes too, as `not_run`.
struct CaseFinished {
    std::size_t position = 0;
    Attempt attempt;
    bool was_first = false; ///< No other case had run in its process.
    /// It either failed or skipped: GoogleTest's stream shows both alike, and the XML report that tells was lost.
    bool maybe_skipped = false;
    bool lacked_context = false; ///< CUDA was loaded, and no context was seen: the card may be broken.
    bool undrained = false;      ///< Its work on the device did not end, so a late fault may have been missed.
    Crowding crowding;
};

/// These cases have no usable attempt, as when their GPU was broken, so they must run again.
struct CasesReturned {
    Cases cases;          ///< Ascending.
    bool divides = false; ///< They must not all share a child again.
    /// Something that one of these cases did, though which is unknown. It becomes a problem of the suite if none of
    /// them goes wrong in the smaller groups.
    std::optional<Problem> finding;
    std::string note; ///< For their results.
};

/// The child has run all that it was dealt, and waits for `Workers::extend`.
struct CasesWanted {};

/// The child will start no more cases. Those that it has not begun can go elsewhere.
struct BatchYielded {};

/// A failure in the teardown may have gone unseen. The child was stopped before it, or a failed case would have given
/// the same exit code.
struct EndInDoubt {};

/// The child and all of its descendants are gone.
struct BatchEnded {};

using BatchEvent = std::variant<CaseBegan, CaseFinished, CasesReturned, CasesWanted, Problem, Remark, LateProperties,
                                BatchYielded, EndInDoubt, ChildLife, BatchEnded>;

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

    /// The most bytes that the child could hold on its card.
    virtual std::uint64_t memory_room(BatchId id) = 0;

    /// Answers `CasesWanted`. With no cases the child ends.
    virtual void extend(BatchId id, const Cases& cases) = 0;

    /// Whether the suite needs one more child, which runs no case, to write pytest's reports for the whole session.
    virtual bool needs_closing(std::size_t suite) = 0;

    /// Has the child exit before its next case, if it can be told to. It then yields.
    virtual void cut_short(BatchId id) = 0;

    /// Whether the child's card has been at work lately.
    virtual bool card_is_busy(BatchId id) = 0;

    /// Kills what the children of a fixture's set-up left running.
    virtual void release(std::size_t suite) = 0;

    virtual void stop(BatchId id) = 0;
};

} // namespace testd
