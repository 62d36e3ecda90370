// Brings the build folders of a request up to date.
#pragma once

#include "model/request.hpp"
#include "process/control.hpp"

namespace testd {

/// Whether `build_targets` would find a folder. It starts no process.
bool can_build(const Selection& selection);

/// Throws UsageError if it would find none.
void check_build(const Selection& selection);

/// If the selection asks for it, builds each folder that is a target or holds one, with its output on stderr. Throws
/// UsageError if there is none, or a build fails.
void build_targets(const Selection& selection);

/// The same for a run with no terminal: the error has the end of the output, and a stop ends the build.
void build_targets(const Selection& selection, const Control& control);

} // namespace testd
