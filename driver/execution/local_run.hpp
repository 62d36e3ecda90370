// A run whose cases all run on this machine.
#pragma once

#include "model/event.hpp"
#include "process/control.hpp"
#include "store/store.hpp"

namespace testd {

/// Lists the suites, plans the run, and returns when every selected case has its verdict.
CaseCounts run_here(Store& store, RunId run, const std::vector<Suite>& suites, const RunRequest& request,
                    Control& control, const EventSink& events);

} // namespace testd
