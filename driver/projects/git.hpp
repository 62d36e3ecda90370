// The source that a run tests, as git knows it.
#pragma once

#include "model/run.hpp"

#include <filesystem>
#include <string>
#include <vector>

namespace testd {

/// The top of the git checkout that holds an absolute path, or an empty path. It starts no process.
std::filesystem::path checkout_around(std::filesystem::path path);

struct Revision {
    std::string folder; ///< The top of the checkout. Empty if there is none.
    std::string commit;
    std::string branch; ///< Empty when HEAD is detached, unless GitHub Actions or GitLab CI names it.
    // Only `revision_of` gives the rest.
    std::vector<Commit> commits; ///< `ancestry_of` the commit that the request is filed under.
    bool can_build = false;
};

/// Of the git checkout that holds the request's folder, or else its first target.
Revision revision_of(const RunRequest& request);

/// Of the first of `folders` that lies in a git checkout.
Revision find_revision(const std::vector<std::string>& folders);

/// The commit, or HEAD if that is empty, and then its nearest ancestors. A shallow clone still names the parents that
/// it lacks. Empty if git does not know the commit.
std::vector<Commit> ancestry_of(const Revision& revision, const std::string& commit);

/// Fills in the source of a run, all but whether it is modified.
void file_under(Provenance& provenance, const Revision& revision, const Filing& filing);

/// The request's own, or the name of the git checkout that holds its folder or else its first target, or the name of
/// its folder. It starts no process.
std::string project_of(const RunRequest& request);

/// Whether tracked files differ from the commit.
bool is_modified(const Revision& revision);

/// The commit where HEAD left `branch`, and its nearest ancestors. Empty if git finds none.
std::vector<std::string> merge_base_history(const Revision& revision, const std::string& branch);

} // namespace testd
