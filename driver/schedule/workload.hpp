// One suite's share of an assignment, with all that its host and its history say about running it.
#pragma once

#include "model/suite.hpp"

namespace testd {

/// How a suite's cases are put into processes. A unit is what the project's own tool runs in one process.
enum class Arrangement : std::uint8_t {
    whole,  ///< The suite is one unit. Its cases run in order, and it has one process at a time.
    merged, ///< Each case is a unit. They share processes to save starts, and may be spread over several.
    split,  ///< The suite is one unit, and the user has asked for it to be spread.
};

struct WorkCase : Case {
    std::size_t index = 0; ///< `CaseResult::index`, if it is selected.
    CaseHistory history;
    bool is_declared = false;         ///< It is meant to fault or die.
    std::string quarantine;           ///< The reason, if it is in quarantine.
    std::vector<Property> properties; ///< Those that its project gives it.
};

/// Cases are known by their position in the suite's listing.
using Cases = std::vector<std::size_t>;

struct Workload {
    Suite suite;
    std::vector<WorkCase> cases; ///< All that were listed.
    Cases selected;              ///< Ascending.
    Arrangement arrangement = Arrangement::whole;
    std::size_t workers = 0;      ///< For a split pytest session, the most workers at once. Otherwise 0.
    std::optional<bool> uses_gpu; ///< Unknown unless earlier runs tell.
    Duration selection_time{};    ///< What a child with only some of the cases adds to its start.
    bool is_timed = false;        ///< Its children run on the first card, with no other beside them.
    bool diagnoses = false;       ///< Its faults can be rerun under compute-sanitizer.
    /// Its processes must reach their end even in a red run: to write coverage, or so that `--changed` can trust its
    /// passes.
    bool needs_every_end = false;
    std::vector<std::string> pinning_args;
};

} // namespace testd
