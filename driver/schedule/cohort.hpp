// The first attempts that belong together: those of one child, or of all the children that took turns at a whole unit.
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
    std::vector<Problem> problems; ///< Those that merging may have caused.
    std::size_t children = 0;      ///< Running, or queued to take over.
    bool end_in_doubt = false;
    bool is_red = false;     ///< One of its cases fails the run.
    bool is_crowded = false; ///< One of its failures may be the doing of others on its card.
    bool is_replaying = false;
    bool replay_was_clean = false;
};

/// By the number of their first child.
using Cohorts = std::map<BatchId, Cohort>;

} // namespace testd
