// A CMake build folder, turned into suites as CTest would run it.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

bool is_ctest_folder(const std::string& folder);

/// Throws UsageError.
std::vector<Suite> read_ctest_folder(const std::string& folder, const RunRequest& request);

} // namespace testd
