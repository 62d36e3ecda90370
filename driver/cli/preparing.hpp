// What `run` and `submit` do before a request exists as a run.
#pragma once

#include "cli/command.hpp"

namespace testd {

/// Takes the cases of `--from-run`, and builds. Returns false if nothing is left to run, having said so.
bool prepare_request(Options& options);

} // namespace testd
