// Runs planned suites in real children until every selected case has its verdict.
#pragma once

#include "frameworks/adapter.hpp"
#include "gpu/inventory.hpp"
#include "model/event.hpp"
#include "process/control.hpp"
#include "runner/batch.hpp"
#include "runner/probed_child.hpp"

#include <future>

namespace testd {

struct RunPlan {
    std::vector<SuitePlan> suites;
    std::vector<std::unique_ptr<Adapter>> adapters; ///< One for each suite.
    std::size_t total = 0;
    std::shared_future<Inventory> inventory;
    std::string sanitizer;                      ///< The path of compute-sanitizer, if any batch is to run under it.
    std::unique_ptr<ProbedChild> waiting_child; ///< It has listed the only suite, and can run its first batch.
};

/// The first child does not wait for the inventory: it takes the caller's first device. `on_inventory` is called once
/// that is there, unless the run is over sooner. Returns what is wrong with each card that was found unusable. If
/// that is all of them, the cases that were left are `not_run`.
std::vector<std::string> run_plan(RunPlan& plan, const RunRequest& request, const std::function<void()>& on_inventory,
                                  Control& control, const EventSink& events);

} // namespace testd
