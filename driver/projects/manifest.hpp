// gpu-testd.toml: suites with their settings, options for runs, and the cases that are in quarantine.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

inline constexpr const char* manifest_name = "gpu-testd.toml";
inline constexpr std::uint64_t max_manifest_bytes = std::uint64_t{16} << 20U;

/// One [[suite]]. Its path is a target, so it may turn out to be many suites.
struct ManifestSuite {
    Suite settings;
    std::string launcher;
    std::size_t jobs = 0;
    std::vector<std::string> labels;
    std::string place;      ///< "FILE:LINE"
    bool is_absent = false; ///< Its path lies outside the upload that the run is in.
};

/// One key of [run] or of a profile. It stands for the option of that name.
struct Setting {
    std::string name; ///< "allow-flaky"
    std::optional<bool> truth;
    std::vector<std::string> values;
    std::string place;
};

struct Manifest {
    std::vector<ManifestSuite> suites;
    std::vector<Setting> run;
    std::map<std::string, std::vector<Setting>> profiles; ///< By their names in lower case.
    std::vector<QuarantineEntry> quarantine;
};

/// Throws UsageError with the line at fault.
Manifest read_manifest(const std::string& path);

/// That of `selection.settings`, or an empty one.
Manifest settings_of(const Selection& selection);

/// The target itself if it is named like a manifest, or else where that folder would have one.
std::string manifest_path(const std::string& target);

/// That path, or an empty one if no file is there.
std::string manifest_at(const std::string& target);

/// The manifest that a target is or holds, or else the nearest in the working folder or above it, within its git
/// checkout. Empty if there is none.
std::string find_settings(const Selection& selection);

} // namespace testd
