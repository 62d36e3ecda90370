// Lists suites, selects their cases and runs them on this host. It knows no store.
#pragma once

#include "model/event.hpp"
#include "process/control.hpp"

namespace testd {

struct CaseCounts {
    std::size_t matched = 0;  ///< By all shards together.
    std::size_t selected = 0; ///< By this one.
};

/// Gives one history a suite. It is called on another thread, while the suites are listed.
using HistorySearch = std::function<std::vector<SuiteHistory>()>;

/// The last event is a Provenance with the host and its GPUs. Several threads may be in here at once.
CaseCounts run_here(const std::vector<Suite>& suites, const RunRequest& request, const HistorySearch& find_histories,
                    Control& control, const EventSink& events);

} // namespace testd
