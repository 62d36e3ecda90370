// Learns the cases of suites, several at a time.
#pragma once

#include "host/probed_child.hpp"
#include "plan/catalog.hpp"
#include "process/control.hpp"

namespace testd {

/// A suite as its host knows it.
struct Program {
    ListedSuite listed;
    std::unique_ptr<Adapter> adapter;
    std::unique_ptr<ProbedChild> waiting_child; ///< It has listed the cases, and can run the first batch.
    bool counts_coverage = false;
};

/// Returns one for each suite. Some are empty if `control` asks for a stop.
std::vector<Program> list_programs(const std::vector<Suite>& suites, const RunRequest& request, Control& control);

/// The processors that this process may use.
std::size_t processor_count();

} // namespace testd
