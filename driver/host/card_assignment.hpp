// What a batch asks of the host's cards, and how its child is told of the ones that it got.
#pragma once

#include "gpu/pool.hpp"
#include "model/request.hpp"
#include "process/child.hpp"
#include "schedule/batch.hpp"

namespace testd {

Demand demand_of(const Workload& work, const Batch& batch);

/// Sets CUDA_VISIBLE_DEVICES, unless the suite or the run has, and the variables of CTest's resource groups.
void show_cards(const Suite& suite, const Selection& selection, const Tenant& tenant, const Grant& grant,
                Environment& environment);

/// See `has_light_contexts`.
inline void use_light_contexts(Environment& environment) { environment.emplace("CUDA_DEVICE_MAX_CONNECTIONS", "1"); }

/// Adds what NVML saw during the attempt: its peak memory, any sign of crowding, and for a benchmark, other processes.
void add_usage(Grant& grant, bool is_timed, bool is_sanitized, CaseFinished& finished);

} // namespace testd
