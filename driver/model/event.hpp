// The one stream of events that a run sends to the store, the terminal and the API.
#pragma once

#include "model/run.hpp"
#include "model/suite.hpp"

#include <functional>
#include <variant>

namespace testd {

struct PlannedCase {
    std::size_t index = 0;    ///< Its place among the run's cases.
    std::size_t position = 0; ///< Its place in its suite's listing.
    std::string name;
    CaseHistory history;
    std::size_t group = 0; ///< `Case::group`
};

struct PlannedSuite {
    Suite suite;
    std::vector<PlannedCase> cases;
    std::optional<bool> uses_gpu; ///< If earlier runs tell.
};

/// The selected cases. Their `index` counts through them, suite after suite.
struct Plan {
    std::vector<PlannedSuite> suites;

    [[nodiscard]] std::size_t total() const {
        std::size_t count = 0;
        for (const auto& planned : suites) count += planned.cases.size();
        return count;
    }
};

struct CaseCounts {
    std::size_t matched = 0;  ///< By all shards together.
    std::size_t selected = 0; ///< By this one.
};

/// A line for the run's summary, which changes no verdict.
struct Remark {
    std::string text;
};

/// What a framework told of a case only when its process ended. It may come before or after the case's result.
struct LateProperties {
    std::size_t index = 0;
    std::vector<Property> properties;
};

/// Sent several times a second, so that a display stays current during a long case.
struct Heartbeat {
    std::size_t total = 0;
    std::string oldest_case; ///< The case in flight that started first, if that is known.
    std::string output;      ///< Whole lines that the children have printed since the last, if the run shows them.
};

using Event = std::variant<Provenance, Plan, CaseResult, Problem, Remark, LateProperties, ChildLife, Heartbeat>;
using EventSink = std::function<void(Event)>;

/// Makes one visitor of several lambdas.
template <class... Handlers>
struct Overloaded : Handlers... {
    using Handlers::operator()...;
};

} // namespace testd
