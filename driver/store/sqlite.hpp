// Owning types for an SQLite connection, its statements and its transactions.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace testd {

struct StoreError : std::runtime_error {
    StoreError(const std::string& message, int sqlite_code) : std::runtime_error(message), code(sqlite_code) {}
    int code;
};

struct Blob {
    std::string_view bytes;
};

struct Real {
    double value;
};

/// One use of a prepared statement.
class Rows {
public:
    explicit Rows(sqlite3_stmt* statement);

    /// Steps to the next row, if there is one.
    bool next();

    // Each of these reads the next column of the row.
    std::int64_t integer();
    std::size_t count() { return static_cast<std::size_t>(integer()); }
    std::optional<std::int64_t> optional_integer();
    std::string_view text(); ///< Valid until the next row.
    std::string bytes() { return std::string(text()); }
    double real(double if_null = 0);

    void bind(std::int64_t value);
    void bind(std::string_view text);
    void bind(Blob blob);
    void bind(Real real);
    void bind(std::nullopt_t /*null*/);
    template <class Value>
    void bind(const std::optional<Value>& value) {
        value ? bind(*value) : bind(std::nullopt);
    }
    template <std::unsigned_integral Value>
    void bind(Value value) {
        bind(static_cast<std::int64_t>(value));
    }

private:
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
    int parameter_ = 0;
    int column_ = 0;
};

class Database {
public:
    /// The file must exist.
    explicit Database(const std::string& path);

    /// `sql` lives as long as the program, and is prepared once.
    [[nodiscard]] Rows query(const char* sql, const auto&... parameters) {
        Rows rows(prepared(sql));
        (rows.bind(parameters), ...);
        return rows;
    }

    void run(const char* sql, const auto&... parameters) {
        auto rows = query(sql, parameters...);
        while (rows.next()) {}
    }

    /// The first column of the first row, or 0.
    std::int64_t integer(const char* sql, const auto&... parameters) {
        auto rows = query(sql, parameters...);
        return rows.next() ? rows.integer() : 0;
    }

    /// The first column of every row.
    std::vector<std::int64_t> integers(const char* sql, const auto&... parameters) {
        std::vector<std::int64_t> values;
        for (auto rows = query(sql, parameters...); rows.next();) values.push_back(rows.integer());
        return values;
    }

    /// Returns the id of the new row.
    std::int64_t insert(const char* sql, const auto&... parameters) {
        run(sql, parameters...);
        return last_row_id();
    }

    void run_script(const std::string& sql);

    /// Overwrites `target` with this database as it is at one moment. Writers go on meanwhile.
    void copy_to(Database& target);

private:
    friend class Transaction;
    sqlite3_stmt* prepared(const char* sql);
    std::int64_t last_row_id();

    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
    std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

/// Rolls back unless it is committed. Within another, it is a part of that one, whose mode holds.
class Transaction {
public:
    /// A commit in `write` outlives the process, and one in `durable` a power cut.
    enum class Mode : std::uint8_t { read, write, durable };

    Transaction(Database& database, Mode mode);
    void commit();

private:
    using Undo = std::unique_ptr<sqlite3, void (*)(sqlite3*)>;

    Database* database_;
    bool nested_;
    Undo stricter_{nullptr, nullptr};
    Undo open_{nullptr, nullptr};
};

} // namespace testd
