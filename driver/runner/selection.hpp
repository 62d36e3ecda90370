// Chooses the cases of a run from those that were listed.
#pragma once

#include "model/run.hpp"
#include "runner/batch.hpp"
#include "runner/sharding.hpp"

namespace testd {

struct Selection {
    SuitePlan plan;
    std::size_t matched = 0; ///< The cases that all shards together would run.
};

/// Applies the request's filters, `rerun_failed` and shard.
Selection select_cases(const Suite& suite, std::vector<Case> cases, const SuiteHistory& history,
                       const RunRequest& request, const Sharding& sharding);

/// The error for a request that matches no case.
std::string describe_no_match(const RunRequest& request);

} // namespace testd
