// The steps of reading and writing that several files of the store share.
#pragma once

#include "model/history.hpp"
#include "store/store.hpp"

namespace testd {

inline std::int64_t column_of(Timestamp time) { return time.time_since_epoch().count(); }
inline Timestamp timestamp_of(std::int64_t column) { return Timestamp(std::chrono::milliseconds(column)); }
inline unsigned column_of(Status status) { return static_cast<unsigned>(status); }

std::string compress(std::string_view bytes);
std::string decompress(std::string_view frame);

/// Adds a queued run with that request, project, uid, origin and time of creation.
RunId insert_run(Database& database, const Run& run, const std::string& owner);

/// Finishes an unfinished run, within the caller's transaction.
void close_run(Store& store, Run run, const Conclusion& conclusion, Timestamp finished_at);

/// Marks the run's failures that have no mark yet, and counts the new ones.
void mark_failures(Database& database, RunId run);

/// Adds a finished run's benchmarks to their series.
void add_points(Store& store, const Run& run);

/// The first of "main", "master", "trunk" and "develop" that the project has a run of, or else its busiest of late.
std::string main_branch(Database& database, const std::string& project);

// A run is given as a `PastOutcome` of no case yet, with only its circumstances filled in.

inline constexpr std::string_view circumstance_columns =
    "runs.id, created_at, git_commit, git_modified, git_branch, runs.gpu_model, sanitizer";
PastOutcome read_circumstances(Rows& row);

/// The run itself, and then those that it is measured against, newest first: the earlier ones of its branch, and the
/// main branch's before them. All have its project, model of GPU and sanitizer.
std::vector<PastOutcome> lineage(Database& database, RunId run);

/// What became of the case in that run, but for the message.
std::optional<PastOutcome> outcome_in(Database& database, const PastOutcome& run, std::int64_t case_id);

CaseKey case_key(Database& database, std::int64_t case_id);

} // namespace testd
