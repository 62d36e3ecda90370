#include "store/coverage.hpp"

#include "model/error.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// History's name for each of the run's labels.
std::map<std::string, std::string> names_behind_labels(Database& database, RunId run) {
    std::map<std::string, std::string> names;
    const SuiteLabels labels(database, run);
    if (labels.empty()) return names;
    auto rows =
        database.query("SELECT min(case_index), suites.name FROM results CROSS JOIN cases ON cases.id = case_id "
                       "CROSS JOIN suites ON suites.id = suite_id WHERE run_id = ? GROUP BY suite_id",
                       run);
    while (rows.next()) {
        const auto index = rows.count();
        const auto name = rows.bytes();
        names.emplace(labels.of(index, name), name);
    }
    return names;
}

} // namespace

void name_suites_as_in(Database& database, RunId other, RunReport& report) {
    const auto own = names_behind_labels(database, report.run.id);
    std::map<std::string, std::string> labels;
    for (const auto& [label, name] : names_behind_labels(database, other)) labels.emplace(name, label);
    for (auto& result : report.cases) {
        if (const auto kept = own.find(result.suite); kept != own.end()) result.suite = kept->second;
        if (const auto label = labels.find(result.suite); label != labels.end()) result.suite = label->second;
    }
}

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
