// Keeps a store small, and keeps copies of it. Both work while other processes use it.
#pragma once

#include "model/history.hpp"
#include "store/store.hpp"

namespace testd {

/// A run goes if either rule says so. One that is unfinished, or not yet reported, always stays.
struct PruneRules {
    std::optional<Timestamp> finished_before;
    std::optional<std::uint64_t> max_bytes; ///< The oldest go first, but never the latest.
    std::string project;                    ///< Only its runs may go. Empty for any.
    bool dry_run = false;
};

/// A dry run names exactly the runs that the real one would delete. On a full disk the store's file is replaced, and
/// `store` is then of no further use.
Pruning prune(Store& store, const PruneRules& rules);

/// Makes or replaces that file, whole or not at all.
void back_up(Store& store, const std::string& path);

} // namespace testd
