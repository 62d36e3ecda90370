// --from-run, for `run` and `submit`.
#pragma once

#include "cli/command.hpp"

namespace testd {

/// With `--from-run`, narrows the request to the cases that went wrong in that run. Returns false if there are none,
/// having said so.
bool apply_from_run(Options& options);

} // namespace testd
