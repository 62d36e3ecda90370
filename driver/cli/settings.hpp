// Gives a command the options that its flags did not: from a CMake preset, a profile, and [run] of gpu-testd.toml.
#pragma once

#include "cli/command.hpp"

#include <set>

namespace testd {

/// `given` holds the options that flags have set. Throws UsageError.
void apply_settings(const Subcommand& chosen, const std::vector<Subcommand>& commands, std::set<const Option*> given,
                    Options& options);

} // namespace testd
