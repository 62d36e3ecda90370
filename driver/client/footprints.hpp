// Shares the footprints of `--changed` through a daemon.
#pragma once

#include "client/transport.hpp"
#include "impact/footprint.hpp"
#include "model/run.hpp"

namespace testd {

std::vector<StoredFootprint> fetch_footprints(Transport& daemon, const std::vector<std::string>& keys,
                                              const std::string& project, const std::string& branch);

/// `run` is the daemon's number for the run that left them.
void send_footprints(Transport& daemon, RunId run, const std::vector<StoredFootprint>& footprints);

} // namespace testd
