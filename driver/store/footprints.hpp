// Keeps the records of `--changed`. To the store they are bytes under a key.
#pragma once

#include "store/store.hpp"

namespace testd {

/// Of one key, only this many are kept, and the oldest goes first.
inline constexpr std::size_t footprints_kept = 8;

/// `reported` means that it came with a token that may only report.
void add_footprint(Store& store, RunId run, const std::string& key, std::string_view bytes, bool reported);

/// Newest first.
std::vector<std::string> find_footprints(Store& store, const std::string& key, bool with_reported);

} // namespace testd
