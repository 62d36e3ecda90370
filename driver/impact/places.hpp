// The folders of a project, and paths and texts that do not depend on where those lie.
#pragma once

#include "model/suite.hpp"

namespace testd {

class ProjectRoots {
public:
    /// The checkout, and the suite's build folder or own folder if that lies outside it.
    ProjectRoots(const Suite& suite, const Selection& selection);

    /// Either may be empty.
    [[nodiscard]] const std::array<std::string, 2>& roots() const { return roots_; }

    /// The text with a mark in the place of each root.
    [[nodiscard]] std::string portable(std::string_view text) const;

    /// The reverse, for a path.
    [[nodiscard]] std::string local(std::string_view path) const;

    /// Whether a portable path lies in the project.
    static bool is_inside(std::string_view path) { return path.starts_with(mark); }

    /// A portable path as a user would write it.
    [[nodiscard]] std::string shown(std::string_view path) const;

private:
    static constexpr char mark = '\x01';

    std::array<std::string, 2> roots_;
};

} // namespace testd
