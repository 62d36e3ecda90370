// Runs planned suites in real children until every selected case has its verdict.
#pragma once

#include "frameworks/adapter.hpp"
#include "gpu/inventory.hpp"
#include "model/event.hpp"
#include "process/control.hpp"
#include "runner/batch.hpp"

namespace testd {

struct RunPlan {
    std::vector<SuitePlan> suites;
    std::vector<std::unique_ptr<Adapter>> adapters; ///< One for each suite.
    std::size_t total = 0;
};

void run_plan(const RunPlan& plan, const RunRequest& request, const Inventory& inventory, Control& control,
              const EventSink& events);

} // namespace testd
