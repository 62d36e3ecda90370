// Finds the files in a folder that are new or changed, at a cost that does not grow with those that are not.
#pragma once

#include "process/fd.hpp"

#include <filesystem>
#include <map>
#include <set>

namespace testd {

class ChangedFiles {
public:
    /// The paths of those under `root` since the last call. Links are left out: one could name any file of the user's.
    std::set<std::string> take(const std::string& root);

private:
    /// The files and folders that may have changed. It is `root` alone unless the kernel can tell.
    std::set<std::string> suspects(const std::string& root);
    void look_at(const std::filesystem::directory_entry& entry, std::set<std::string>& changed);

    std::map<std::string, std::pair<std::filesystem::file_time_type, std::uintmax_t>> seen_;
    Fd notices_;                         ///< Of inotify. A user may have only a few, so a small folder does without.
    std::map<int, std::string> watched_; ///< Every folder, by its number in `notices_`.
};

} // namespace testd
