#include "store/sqlite.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <cstring>

namespace testd {
namespace {

constexpr int busy_timeout_ms = 60'000;

[[noreturn]] void fail(sqlite3* connection, std::string_view path = "") {
    const int code = sqlite3_errcode(connection);
    const int system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(connection) : 0;
    throw StoreError(
        fmt::format("cannot use the store {}: {}{}", path.empty() ? sqlite3_db_filename(connection, "main") : path,
                    sqlite3_errmsg(connection), system != 0 ? fmt::format(" ({})", std::strerror(system)) : ""),
        code);
}

void try_to_run(sqlite3* connection, const char* sql) { sqlite3_exec(connection, sql, nullptr, nullptr, nullptr); }

} // namespace

Rows::Rows(sqlite3_stmt* statement) : statement_(statement, sqlite3_reset) {}

bool Rows::next() {
    column_ = 0;
    const int result = sqlite3_step(statement_.get());
    if (result != SQLITE_ROW && result != SQLITE_DONE) fail(sqlite3_db_handle(statement_.get()));
    return result == SQLITE_ROW;
}

std::int64_t Rows::integer() { return sqlite3_column_int64(statement_.get(), column_++); }

std::optional<std::int64_t> Rows::optional_integer() {
    const bool is_null = sqlite3_column_type(statement_.get(), column_) == SQLITE_NULL;
    const auto value = integer();
    return is_null ? std::nullopt : std::optional(value);
}

std::string_view Rows::text() {
    const auto* start = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column_));
    return {start, start + sqlite3_column_bytes(statement_.get(), column_++)};
}

double Rows::real(double if_null) {
    const bool is_null = sqlite3_column_type(statement_.get(), column_) == SQLITE_NULL;
    const double value = sqlite3_column_double(statement_.get(), column_++);
    return is_null ? if_null : value;
}

void Rows::bind(Real real) { sqlite3_bind_double(statement_.get(), ++parameter_, real.value); }

void Rows::bind(std::int64_t value) { sqlite3_bind_int64(statement_.get(), ++parameter_, value); }

void Rows::bind(std::string_view text) {
    // A null pointer would bind NULL.
    const char* start = text.empty() ? "" : text.data();
    sqlite3_bind_text64(statement_.get(), ++parameter_, start, text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

void Rows::bind(Blob blob) {
    const char* start = blob.bytes.empty() ? "" : blob.bytes.data();
    sqlite3_bind_blob64(statement_.get(), ++parameter_, start, blob.bytes.size(), SQLITE_TRANSIENT);
}

void Rows::bind(std::nullopt_t /*null*/) { sqlite3_bind_null(statement_.get(), ++parameter_); }

Database::Database(const std::string& path) : connection_(nullptr, sqlite3_close) {
    // Counting its memory makes SQLite take one lock, for all threads, at every allocation.
    [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3* connection = nullptr;
    const int result = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(connection);
    if (result != SQLITE_OK) fail(connection, path);
    sqlite3_busy_timeout(connection, busy_timeout_ms);
}

void Database::run_script(const std::string& sql) {
    if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail(connection_.get());
}

sqlite3_stmt* Database::prepared(const char* sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr) != SQLITE_OK) fail(connection_.get());
    return statements_.try_emplace(sql, statement, sqlite3_finalize).first->second.get();
}

std::int64_t Database::last_row_id() { return sqlite3_last_insert_rowid(connection_.get()); }

void Database::copy_to(Database& target) {
    auto* backup = sqlite3_backup_init(target.connection_.get(), "main", connection_.get(), "main");
    if (backup == nullptr) fail(target.connection_.get());
    // In one step, since every write by another process would start a copy in several steps afresh.
    const int result = sqlite3_backup_step(backup, -1);
    if (sqlite3_backup_finish(backup) != SQLITE_OK || result != SQLITE_DONE) fail(target.connection_.get());
}

Transaction::Transaction(Database& database, Mode mode)
    : database_(&database), nested_(sqlite3_get_autocommit(database.connection_.get()) == 0) {
    auto* connection = database.connection_.get();
    if (nested_) {
        database.run("SAVEPOINT part");
        open_ = Undo(connection, [](sqlite3* open) { try_to_run(open, "ROLLBACK TO part; RELEASE part"); });
        return;
    }
    constexpr std::int64_t normal = 1;
    if (mode == Mode::durable && database.integer("SELECT * FROM pragma_synchronous") == normal) {
        database.run_script("PRAGMA synchronous = FULL");
        stricter_ = Undo(connection, [](sqlite3* strict) { try_to_run(strict, "PRAGMA synchronous = NORMAL"); });
    }
    database.run(mode == Mode::read ? "BEGIN" : "BEGIN IMMEDIATE");
    open_ = Undo(connection, [](sqlite3* open) { try_to_run(open, "ROLLBACK"); });
}

void Transaction::commit() {
    database_->run(nested_ ? "RELEASE part" : "COMMIT");
    [[maybe_unused]] const auto* closed = open_.release();
}

} // namespace testd
