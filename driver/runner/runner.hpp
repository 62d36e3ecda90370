// Runs planned suites in real children until every selected case has its verdict.
#pragma once

#include "frameworks/adapter.hpp"
#include "gpu/inventory.hpp"
#include "model/event.hpp"
#include "process/control.hpp"
#include "runner/batch.hpp"

#include <future>

namespace testd {

struct RunPlan {
    std::vector<SuitePlan> suites;
    std::vector<std::unique_ptr<Adapter>> adapters; ///< One for each suite.
    std::size_t total = 0;
};

/// The first child does not wait for the inventory: it takes the caller's first device. `on_inventory` is called once
/// that is there, unless the run is over sooner.
void run_plan(const RunPlan& plan, const RunRequest& request, const std::shared_future<Inventory>& inventory,
              const std::function<void()>& on_inventory, Control& control, const EventSink& events);

} // namespace testd
