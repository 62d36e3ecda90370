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
    std::unique_ptr<ProbedChild> waiting_child; ///< It has collected the cases, and can run a batch.
    /// The controller of a split pytest session. It waits to write the session's reports.
    std::unique_ptr<ProbedChild> controller;
    bool counts_coverage = false;
    SuiteTraces* traces = nullptr; ///< Where the traces of its children go, if they are traced.
};

/// What a child of the suite has, before its framework's adapter and its card add theirs.
Environment child_environment(const Suite& suite, const Selection& selection);

/// Returns one for each suite. Some are empty if `control` asks for a stop. `traces` is empty, or has one for each too.
std::vector<Program> list_programs(const std::vector<Suite>& suites, const RunRequest& request, Control& control,
                                   const std::vector<SuiteTraces*>& traces = {}, bool one_at_a_time = false);

/// What `-j` says, or else the processors that this process may use.
std::size_t most_lanes(const Placement& placement);

} // namespace testd
