// Brings the build folders of a request up to date.
#pragma once

#include "model/request.hpp"

namespace testd {

/// Whether `build_targets` would find a folder. It starts no process.
bool can_build(const Selection& selection);

/// Builds each folder that is a target or holds one, with its output on stderr. Throws UsageError if there is none, or
/// a build fails.
void build_targets(const Selection& selection);

} // namespace testd
