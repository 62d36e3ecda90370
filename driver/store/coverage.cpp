#include "store/coverage.hpp"

#include "model/error.hpp"

#include <fmt/format.h>

namespace testd {

Coverage coverage_of(Store& store, RunId run) {
    const auto found = store.find_run(run);
    if (!found) throw UsageError(fmt::format("there is no run {}", run));
    std::set<std::string> suites;
    auto rows =
        store.database().query("SELECT name FROM coverage CROSS JOIN suites ON id = suite_id WHERE run_id = ?", run);
    while (rows.next()) suites.insert(rows.bytes());
    return {*found, std::move(suites)};
}

SuiteLabels::SuiteLabels(Database& database, RunId run) {
    auto rows = database.query("SELECT last_index, first_index, name FROM labels WHERE run_id = ?", run);
    while (rows.next()) by_last_index_.insert({rows.count(), {rows.count(), rows.bytes()}});
}

std::string_view SuiteLabels::of(std::size_t case_index, std::string_view kept_under) const {
    const auto found = by_last_index_.lower_bound(case_index);
    return found != by_last_index_.end() && found->second.first_index <= case_index ? found->second.name : kept_under;
}

} // namespace testd
