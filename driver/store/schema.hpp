// Opens a store: makes the file, checks that it is ours, and gives it its tables.
#pragma once

#include "store/sqlite.hpp"

#include <span>

namespace testd {

/// SQL scripts. The N-th makes format N of the one before.
using Migrations = std::span<const char* const>;
Migrations migrations();

const char* second_format();

/// A file that is no store, or is one from a newer release, is refused and left as it was. One of an older format N is
/// copied to PATH.format-N, and then brought up to date, one format a transaction.
Database open_database(const std::string& path, Migrations steps = migrations());

/// Makes or replaces that file, whole or not at all, for its owner alone.
void copy_database(Database& database, const std::string& path);

/// Whether SQLite's write-ahead log is safe on a file system of this `statfs` type. It needs memory that all users
/// share, which hosts that mount one network folder do not have.
bool supports_write_ahead_log(std::int64_t file_system_type);

} // namespace testd
