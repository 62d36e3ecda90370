// Learns the cases of suites, several at a time.
#pragma once

#include "frameworks/adapter.hpp"
#include "model/run.hpp"
#include "process/control.hpp"
#include "runner/probed_child.hpp"

namespace testd {

struct ListedSuite {
    Suite suite;
    std::unique_ptr<Adapter> adapter;
    std::vector<Case> cases;
    std::optional<Problem> problem; ///< Why it has no cases, or lacks some.
};

/// Returns early, with some suites empty, if `control` asks for a stop. If there is one suite, and the child that
/// listed it can go on to run cases, that child goes into `waiting_child`.
std::vector<ListedSuite> list_suites(const std::vector<Suite>& suites, const RunRequest& request, Control& control,
                                     std::unique_ptr<ProbedChild>* waiting_child = nullptr);

/// The processors that this process may use.
std::size_t processor_count();

} // namespace testd
