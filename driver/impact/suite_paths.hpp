// Tells a suite's inputs from the other paths that it touches: what it has made itself, and caches.
#pragma once

#include "impact/inputs.hpp"

#include <unordered_map>
#include <unordered_set>

namespace testd {

/// Without ".", ".." and doubled slashes. Only the file system knows where ".." leads after a link.
std::string normal_path(std::string_view text);

class SuitePaths {
public:
    explicit SuitePaths(const Inputs& inputs);

    void add_made(std::string path) { made_.insert(std::move(path)); }
    void add_link(std::string_view link, std::string_view target);

    /// Where the path leads through the links that the suite has made so far.
    [[nodiscard]] std::string through_links(std::string path) const;

    [[nodiscard]] bool is_input(const std::string& path) const;

private:
    [[nodiscard]] bool is_ignored(const std::string& path) const;

    const ProjectRoots* places_;
    std::vector<std::string> caches_;
    std::unordered_set<std::string> made_;
    std::unordered_map<std::string, std::string> links_;
};

} // namespace testd
