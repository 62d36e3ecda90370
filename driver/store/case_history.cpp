// One case over many runs.
#include "analysis/history.hpp"
#include "store/history.hpp"
#include "store/identity.hpp"
#include "store/lineage.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

std::vector<std::int64_t> find_cases(Database& database, const CaseQuery& query) {
    constexpr std::size_t most_cases = 20;
    const auto sql = [](std::string_view fits) {
        return fmt::format("SELECT cases.id FROM suites CROSS JOIN cases ON suite_id = suites.id "
                           "WHERE (?1 = '' OR project = ?1) AND {} AND cases.name {} ?3 "
                           "ORDER BY NOT EXISTS (SELECT 1 FROM results INDEXED BY results_by_case "
                           "WHERE run_id = ?5 AND case_id = cases.id), ?2 != suites.name, latest_run DESC, cases.id "
                           "LIMIT ?4",
                           suite_is_named, fits);
    };
    static const std::array searches{sql("="), sql("GLOB")};
    std::vector<std::int64_t> ids;
    for (const auto& search : searches) {
        ids = database.integers(search.c_str(), query.scope.project, query.suite, query.name, most_cases, query.around);
        if (!ids.empty()) break;
    }
    return ids;
}

std::string message_of(Database& database, const PastOutcome& outcome, std::int64_t case_id) {
    if (!is_failure(outcome.status)) return "";
    auto row =
        database.query("SELECT message FROM failures INDEXED BY failures_of_case WHERE case_id = ? AND run_id = ?",
                       case_id, outcome.run);
    return row.next() ? row.bytes() : "";
}

struct Stretch {
    std::vector<PastOutcome> outcomes; ///< The nearest first.
    bool goes_on = false;
};

Stretch outcomes_from(Database& database, std::int64_t case_id, const Scope& scope, Position start, Towards direction,
                      std::size_t limit) {
    const auto first_run = database.integer("SELECT first_run FROM cases WHERE id = ?", case_id);
    Stretch stretch;
    for (auto rows = runs_in(database, scope, start, direction); rows.next();) {
        const auto run = read_past_run(rows);
        auto outcome = run.facts.run < first_run ? std::nullopt : outcome_in(database, run, case_id, model_in(scope));
        if (!outcome) continue;
        stretch.goes_on = stretch.outcomes.size() == limit;
        if (stretch.goes_on) break;
        outcome->message = message_of(database, *outcome, case_id);
        stretch.outcomes.push_back(std::move(*outcome));
    }
    return stretch;
}

} // namespace

CaseKey case_key(Database& database, std::int64_t case_id) {
    auto row = database.query("SELECT project, suites.name, cases.name FROM cases JOIN suites ON suites.id = suite_id "
                              "WHERE cases.id = ?",
                              case_id);
    row.next();
    return {row.bytes(), row.bytes(), row.bytes()};
}

std::optional<CaseRecord> case_record(Store& store, const CaseQuery& query) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto ids = find_cases(database, query);
    if (ids.empty()) return std::nullopt;
    const auto id = ids.front();
    CaseRecord record{.key = case_key(database, id)};
    for (const auto other : std::span(ids).subspan(1)) record.others.push_back(case_key(database, other));

    auto scope = query.scope;
    scope.project = record.key.project;
    auto end = query.cursor > 0 ? position_of(database, query.cursor) : Position{};
    if (query.around > 0 && query.cursor == 0) {
        end = position_of(database, query.around);
        auto later = outcomes_from(database, id, scope, end, Towards::later, query.limit / 3);
        record.outcomes.append_range(later.outcomes | std::views::reverse);
        record.has_newer = later.goes_on;
        ++end.run;
    }
    auto earlier = outcomes_from(database, id, scope, end, Towards::earlier, query.limit - record.outcomes.size());
    record.outcomes.append_range(earlier.outcomes | std::views::as_rvalue);
    if (earlier.goes_on) record.next = std::to_string(record.outcomes.back().run);
    record.figures = figures_of(record.outcomes);
    return record;
}

} // namespace testd
