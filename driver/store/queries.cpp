// What the store can be asked.

#include "model/json.hpp"
#include "store/store.hpp"

#include <map>

namespace testd {
namespace {

enum class Logs : bool { without, with };

std::optional<Timestamp> to_timestamp(std::optional<std::int64_t> milliseconds) {
    if (!milliseconds) return std::nullopt;
    return Timestamp(std::chrono::milliseconds(*milliseconds));
}

std::vector<Problem> read_problems(Database& database, RunId run, Logs logs) {
    auto rows = database.query("SELECT suite, kind, message, CASE WHEN ?2 THEN log END FROM problems "
                               "WHERE run_id = ?1 ORDER BY id",
                               run, logs == Logs::with);
    std::vector<Problem> problems;
    while (rows.next()) {
        problems.push_back({.suite = rows.bytes(),
                            .kind = from_name<ProblemKind>(rows.bytes()).value_or(ProblemKind::setup),
                            .message = rows.bytes(),
                            .log = rows.bytes()});
    }
    return problems;
}

/// Runs up to `newest`, going back.
std::vector<Run> read_runs(Database& database, RunId newest, std::size_t limit, Logs logs) {
    auto rows = database.query("SELECT id, status, exit_status, message, request, host, gpus, driver, git_commit, "
                               "git_branch, git_modified, created_at, started_at, finished_at, total, counts FROM runs "
                               "WHERE id <= ? ORDER BY id DESC LIMIT ?",
                               newest, limit);
    std::vector<Run> runs;
    while (rows.next()) {
        runs.push_back({.id = rows.integer(),
                        .status = from_name<RunStatus>(rows.bytes()).value_or(RunStatus::error),
                        .exit_status = rows.optional_integer(),
                        .message = rows.bytes(),
                        .request = decode<RunRequest>(rows.bytes()),
                        .provenance = {.host = rows.bytes(),
                                       .gpus = decode<std::vector<Gpu>>(rows.bytes()),
                                       .driver = rows.bytes(),
                                       .commit = rows.bytes(),
                                       .branch = rows.bytes(),
                                       .modified = rows.integer() != 0},
                        .created_at = Timestamp(std::chrono::milliseconds(rows.integer())),
                        .started_at = to_timestamp(rows.optional_integer()),
                        .finished_at = to_timestamp(rows.optional_integer()),
                        .total = rows.count(),
                        .counts = decode<Counts>(rows.bytes())});
        runs.back().problems = read_problems(database, runs.back().id, logs);
    }
    return runs;
}

/// Returns their size.
std::size_t read_logs(Database& database, RunId run, StoredResult& stored) {
    auto rows =
        database.query("SELECT attempt, bytes FROM logs WHERE run_id = ? AND sequence = ?", run, stored.sequence);
    std::size_t size = 0;
    while (rows.next()) {
        auto& log = stored.result.attempts.at(rows.count()).log;
        log = rows.bytes();
        size += log.size();
    }
    return size;
}

/// Returns the size of their samples.
std::size_t read_measurements(Database& database, RunId run, StoredResult& stored) {
    auto rows = database.query("SELECT attempt, name, value, unit, low, high, headline, samples FROM measurements "
                               "WHERE run_id = ? AND sequence = ? ORDER BY attempt, position",
                               run, stored.sequence);
    std::size_t size = 0;
    while (rows.next()) {
        auto& measurements = stored.result.attempts.at(rows.count()).measurements;
        auto& each = measurements.emplace_back(Measurement{rows.bytes(), rows.real(), rows.bytes()});
        each.low = rows.real(each.value);
        each.high = rows.real(each.value);
        each.headline = rows.integer() != 0;
        const auto samples = rows.bytes();
        each.samples.resize(samples.size() / sizeof(float));
        samples.copy(reinterpret_cast<char*>(each.samples.data()), each.samples.size() * sizeof(float));
        size += samples.size();
    }
    return size;
}

/// The cases of a run that neither passed nor skipped, by the id of their suite.
using FailedCases = std::multimap<std::int64_t, std::string>;

FailedCases read_failed_cases(Database& database, RunId run) {
    auto rows = database.query("SELECT suite_id, name FROM results JOIN cases ON cases.id = case_id "
                               "WHERE run_id = ? AND status NOT IN (?, ?)",
                               run, static_cast<unsigned>(Status::passed), static_cast<unsigned>(Status::skipped));
    FailedCases failed;
    while (rows.next()) failed.insert({rows.integer(), rows.bytes()});
    return failed;
}

} // namespace

std::optional<Run> Store::find_run(RunId id) {
    auto runs = read_runs(database_, id, 1, Logs::with);
    if (runs.empty() || runs.front().id != id) return std::nullopt;
    return std::move(runs.front());
}

std::vector<Run> Store::runs(std::optional<RunId> before, std::size_t limit) {
    return read_runs(database_, before.value_or(std::numeric_limits<RunId>::max()) - 1, limit, Logs::without);
}

std::vector<StoredResult> Store::results(const ResultQuery& query) {
    const auto status = query.status ? std::optional(static_cast<unsigned>(*query.status)) : std::nullopt;
    auto rows = database_.query(
        "SELECT details.result, results.sequence, case_index, suites.name, cases.name, status, "
        "       started, results.duration, child, device, started_cuda "
        "FROM results JOIN cases ON cases.id = case_id JOIN suites ON suites.id = suite_id "
        "LEFT JOIN details ON details.run_id = results.run_id AND details.sequence = results.sequence "
        "WHERE results.run_id = ?1 AND results.sequence > ?2 AND (?3 IS NULL OR status = ?3) "
        "AND (NOT ?5 OR results.sequence IN (SELECT sequence FROM measurements WHERE run_id = ?1 AND headline)) "
        "ORDER BY results.sequence LIMIT ?4",
        query.run, query.after, status, query.limit, query.measured_only);
    std::vector<StoredResult> results;
    for (std::size_t bytes = 0; bytes <= query.byte_limit && rows.next();) {
        const auto details = rows.bytes();
        auto& stored = results.emplace_back(
            StoredResult{rows.count(), details.empty() ? CaseResult{} : decode<CaseResult>(details)});
        auto& result = stored.result;
        result.index = rows.count();
        result.suite = rows.bytes();
        result.name = rows.bytes();
        result.status = static_cast<Status>(rows.integer());
        if (details.empty()) {
            result.attempts.push_back({.status = result.status,
                                       .started = Duration(rows.integer()),
                                       .duration = Duration(rows.integer()),
                                       .child = rows.count(),
                                       .device = rows.optional_integer(),
                                       .started_cuda = rows.integer() != 0});
        }
        bytes +=
            details.size() + read_logs(database_, query.run, stored) + read_measurements(database_, query.run, stored);
    }
    return results;
}

std::optional<RunReport> Store::report(RunId id, Cases cases) {
    const Transaction snapshot(database_, Transaction::Mode::read);
    auto run = find_run(id);
    if (!run) return std::nullopt;
    RunReport report{.run = std::move(*run)};
    for (auto& stored : results({.run = id, .measured_only = cases == Cases::measured}))
        report.cases.push_back(std::move(stored.result));
    std::ranges::sort(report.cases, {}, &CaseResult::index);
    return report;
}

std::vector<RunId> Store::benchmark_runs(const std::string& gpu_model, const std::optional<std::string>& commit,
                                         std::size_t limit) {
    auto rows =
        commit ? database_.query("SELECT id FROM runs WHERE gpu_model = ? AND git_commit = ? AND NOT git_modified AND "
                                 "status IN ('passed', 'failed') "
                                 "ORDER BY id DESC LIMIT ?",
                                 gpu_model, *commit, limit)
               : database_.query("SELECT id FROM runs WHERE gpu_model = ? ORDER BY id DESC LIMIT ?", gpu_model, limit);
    std::vector<RunId> ids;
    while (rows.next()) ids.push_back(rows.integer());
    return ids;
}

std::vector<SuiteHistory> Store::histories(const std::vector<Suite>& suites, bool rerun_failed) {
    const Transaction snapshot(database_, Transaction::Mode::read);
    std::map<RunId, FailedCases> failed_by_run;
    std::vector<SuiteHistory> histories;
    for (const auto& suite : suites) {
        auto& history = histories.emplace_back();
        auto found =
            database_.query("SELECT id, uses_gpu FROM suites WHERE path = ? AND name = ?", suite.path, suite.name);
        if (!found.next()) continue;
        const auto suite_id = found.integer();
        history.uses_gpu = found.integer() != 0;

        auto rows = database_.query("SELECT name, duration, runs_alone FROM cases WHERE suite_id = ?", suite_id);
        while (rows.next()) {
            auto& known = history.cases[rows.bytes()];
            if (const auto duration = rows.optional_integer()) known.duration = Duration(*duration);
            known.runs_alone = rows.integer() != 0;
        }
        if (!rerun_failed) continue;

        const auto run =
            database_.integer("SELECT max(run_id) FROM run_suites WHERE suite_id = ? AND planned IS NULL", suite_id);
        if (!failed_by_run.contains(run)) failed_by_run[run] = read_failed_cases(database_, run);
        const auto [first, last] = failed_by_run[run].equal_range(suite_id);
        std::for_each(first, last, [&](const auto& failed) { history.cases[failed.second].failed_last = true; });
        history.had_problem =
            database_.integer("SELECT count(*) FROM problems WHERE run_id = ? AND suite = ?", run, suite.name) > 0;
    }
    return histories;
}

} // namespace testd
