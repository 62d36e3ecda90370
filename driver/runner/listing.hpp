// Learns the cases of suites, several at a time.
#pragma once

#include "frameworks/adapter.hpp"
#include "model/run.hpp"
#include "process/control.hpp"

namespace testd {

struct ListedSuite {
    Suite suite;
    std::unique_ptr<Adapter> adapter;
    std::vector<Case> cases;
    std::optional<Problem> problem; ///< Why it has no cases.
};

/// Returns early, with some suites empty, if `control` asks for a stop.
std::vector<ListedSuite> list_suites(const std::vector<Suite>& suites, const RunRequest& request, Control& control);

/// The processors that this process may use.
std::size_t processor_count();

} // namespace testd
