// The command that runs one case again.
#pragma once

#include "model/request.hpp"
#include "runner/batch.hpp"

namespace testd {

/// For a shell.
std::string reproducing_command(const SuitePlan& plan, const RunRequest& request, const std::string& name);

} // namespace testd
