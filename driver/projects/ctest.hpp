// A CMake build folder, turned into suites as CTest would run it.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

/// A value in the text of a CMakeCache.txt. Empty if it has none.
std::string_view cmake_setting(std::string_view cache, std::string_view name);

bool is_ctest_folder(const std::string& folder);

/// Throws UsageError.
std::vector<Suite> read_ctest_folder(const std::string& folder, const Selection& selection);

} // namespace testd
