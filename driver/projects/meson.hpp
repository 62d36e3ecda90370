// A Meson build folder, turned into suites as `meson test` would run it.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

bool is_meson_folder(const std::string& folder);

/// Throws UsageError.
std::vector<Suite> read_meson_folder(const std::string& folder, const Selection& selection);

} // namespace testd
