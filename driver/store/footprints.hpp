// Keeps the footprints of `--changed`, each under its key and with the run that left it.
#pragma once

#include "impact/footprint.hpp"
#include "store/store.hpp"

namespace testd {

/// `is_reported` means that they came with a token that may only report. Of each key and branch, those of the latest
/// few runs are kept.
void add_footprints(Store& store, RunId run, const std::vector<StoredFootprint>& footprints, bool is_reported = false);

/// For each key those of that branch, of the main branch and of the latest run, in that order and newest first.
std::vector<StoredFootprint> find_footprints(Store& store, const std::vector<std::string>& keys,
                                             const std::string& project, const std::string& branch);

std::vector<StoredFootprint> footprints_of(Store& store, RunId run);

void forget_reported_footprints(Store& store);

} // namespace testd
