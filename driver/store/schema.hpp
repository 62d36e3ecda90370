// Opens a store: makes the file, checks that it is ours, and gives it its tables.
#pragma once

#include "store/sqlite.hpp"

namespace testd {

/// A file that is no store, or is one from a newer release, is refused and left as it was.
Database open_database(const std::string& path);

/// Whether SQLite's write-ahead log is safe on a file system of this `statfs` type. It needs memory that all users
/// share, which hosts that mount one network folder do not have.
bool supports_write_ahead_log(std::int64_t file_system_type);

} // namespace testd
