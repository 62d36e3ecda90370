// The one stream of events that a run sends to the store, the terminal and the API.
#pragma once

#include "model/run.hpp"
#include "model/suite.hpp"

#include <functional>
#include <variant>

namespace testd {

struct PlannedSuite {
    Suite suite;
    std::vector<std::string> cases;
};

/// The selected cases. A result's `index` counts through them, suite after suite.
struct Plan {
    std::vector<PlannedSuite> suites;

    [[nodiscard]] std::size_t total() const {
        std::size_t count = 0;
        for (const auto& planned : suites) count += planned.cases.size();
        return count;
    }
};

/// Sent several times a second, so that a display stays current during a long case.
struct Heartbeat {
    std::size_t total = 0;
    std::string oldest_case; ///< The case in flight that started first, if that is known.
};

using Event = std::variant<Provenance, Plan, CaseResult, Problem, Heartbeat>;
using EventSink = std::function<void(Event)>;

/// Makes one visitor of several lambdas.
template <class... Handlers>
struct Overloaded : Handlers... {
    using Handlers::operator()...;
};

} // namespace testd
