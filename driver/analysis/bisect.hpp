// The command that finds which of several commits broke a case.
#pragma once

#include "model/run.hpp"

namespace testd {

/// For a shell at the top of a checkout. Empty if the culprit is known, or if git could not look for it.
std::string bisect_command(const Run& run, const MarkedFailure& failure);

/// The command with one more option for each of its runs, such as the store that they go to.
std::string with_run_option(std::string command, std::string_view option, std::string_view value);

} // namespace testd
