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

/// Makes a finished run `running` again, within the caller's transaction. Its results and problems stay.
void reopen_run(Store& store, RunId run);

/// Marks the run's failures that have no mark yet, and counts the new ones.
void mark_failures(Database& database, RunId run);

/// Adds a finished run's benchmarks to their series.
void add_points(Store& store, const Run& run);

/// Reads the columns of `failures` from `mark` to `last_good_commit`, and then `untested`.
void read_mark(Rows& row, MarkedFailure& failure);

/// Marks again the failures of later runs, now that this one stands before them.
void mark_later_failures(Database& database, RunId run);

/// Throws UsageError if there is no such run.
std::string project_of_run(Database& database, RunId run);

/// In the order of their numbers.
std::vector<ChildLife> read_children(Database& database, RunId run);

CaseKey case_key(Database& database, std::int64_t case_id);

} // namespace testd
