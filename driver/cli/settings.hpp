// Gives a command the options that its flags did not: from a CMake preset, a profile, and [run] of gpu-testd.toml.
#pragma once

#include "cli/command.hpp"
#include "model/service.hpp"

#include <set>

namespace testd {

/// `given` holds the options that flags have set. Throws UsageError.
void apply_settings(const Subcommand& chosen, const std::vector<Subcommand>& commands, std::set<const Option*> given,
                    Options& options);

/// The daemon's `SettingsApplier`. It keeps only the request, so options such as `junit` and `upload`, which are for
/// the one who submits, have no effect on the daemon.
void apply_submitted_settings(Submission& submission, const std::set<std::string>& given);

} // namespace testd
