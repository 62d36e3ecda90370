// The commit graph of each project, and the one order of runs that follows from it.
//
// Runs are ordered by their `rank`, and then by their ids. A commit's rank is its time, raised where needed to exceed
// its parents'. A commit of which only the name is known, and a run with no commit, rank by their first arrival.
#pragma once

#include "model/run.hpp"
#include "store/sqlite.hpp"

#include <span>

namespace testd {

using CommitId = std::int64_t;

/// Where a run stands in that order.
struct Position {
    std::int64_t rank = std::numeric_limits<std::int64_t>::max();
    RunId run = 0;

    auto operator<=>(const Position&) const = default;
};

/// Throws UsageError if there is no such run.
Position position_of(Database& database, RunId run);

/// Adds `commits` to the graph, and gives the run the place of the first. With none, the run's commit is only a name.
void place_run(Database& database, RunId run, std::span<const Commit> commits);

/// The run's commit and its nearest ancestors, for its report.
std::vector<Commit> stored_ancestry(Database& database, RunId run);

struct StoredCommit {
    std::int64_t rank = 0;
    CommitId id = 0;
    bool is_known = false; ///< The store has its time and its parents, not only its name.

    auto operator<=>(const StoredCommit& other) const { return std::tie(rank, id) <=> std::tie(other.rank, other.id); }
};

StoredCommit stored_commit(Database& database, CommitId id);
std::vector<StoredCommit> parents_of(Database& database, CommitId id);

/// How many ancestors of `later` are neither among `earlier` nor ancestors of those. Nothing if the graph has a gap
/// there.
std::optional<std::size_t> count_between(Database& database, std::span<const CommitId> earlier, CommitId later);

} // namespace testd
