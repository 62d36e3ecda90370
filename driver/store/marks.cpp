// Whether each failure is new, recurring or flaky. It is decided as the failure is stored, from the runs before.

#include "analysis/history.hpp"
#include "model/json.hpp"
#include "store/history.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

constexpr std::size_t most_runs_searched = 200;
constexpr std::size_t flake_memory = 30;

std::optional<RunAndCommit> read_place(Rows& row) {
    const auto run = row.optional_integer();
    auto commit = row.bytes();
    return run ? std::optional(RunAndCommit{*run, std::move(commit)}) : std::nullopt;
}

/// The latest outcomes that say whether the case works.
std::vector<PastOutcome> telling_outcomes(Database& database, std::span<const PastOutcome> runs, std::int64_t case_id,
                                          std::size_t limit) {
    const auto first_run = database.integer("SELECT first_run FROM cases WHERE id = ?", case_id);
    std::vector<PastOutcome> outcomes;
    for (const auto& run : runs) {
        if (run.run < first_run || outcomes.size() == limit) break;
        if (auto outcome = outcome_in(database, run, case_id); outcome && is_telling(outcome->status))
            outcomes.push_back(std::move(*outcome));
    }
    return outcomes;
}

MarkedFailure judge(Database& database, std::span<const PastOutcome> runs, std::int64_t case_id, Status status) {
    const auto& now = runs.front();
    auto past = telling_outcomes(database, runs.subspan(1), case_id, 1);
    MarkedFailure marked{.first_bad = {now.run, now.commit}};
    if (is_broken(status) && !past.empty() && is_broken(past.front().status)) {
        auto row = database.query("SELECT first_bad_run, first_bad_commit, last_good_run, last_good_commit "
                                  "FROM failures INDEXED BY failures_of_case WHERE case_id = ? AND run_id = ?",
                                  case_id, past.front().run);
        row.next();
        return {.mark = Mark::recurring,
                .first_bad = read_place(row).value_or(marked.first_bad),
                .last_good = read_place(row)};
    }
    // Most cases that break have a clean past, which need not be read.
    if (database.integer("SELECT 1 FROM failures WHERE case_id = ? AND run_id >= ? AND run_id < ?", case_id,
                         runs.back().run, now.run) != 0) {
        past = telling_outcomes(database, runs.subspan(1), case_id, flake_memory);
    }
    if (const auto good = std::ranges::find(past, Status::passed, &PastOutcome::status); good != past.end())
        marked.last_good = {good->run, good->commit};
    if (status == Status::flaky || figures_of(past).flakes > 0) marked.mark = Mark::flaky;
    return marked;
}

/// The causes that the run's diagnoses found, by symptom. One fault is diagnosed for all that look like it.
std::map<std::string, std::string> diagnosed_causes(Database& database, RunId run) {
    std::map<std::string, std::string> causes;
    for (auto rows = database.query(
             R"(SELECT result FROM details WHERE run_id = ? AND instr(result, '"purpose":"diagnosis"') > 0)", run);
         rows.next();) {
        const auto result = decode<CaseResult>(rows.text());
        const auto& fault = result.deciding_attempt().fault;
        if (fault && fault->block) causes.try_emplace(symptom_of(result), cause_of(result));
    }
    return causes;
}

} // namespace

std::string main_branch(Database& database, const std::string& project) {
    for (const std::string_view name : {"main", "master", "trunk", "develop"}) {
        if (database.integer("SELECT 1 FROM runs WHERE project = ? AND git_branch = ?", project, name) != 0)
            return std::string(name);
    }
    auto busiest = database.query("SELECT git_branch FROM (SELECT id, git_branch FROM runs WHERE project = ? "
                                  "ORDER BY id DESC LIMIT ?) GROUP BY git_branch ORDER BY count(*) DESC, min(id)",
                                  project, most_runs_searched);
    return busiest.next() ? busiest.bytes() : "";
}

