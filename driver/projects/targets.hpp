// Turns the targets of a request into suites.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

/// Checks the request and its targets as far as that starts no program. Throws UsageError.
void check_targets(const Selection& selection);

/// Checks them too. A build folder's own tool is asked for its tests.
std::vector<Suite> resolve_targets(const Selection& selection);

} // namespace testd
