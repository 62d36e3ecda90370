// Chooses the cases of a run from those that were listed. `run`, `list`, `compare` and the daemon all plan here.
#pragma once

#include "model/event.hpp"
#include "plan/catalog.hpp"

namespace testd {

struct Planning {
    Plan plan;
    std::vector<Problem> problems; ///< Of the listing.
    std::size_t matched = 0;       ///< The cases that all shards together would run.

    /// The problem of a target that could not be loaded, which makes the whole call a wrong one.
    [[nodiscard]] const Problem* load_problem() const;
};

/// Passes each suite's cases through the stages: filter, shard, failed. Then it adds the fixtures that they need.
/// `histories` is empty, or has one for each suite.
Planning make_plan(Catalog catalog, const std::vector<SuiteHistory>& histories, const Selection& selection);

/// The error for a selection that matches no case.
std::string describe_no_match(const Selection& selection);

} // namespace testd
