// Turns the targets of a request into suites.
#pragma once

#include "model/run.hpp"
#include "model/suite.hpp"

namespace testd {

/// Throws UsageError for a request that cannot be run, or a target that is missing or is not executable.
std::vector<Suite> resolve_targets(const RunRequest& request);

} // namespace testd
