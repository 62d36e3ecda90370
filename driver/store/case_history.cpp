// Cases over many runs: one case's record, and a project's flakiest, slowest and skipped ones.

#include "analysis/history.hpp"
#include "store/history.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

#include <set>

namespace testd {
namespace {

enum class Runs : bool { all, finished };

/// The scope's runs that have cases, from `first` to just before `end`, newest first.
Rows runs_in(Database& database, const Scope& scope, RunId first, RunId end, Runs which) {
    const auto sql = [](std::string_view branch) {
        return fmt::format("SELECT {} FROM runs WHERE project = ?1 {} AND (?3 = '' OR gpu_model = ?3) AND id >= ?4 "
                           "AND id < ?5 AND total > 0 AND (?6 OR finished_at IS NOT NULL) ORDER BY id DESC",
                           circumstance_columns, branch);
    };
    static const auto any_branch = sql("");
    static const auto one_branch = sql("AND git_branch = ?2");
    return database.query((scope.branch.empty() ? any_branch : one_branch).c_str(), scope.project, scope.branch,
                          scope.gpu, first, end > 0 ? end : std::numeric_limits<RunId>::max(), which == Runs::all);
}

std::vector<PastOutcome> latest_runs(Database& database, Scope scope, std::size_t limit) {
    if (scope.project.empty()) {
        auto row = database.query("SELECT project FROM runs ORDER BY id DESC");
        if (row.next()) scope.project = row.bytes();
    }
    std::vector<PastOutcome> runs;
    for (auto rows = runs_in(database, scope, 0, 0, Runs::finished); runs.size() < limit && rows.next();)
        runs.push_back(read_circumstances(rows));
    return runs;
}

std::vector<std::int64_t> find_cases(Database& database, const CaseQuery& query) {
    constexpr std::size_t most_cases = 20;
    const auto sql = [](std::string_view fits) {
        return fmt::format("SELECT cases.id FROM suites CROSS JOIN cases ON suite_id = suites.id "
                           "WHERE (?1 = '' OR project = ?1) AND (?2 = '' OR suites.name = ?2) AND cases.name {} ?3 "
                           "ORDER BY latest_run DESC, cases.id LIMIT ?4",
                           fits);
    };
    static const std::array searches{sql("="), sql("GLOB")};
    std::vector<std::int64_t> ids;
    for (const auto& search : searches) {
        auto rows = database.query(search.c_str(), query.scope.project, query.suite, query.name, most_cases);
        while (rows.next()) ids.push_back(rows.integer());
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

RankedCase rank(Database& database, std::span<const PastOutcome> runs, std::int64_t case_id) {
    std::vector<PastOutcome> outcomes;
    outcomes.reserve(runs.size());
    RankedCase ranked;
    for (const auto& run : runs) {
        auto outcome = outcome_in(database, run, case_id);
        if (!outcome) continue;
        ranked.statuses.push_back(outcome->status);
        outcomes.push_back(std::move(*outcome));
    }
    auto key = case_key(database, case_id);
    ranked.latest = {std::move(key.suite), std::move(key.name), outcomes.at(0).run, outcomes.at(0).index};
    ranked.figures = figures_of(outcomes);
    return ranked;
}

using Scores = std::unordered_map<std::int64_t, double>;

/// The ids with the highest scores, the highest first.
std::vector<std::int64_t> leaders(const Scores& scores, std::size_t limit) {
    std::vector<std::pair<double, std::int64_t>> order;
    for (const auto& [id, score] : scores) order.emplace_back(-score, id);
    limit = std::min(limit, order.size());
    std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(limit));
    std::vector<std::int64_t> ids;
    for (const auto& [score, id] : std::span(order).first(limit)) ids.push_back(id);
    return ids;
}

} // namespace

PastOutcome read_circumstances(Rows& row) {
    return {.run = row.integer(),
            .created_at = timestamp_of(row.integer()),
            .commit = row.bytes(),
            .modified = row.integer() != 0,
            .branch = row.bytes(),
            .gpu = row.bytes(),
            .sanitizer = row.bytes()};
}

std::optional<PastOutcome> outcome_in(Database& database, const PastOutcome& run, std::int64_t case_id) {
    auto rows = database.query("SELECT status, case_index, duration FROM results INDEXED BY results_by_case "
                               "WHERE run_id = ? AND case_id = ?",
                               run.run, case_id);
    std::optional<PastOutcome> outcome;
    // Of several cases with one name, one that went wrong speaks for all.
    while (rows.next()) {
        const auto status = static_cast<Status>(rows.integer());
        if (outcome && !is_failure(status)) continue;
        outcome = run;
        outcome->status = status;
        outcome->index = rows.count();
        outcome->duration = Duration(rows.integer());
    }
    return outcome;
}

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
    const auto first_run = database.integer("SELECT first_run FROM cases WHERE id = ?", id);
    const auto end =
        database.integer("SELECT latest_run + 1 FROM cases JOIN suites ON suites.id = suite_id WHERE cases.id = ?", id);
    for (auto rows = runs_in(database, scope, first_run, query.cursor > 0 ? query.cursor : end, Runs::all);
         rows.next();) {
        auto outcome = outcome_in(database, read_circumstances(rows), id);
        if (!outcome) continue;
        if (record.outcomes.size() == query.limit) {
            record.next = std::to_string(record.outcomes.back().run);
            break;
        }
        outcome->message = message_of(database, *outcome, id);
        record.outcomes.push_back(std::move(*outcome));
    }
    record.figures = figures_of(record.outcomes);
    return record;
}

Page<RankedCase> flakiest_cases(Store& store, const HealthQuery& query) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto runs = latest_runs(database, query.scope, query.runs);
    // Each flake begins a spell of failure, so only the cases that began most often need to be read in full.
    Scores beginnings;
    for (const auto& run : runs) {
        auto rows = database.query("SELECT case_id, status FROM failures INDEXED BY first_failures "
                                   "WHERE run_id = ? AND first_bad_run = run_id",
                                   run.run);
        while (rows.next()) {
            auto& score = beginnings[rows.integer()];
            score += rows.integer() == column_of(Status::flaky) ? 1.5 : 1;
        }
    }
    Page<RankedCase> page;
    for (const auto id : leaders(beginnings, 3 * query.limit)) {
        if (auto ranked = rank(database, runs, id); ranked.figures.flakes > 0) page.items.push_back(std::move(ranked));
        if (page.items.size() == query.limit) break;
    }
    std::ranges::stable_sort(page.items, std::greater(), [](const auto& each) { return each.figures.flake_rate(); });
    return page;
}

