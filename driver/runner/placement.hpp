// What a batch asks of the host's cards, and how its child is told of the ones that it got.
#pragma once

#include "gpu/pool.hpp"
#include "model/request.hpp"
#include "process/child.hpp"
#include "runner/batch.hpp"

namespace testd {

Demand demand_of(const SuitePlan& plan, const Batch& batch);

/// Sets CUDA_VISIBLE_DEVICES, unless the suite or the request has, and the variables of CTest's resource groups.
void show_cards(const Suite& suite, const RunRequest& request, const Tenant& tenant, const Grant& grant,
                Environment& environment);

/// Whether the attempt went wrong in a way that others on its card can cause.
Contention contention_in(const CaseFinished& finished, const Usage& usage);

} // namespace testd
