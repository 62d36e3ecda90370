// The command that runs one case again.
#pragma once

#include "model/request.hpp"
#include "schedule/workload.hpp"

namespace testd {

/// Its words are quoted for a shell.
std::string reproducing_command(const Workload& work, const RunRequest& request, const std::string& name);

} // namespace testd