std::vector<PastOutcome> lineage(Database& database, RunId run) {
    static const auto own = fmt::format("SELECT project, {} FROM runs WHERE id = ?", circumstance_columns);
    static const auto earlier =
        fmt::format("SELECT {} FROM runs WHERE project = ? AND git_branch = ? AND id < ? AND gpu_model = ? "
                    "AND sanitizer = ? AND total > 0 ORDER BY id DESC LIMIT ?",
                    circumstance_columns);
    auto row = database.query(own.c_str(), run);
    if (!row.next()) return {};
    const auto project = row.bytes();
    const auto now = read_circumstances(row);
    std::vector<PastOutcome> runs{now};
    const auto add_branch = [&](const std::string& branch) {
        auto rows = database.query(earlier.c_str(), project, branch, runs.back().run, now.gpu, now.sanitizer,
                                   most_runs_searched);
        while (rows.next()) runs.push_back(read_circumstances(rows));
    };
    add_branch(now.branch);
    if (const auto main = main_branch(database, project); main != now.branch) add_branch(main);
    return runs;
}

void mark_failures(Database& database, RunId run) {
    struct Unmarked {
        std::size_t sequence;
        std::int64_t case_id;
        Status status;
    };
    std::vector<Unmarked> unmarked;
    for (auto rows =
             database.query("SELECT sequence, case_id, status FROM failures WHERE run_id = ? AND mark IS NULL", run);
         rows.next();) {
        unmarked.push_back({rows.count(), rows.integer(), static_cast<Status>(rows.integer())});
    }
    const auto runs = unmarked.empty() ? std::vector<PastOutcome>{} : lineage(database, run);
    // Many cases can share one name, and then each look at its past goes through them all.
    std::map<std::pair<std::int64_t, Status>, MarkedFailure> judged;
    for (const auto& [sequence, case_id, status] : unmarked) {
        const auto [entry, is_new] = judged.try_emplace({case_id, status});
        if (is_new) entry->second = judge(database, runs, case_id, status);
        const auto& marked = entry->second;
        const auto& good = marked.last_good;
        database.run("UPDATE failures SET mark = ?, first_bad_run = ?, first_bad_commit = ?, last_good_run = ?, "
                     "last_good_commit = ? WHERE run_id = ? AND sequence = ?",
                     static_cast<unsigned>(marked.mark), marked.first_bad.run, marked.first_bad.commit,
                     good ? std::optional(good->run) : std::nullopt, good ? good->commit : "", run, sequence);
    }
    database.run(
        "UPDATE runs SET new_failures = (SELECT count(*) FROM failures WHERE run_id = ?1 AND mark = ?2) WHERE id = ?1",
        run, static_cast<unsigned>(Mark::fresh));
}

Page<MarkedFailure> marked_failures(Store& store, RunId run, std::size_t cursor, std::size_t limit) {
    auto rows = store.database().query(
        "SELECT sequence, result, case_id, mark, first_bad_run, first_bad_commit, last_good_run, last_good_commit "
        "FROM failures CROSS JOIN details USING (run_id, sequence) WHERE run_id = ? AND sequence > ? ORDER BY sequence",
        run, cursor);
    std::optional<std::map<std::string, std::string>> diagnosed;
    const auto shared_cause = [&](const CaseResult& result) {
        const auto& fault = result.deciding_attempt().fault;
        if (!fault || fault->block) return cause_of(result);
        if (!diagnosed) diagnosed = diagnosed_causes(store.database(), run);
        const auto found = diagnosed->find(symptom_of(result));
        return found != diagnosed->end() ? found->second : cause_of(result);
    };
    Page<MarkedFailure> page;
    while (rows.next()) {
        if (page.items.size() == limit) {
            page.next = std::to_string(cursor);
            break;
        }
        cursor = rows.count();
        const auto result = decode<CaseResult>(rows.text());
        const auto& attempt = result.deciding_attempt();
        const auto& kept = attempt.failures.kept;
        auto key = case_key(store.database(), rows.integer());
        page.items.push_back({.index = result.index,
                              .suite = std::move(key.suite),
                              .name = std::move(key.name),
                              .status = result.status,
                              .message = headline_of(result.message),
                              .cause = shared_cause(result),
                              .fault = attempt.fault,
                              .failure = kept.empty() ? std::nullopt : std::optional(kept.front()),
                              .mark = static_cast<Mark>(rows.integer()),
                              .first_bad = read_place(rows).value_or(RunAndCommit{}),
                              .last_good = read_place(rows),
                              .confirming = result.confirming,
                              .quarantined = result.quarantined});
    }
    return page;
}

} // namespace testd
