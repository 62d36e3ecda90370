// CMake's test presets, from CMakePresets.json and CMakeUserPresets.json.
#pragma once

#include "projects/manifest.hpp"

namespace testd {

struct TestPreset {
    std::string build_folder;
    std::vector<std::string> variables; ///< NAME=VALUE
    std::vector<Setting> settings;
};

/// Throws UsageError, also for a preset with a field that could change a verdict and has no equal here.
TestPreset read_test_preset(const std::string& source_folder, const std::string& name);

} // namespace testd
