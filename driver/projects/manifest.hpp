// gpu-testd.toml: suites with their settings, and the cases that are meant to fault or die.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

inline constexpr const char* manifest_name = "gpu-testd.toml";

/// One [[suite]]. Its path is a target, so it may turn out to be many suites.
struct ManifestSuite {
    Suite settings;
    std::string launcher;
    std::vector<std::string> labels;
    std::string place; ///< "FILE:LINE"
};

/// Throws UsageError with the line at fault.
std::vector<ManifestSuite> read_manifest(const std::string& path);

} // namespace testd
