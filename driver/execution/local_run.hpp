// A run whose cases all run on this machine.
#pragma once

#include "impact/sparing_host.hpp"
#include "store/store.hpp"

namespace testd {

struct LocalOutcome {
    CaseCounts counts;
    std::vector<StoredFootprint> footprints; ///< To be stored with the run.
};

/// Lists the suites, plans the run, and returns when every selected case has its verdict.
LocalOutcome run_here(Store& store, RunId run, const std::vector<Suite>& suites, const RunRequest& request,
                      Host& machine, const Control& control, const EventSink& events);

/// The footprints of the store, which may be null, and then those of the daemons at those URLs. All outlive the result.
/// A daemon that cannot be asked costs only time, so `on_trouble` is told and the search goes on.
FootprintSource footprint_source(Store* store, std::vector<std::string> daemons, const RunRequest& request,
                                 std::function<void(const std::string&)> on_trouble);

/// With all that `--changed` needs to know of the suites' latest runs.
std::vector<SuiteHistory> histories_for(Store& store, const std::vector<Suite>& suites, RunRequest request);

} // namespace testd
