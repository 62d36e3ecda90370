// The commit and branch that a run tests.
#pragma once

#include <string>
#include <vector>

namespace testd {

struct Revision {
    std::string commit;
    std::string branch; ///< Empty when HEAD is detached.
};

/// Of the first of `folders` that lies in a git checkout.
Revision find_revision(const std::vector<std::string>& folders);

} // namespace testd
