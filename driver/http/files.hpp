// Files that are private to their owner, and are either whole on the disk or absent.
#pragma once

#include "process/fd.hpp"

#include <filesystem>

namespace testd {

/// Makes it, and those above it, if there is none.
std::filesystem::path private_folder(const std::filesystem::path& path);

/// Whether a relative path names something in the folder that it starts from, or that folder.
bool stays_inside(const std::filesystem::path& path);

Fd make_unnamed_file(const std::filesystem::path& folder);

/// Removes it even if a test has left parts read-only. A failure is ignored.
void remove_tree(const std::filesystem::path& path);

/// A file that is being written. It is removed unless it is published.
class Draft {
public:
    explicit Draft(std::filesystem::path destination);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    Draft(Draft&&) = delete;
    Draft& operator=(Draft&&) = delete;
    ~Draft();

    void write(std::string_view bytes);
    [[nodiscard]] const std::string& path() const { return path_; }

    /// When this returns the file would survive a power cut. If the destination is there already, that one stays.
    void publish();

private:
    std::filesystem::path destination_;
    std::string path_;
    Fd file_;
};

} // namespace testd
