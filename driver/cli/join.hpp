// `run --join`: this host takes a share of one run.
#pragma once

#include "cli/options.hpp"
#include "fleet/line.hpp"

namespace testd {

struct JoinOptions {
    std::string host_name;
    double patience_s = 300;
};

OptionList join_options(Options& options, JoinOptions& own);

/// Throws UsageError for an option that cannot go with `option`, which shares a run among hosts.
void check_joinable(const Options& options, std::string_view option, const std::string& report_to);

/// Makes the CMake build folders among the targets work where they lie, if they were built elsewhere.
void adopt_copied_builds(const Selection& selection);

/// Returns the run once it is over, and has been shown and reported.
Run run_joined(const Options& options, const JoinOptions& own);

} // namespace testd
