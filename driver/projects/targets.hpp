// Turns the targets of a request into suites.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

/// What a request that names no target is taken to mean. Empty if its folder does not tell.
std::vector<std::string> implied_targets(const Selection& selection);

/// Checks the request and its targets as far as that starts no program. Throws UsageError.
void check_targets(const Selection& selection);

/// Checks them too. A build folder's own tool is asked for its tests.
std::vector<Suite> resolve_targets(const Selection& selection);

} // namespace testd
