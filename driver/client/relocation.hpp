// CTest's lists of tests name the folder that a build was made in. These make them name a copy of it.
#pragma once

#include <filesystem>

namespace testd {

/// Whether a file of a build folder may hold such names.
bool may_list_tests(const std::filesystem::path& file, std::uint64_t bytes);

/// The text, with `folder` in each path that starts with `origin`.
std::string relocated(std::string_view text, std::string_view origin, std::string_view folder);

/// For a CMake build folder that was copied here, with its source or without. Returns where the lists pointed before,
/// or nothing if they needed no change.
std::string adopt_copied_build(const std::filesystem::path& folder);

} // namespace testd
