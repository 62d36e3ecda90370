// What a host found when it listed the suites of a run.
#pragma once

#include "model/suite.hpp"

namespace testd {

struct ListedSuite {
    Suite suite;
    std::vector<Case> cases;
    std::optional<Problem> problem; ///< Why it has no cases, or lacks some.
    bool is_unlisted = false;       ///< The run was stopped first, so it may well have cases.
};

using Catalog = std::vector<ListedSuite>;

} // namespace testd