Page<RankedCase> slowest_cases(Store& store, const HealthQuery& query) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto runs = latest_runs(database, query.scope, query.runs);
    Scores sums;
    Scores least;
    for (const auto& run : runs) {
        for (auto rows = database.query("SELECT case_id, duration FROM slow_results WHERE run_id = ?", run.run);
             rows.next();) {
            const auto id = rows.integer();
            const auto duration = rows.real();
            sums[id] += duration;
            auto& shortest = least.try_emplace(id, duration).first->second;
            shortest = std::min(shortest, duration);
        }
    }
    // The first kind is slow in many runs. The second may have run seldom, or have been slow only once.
    std::set<std::int64_t> ids;
    for (const auto* scores : {&sums, &least})
        std::ranges::copy(leaders(*scores, query.limit), std::inserter(ids, ids.end()));
    Page<RankedCase> page;
    for (const auto id : ids) page.items.push_back(rank(database, runs, id));
    std::ranges::stable_sort(page.items, std::greater(), [](const auto& each) { return each.figures.median; });
    page.items.resize(std::min(page.items.size(), query.limit));
    return page;
}

Page<SkipGroup> skips_by_reason(Store& store, const HealthQuery& query) {
    constexpr std::size_t examples = 5;
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto runs = latest_runs(database, query.scope, 1);
    if (runs.empty()) return {};
    const auto run = runs.front().run;
    Page<SkipGroup> page;
    auto groups =
        database.query("SELECT reason, count(*) FROM skips WHERE run_id = ? GROUP BY reason ORDER BY 2 DESC, 1 LIMIT ?",
                       run, query.limit);
    while (groups.next()) {
        auto& group = page.items.emplace_back(SkipGroup{groups.bytes(), groups.count()});
        auto rows = database.query("SELECT case_id, case_index FROM skips CROSS JOIN results USING (run_id, sequence) "
                                   "WHERE run_id = ? AND reason = ? LIMIT ?",
                                   run, group.reason, examples);
        while (rows.next()) {
            auto key = case_key(database, rows.integer());
            group.cases.push_back({std::move(key.suite), std::move(key.name), run, rows.count()});
        }
    }
    return page;
}

} // namespace testd
