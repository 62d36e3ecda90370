#include "store/result_writer.hpp"

#include "analysis/history.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

#include <bit>

namespace testd {
namespace {

/// Starting a statement costs about as much as a row does.
constexpr std::size_t rows_at_once = 64;

/// OR FAIL spares SQLite a journal for the statement. An error ends the whole transaction anyway.
std::string insert_statement(std::size_t rows) {
    std::string sql = "INSERT OR FAIL INTO results VALUES ";
    for (std::size_t row = 0; row < rows; ++row) sql += "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?),";
    sql.pop_back();
    return sql;
}

/// Whether its row in `results` says all that there is to say.
bool is_plain_pass(const CaseResult& result) {
    if (result.status != Status::passed || !result.notes.empty() || !result.message.empty() || result.runs_alone ||
        result.needs_card || result.quarantined || result.confirming)
        return false;
    if (is_cached(result)) return result.attempts.empty();
    const auto& attempt = result.deciding_attempt();
    return result.attempts.size() == 1 && attempt.artifacts.empty() && attempt.purpose == Purpose::first &&
           !attempt.fault;
}

void insert_measurements(Database& database, RunId run, std::size_t sequence, std::size_t attempt,
                         const std::vector<Measurement>& measurements) {
    static_assert(std::endian::native == std::endian::little);
    std::size_t position = 0;
    for (const auto& each : measurements) {
        const auto bound = [&](double end) { return each.low != each.high ? std::optional(Real{end}) : std::nullopt; };
        const Blob samples{{reinterpret_cast<const char*>(each.samples.data()), each.samples.size() * sizeof(float)}};
        database.run("INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", run, sequence, attempt,
                     position++, each.name, each.unit, Real{each.value}, bound(each.low), bound(each.high),
                     each.headline, samples);
    }
}

} // namespace

void ResultWriter::add(std::size_t sequence, std::int64_t case_id, CaseResult& result) {
    static const auto statement = insert_statement(rows_at_once);
    const auto& deciding = result.deciding_attempt();
    waiting_.push_back({run_, sequence, case_id, result.index, column_of(result.status), result.attempts.size(),
                        deciding.duration.count(), deciding.started.count(), deciding.child, deciding.device,
                        deciding.started_cuda, deciding.gpu_memory,
                        is_cached(result) ? std::optional(voucher_of(result)) : std::nullopt});
    if (!deciding.host.empty() && children_with_hosts_.insert(deciding.child).second)
        database_->run("INSERT OR REPLACE INTO child_hosts VALUES (?, ?, ?)", run_, deciding.child, deciding.host);
    if (waiting_.size() == rows_at_once) insert_waiting(statement, rows_at_once);

    if (is_failure(result.status)) {
        database_->run("INSERT INTO failures (run_id, sequence, case_id, status, message) VALUES (?, ?, ?, ?, ?)", run_,
                       sequence, case_id, column_of(result.status), headline_of(result.message));
    } else if (result.status == Status::skipped) {
        database_->run("INSERT INTO skips VALUES (?, ?, ?)", run_, headline_of(result.message), sequence);
    }
    for (auto [number, attempt] : std::views::zip(std::views::iota(0UZ), result.attempts)) {
        insert_measurements(*database_, run_, sequence, number, std::exchange(attempt.measurements, {}));
        for (auto [position, artifact] : std::views::zip(std::views::iota(0UZ), attempt.artifacts)) {
            database_->run("INSERT INTO artifacts VALUES (?, ?, ?, ?, ?)", run_, sequence, number, position,
                           Blob{compress(from_base64(std::exchange(artifact.base64, {})))});
        }
        const auto log = std::exchange(attempt.log, {});
        if (!log.empty())
            database_->run("INSERT INTO logs VALUES (?, ?, ?, ?)", run_, sequence, number, Blob{compress(log)});
    }
    if (!is_plain_pass(result)) database_->run("INSERT INTO details VALUES (?, ?, ?)", run_, sequence, encode(result));
}

std::int64_t ResultWriter::voucher_of(const CaseResult& result) {
    auto& number = vouchers_[{result.cached_from, result.cached_from_uid}];
    if (number != 0) return number;
    number = 1 + database_->integer("SELECT max(number) FROM vouchers WHERE run_id = ?", run_);
    database_->run("INSERT INTO vouchers VALUES (?, ?, ?, ?)", run_, number, result.cached_from,
                   result.cached_from_uid);
    return number;
}

void ResultWriter::withdraw(std::size_t sequence) {
    static const auto statements =
        std::array{"results", "details", "logs", "artifacts", "measurements", "failures", "skips"} |
        std::views::transform(
            [](auto table) { return fmt::format("DELETE FROM {} WHERE run_id = ? AND sequence = ?", table); }) |
        std::ranges::to<std::vector>();
    flush();
    for (const auto& statement : statements) database_->run(statement.c_str(), run_, sequence);
}

void ResultWriter::flush() {
    static const auto statement = insert_statement(1);
    insert_waiting(statement, 1);
}

void ResultWriter::insert_waiting(const std::string& statement, std::size_t rows_each) {
    for (auto row = waiting_.begin(); row != waiting_.end();) {
        auto rows = database_->query(statement.c_str());
        for (std::size_t count = 0; count < rows_each; ++count, ++row) {
            for (const auto& value : *row) rows.bind(value);
        }
        rows.next();
    }
    waiting_.clear();
}

} // namespace testd
