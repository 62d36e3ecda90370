// Sends runs that were made here to a central daemon. The store remembers those that have yet to arrive.
#pragma once

#include "cli/common.hpp"
#include "client/transport.hpp"
#include "impact/footprint.hpp"

namespace testd {

/// --report-to. It leaves the URL in the one spelling that the store knows it by.
Option report_to_option(std::string& url);

/// Sends the finished runs that wait for `url`, oldest first, and says on stderr what became of them. False if any is
/// left.
bool send_unsent_runs(Store& store, const std::string& url);

/// A failure is only told: it changes no verdict.
void share_footprints(Transport& daemon, RunId run, const std::vector<StoredFootprint>& footprints);

} // namespace testd
