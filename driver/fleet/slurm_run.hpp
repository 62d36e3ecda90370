// Runs suites through Slurm: has a task list them, plans the run, and carries the coordinator's orders to the tasks.
#pragma once

#include "model/event.hpp"
#include "process/control.hpp"

namespace testd {

/// `histories` has one for each suite. The last event is a Provenance with the nodes and their GPUs.
CaseCounts run_on_slurm(const std::vector<Suite>& suites, std::vector<SuiteHistory> histories,
                        const RunRequest& request, Control& control, const EventSink& events);

} // namespace testd
