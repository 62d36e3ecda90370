// Adds the results of one run to the store, within the caller's transaction.
#pragma once

#include "model/run.hpp"
#include "store/sqlite.hpp"

#include <map>
#include <set>

namespace testd {

class ResultWriter {
public:
    ResultWriter(Database& database, RunId run) : database_(&database), run_(run) {}

    /// It moves logs and measurements out of `result`. Its row in `results` may wait until `flush`.
    void add(std::size_t sequence, std::int64_t case_id, CaseResult& result);
    void flush();

    /// Takes out a result so that another can be added under the same number.
    void withdraw(std::size_t sequence);

private:
    static constexpr std::size_t columns = 13;
    using Row = std::array<std::optional<std::int64_t>, columns>;

    std::int64_t voucher_of(const CaseResult& result);
    void insert_waiting(const std::string& statement, std::size_t rows_each);

    Database* database_;
    RunId run_;
    std::vector<Row> waiting_;
    std::map<std::pair<std::optional<RunId>, std::string>, std::int64_t> vouchers_; ///< Their numbers.
    std::set<std::size_t> children_with_hosts_;
};

} // namespace testd
