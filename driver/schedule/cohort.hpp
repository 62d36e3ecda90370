// A cohort is the cases that had their first attempts in one process, and so may have affected each other. When a whole
// unit needs a new child after a crash, that child's cases stay in the same cohort.
#pragma once

#include "schedule/batch.hpp"

#include <map>
#include <set>

namespace testd {

struct Cohort {
    Cases ran;                     ///< In the order in which they finished.
    Cases sound;                   ///< Those that passed or skipped, and left the device idle.
    Cases not_set_up;              ///< Merged cases whose set-up went wrong after other cases had run.
    Cases next;                    ///< The case that was to come when its child ended, if one was.
    std::set<std::size_t> open;    ///< Failures that have no verdict yet.
    std::vector<Problem> problems; ///< Problems that merging may have caused, and that are not yet confirmed.
    std::size_t children = 0;      ///< Its children that are running, or are queued to take over.
    bool end_in_doubt = false;
    bool is_red = false;     ///< One of its cases fails the run.
    bool is_crowded = false; ///< Other children on the GPU may have caused one of its failures.
    bool is_replaying = false;
    bool replay_was_clean = false;
};

/// Each cohort is known by the `BatchId` of its first child.
using Cohorts = std::map<BatchId, Cohort>;

} // namespace testd
