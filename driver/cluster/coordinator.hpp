// Runs suites as Slurm tasks, and makes one stream of events of their reports. This host needs no GPU.
#pragma once

#include "cluster/slurm.hpp"
#include "runner/here.hpp"

namespace testd {

/// As `run_here`. Throws if Slurm rejects the jobs or keeps losing them, once every planned case has a verdict.
CaseCounts run_on_slurm(const std::vector<Suite>& suites, const RunRequest& request,
                        const HistorySearch& find_histories, Control& control, const EventSink& events);

} // namespace testd
