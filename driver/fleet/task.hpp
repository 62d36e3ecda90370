// One Slurm task: runs the parts that it is given, on its node, and reports through the spool. It knows no store.
#pragma once

#include "fleet/spool.hpp"
#include "process/control.hpp"

namespace testd {

/// Returns the exit status, once the task is dismissed or stopped, or the run is gone.
int run_task(const Spool& spool, std::size_t number, Control& control);

} // namespace testd
