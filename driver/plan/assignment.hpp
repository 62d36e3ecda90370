// A part of a plan that one host runs. It holds names and no command, so it can cross a network.
#pragma once

#include "model/event.hpp"

#include <span>

namespace testd {

struct AssignedSuite {
    std::string name;
    std::vector<PlannedCase> cases;
    std::optional<bool> uses_gpu;
};

struct Assignment {
    std::vector<AssignedSuite> suites;
};

Assignment assign_all(const Plan& plan);

/// The cases with those indices, which are ascending, and the set-ups and clean-ups of the fixtures that they need.
Assignment assign(const Plan& plan, std::span<const std::size_t> indices);

} // namespace testd
