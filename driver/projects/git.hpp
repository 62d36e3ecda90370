// The source that a run tests, as git knows it.
#pragma once

#include "model/request.hpp"

#include <string>
#include <vector>

namespace testd {

struct Revision {
    std::string folder; ///< In the checkout. Empty if there is none.
    std::string commit;
    std::string branch; ///< Empty when HEAD is detached, unless GitHub Actions or GitLab CI names it.
};

/// Of the git checkout that holds the request's folder, or else its first target.
Revision revision_of(const RunRequest& request);

/// Of the first of `folders` that lies in a git checkout.
Revision find_revision(const std::vector<std::string>& folders);

/// The request's own, or the name of the git checkout that holds its folder or else its first target, or the name of
/// its folder. It starts no process.
std::string project_of(const RunRequest& request);

/// Whether tracked files differ from the commit.
bool is_modified(const Revision& revision);

/// The commit where HEAD left `branch`, and its nearest ancestors. Throws UsageError if there is none.
std::vector<std::string> merge_base_history(const Revision& revision, const std::string& branch);

} // namespace testd
