// What the store can be asked.

#include "model/json.hpp"
#include "model/text.hpp"
#include "projects/git.hpp"
#include "store/commits.hpp"
#include "store/coverage.hpp"
#include "store/history.hpp"
#include "store/identity.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

namespace testd {
namespace {

enum class Logs : bool { without, with };

std::optional<Timestamp> to_timestamp(std::optional<std::int64_t> milliseconds) {
    if (!milliseconds) return std::nullopt;
    return timestamp_of(*milliseconds);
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
                            .log = decompress(rows.text())});
    }
    return problems;
}

std::string run_search(std::string_view rest) {
    return fmt::format("SELECT id, uid, origin, status, exit_status, message, request, host, gpus, driver, project, "
                       "git_commit, git_branch, git_modified, checkout, can_build, created_at, started_at, "
                       "finished_at, total, counts, "
                       "cached, new_failures, remarks FROM runs WHERE {}",
                       rest);
}

Run read_run(Database& database, Rows& row, Logs logs) {
    Run run{.id = row.integer(),
            .uid = row.bytes(),
            .origin = from_name<Origin>(row.text()).value_or(Origin::imported),
            .status = from_name<RunStatus>(row.text()).value_or(RunStatus::error),
            .exit_status = row.optional_integer(),
            .message = row.bytes(),
            .request = decode<RunRequest>(row.text()),
            .provenance = {.host = row.bytes(),
                           .gpus = decode<std::vector<Gpu>>(row.text()),
                           .driver = row.bytes(),
                           .project = row.bytes(),
                           .commit = row.bytes(),
                           .branch = row.bytes(),
                           .modified = row.integer() != 0,
                           .checkout = row.bytes(),
                           .can_build = row.integer() != 0},
            .created_at = timestamp_of(row.integer()),
            .started_at = to_timestamp(row.optional_integer()),
            .finished_at = to_timestamp(row.optional_integer()),
            .total = row.count(),
            .counts = decode<Counts>(row.text()),
            .cached = row.count(),
            .new_failures = row.count(),
            .remarks = decode<std::vector<std::string>>(row.text())};
    run.problems = read_problems(database, run.id, logs);
    return run;
}

/// Returns their size.
std::size_t read_logs(Database& database, RunId run, StoredResult& stored) {
    auto rows =
        database.query("SELECT attempt, bytes FROM logs WHERE run_id = ? AND sequence = ?", run, stored.sequence);
    std::size_t size = 0;
    while (rows.next()) {
        auto& log = stored.result.attempts.at(rows.count()).log;
        log = decompress(rows.text());
        size += log.size();
    }
    return size;
}

/// Returns their size.
std::size_t read_artifacts(Database& database, RunId run, StoredResult& stored) {
    auto rows = database.query("SELECT attempt, position, bytes FROM artifacts WHERE run_id = ? AND sequence = ?", run,
                               stored.sequence);
    std::size_t size = 0;
    while (rows.next()) {
        auto& artifacts = stored.result.attempts.at(rows.count()).artifacts;
        auto& artifact = artifacts.at(rows.count());
        artifact.base64 = to_base64(decompress(rows.text()));
        size += artifact.base64.size();
    }
    return size;
}

void read_properties(Database& database, RunId run, CaseResult& result) {
    auto rows =
        database.query("SELECT name, value FROM properties WHERE run_id = ? AND case_index = ?", run, result.index);
    while (rows.next()) result.properties.push_back({rows.bytes(), rows.bytes()});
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

/// A pass with nothing to show has no row in `details`. This reads its one attempt from the rest of its row in
/// `results`, or for a cached case the run in which it passed.
void read_plain_pass(Database& database, RunId run, Rows& row, bool has_hosts, CaseResult& result) {
    Attempt attempt{.status = result.status,
                    .started = Duration(row.integer()),
                    .duration = Duration(row.integer()),
                    .child = row.count(),
                    .device = row.optional_integer(),
                    .started_cuda = row.integer() != 0,
                    .gpu_memory = row.count()};
    if (const auto number = row.optional_integer()) {
        auto voucher = database.query("SELECT source, uid FROM vouchers WHERE run_id = ? AND number = ?", run, number);
        voucher.next();
        result.cached_from = voucher.optional_integer();
        result.cached_from_uid = voucher.bytes();
        return;
    }
    if (has_hosts) {
        auto host = database.query("SELECT host FROM child_hosts WHERE run_id = ? AND child = ?", run, attempt.child);
        if (host.next()) attempt.host = host.bytes();
    }
    result.attempts.push_back(std::move(attempt));
}

/// What went wrong in one run.
struct Setbacks {
    std::multimap<std::int64_t, std::string> cases; ///< Those that neither passed nor skipped, by their suite's id.
    std::set<std::string> suites;                   ///< Those with a problem.
};

Setbacks read_setbacks(Database& database, RunId run) {
    auto rows = database.query("SELECT suite_id, name FROM results JOIN cases ON cases.id = case_id "
                               "WHERE run_id = ? AND status NOT IN (?, ?)",
                               run, column_of(Status::passed), column_of(Status::skipped));
    Setbacks setbacks;
    while (rows.next()) setbacks.cases.insert({rows.integer(), rows.bytes()});
    for (auto& problem : read_problems(database, run, Logs::without)) setbacks.suites.insert(std::move(problem.suite));
    return setbacks;
}

std::string result_search(std::string_view rest) {
    return fmt::format("SELECT details.result, results.sequence, case_index, suites.name, cases.name, status, "
                       "       started, results.duration, child, device, started_cuda, results.gpu_memory, voucher "
                       "FROM results CROSS JOIN cases ON cases.id = case_id CROSS JOIN suites ON suites.id = suite_id "
                       "LEFT JOIN details ON details.run_id = results.run_id AND details.sequence = results.sequence "
                       "WHERE results.run_id = ?1 AND {} AND (?3 IS NULL OR status = ?3) "
                       "AND (?4 IS NULL OR case_index = ?4) ORDER BY results.sequence LIMIT ?5",
                       rest);
}

} // namespace

std::optional<Run> Store::find_run(RunId id) {
    static const auto sql = run_search("id = ?");
    auto row = database_.query(sql.c_str(), id);
    if (!row.next()) return std::nullopt;
    return read_run(database_, row, Logs::with);
}

std::vector<Run> Store::runs(const RunQuery& query) {
    const auto sql = [](std::string_view project) {
        return run_search(fmt::format(
            "id < ?1 {} AND (?3 = '' OR git_branch = ?3) AND (?4 = '' OR substr(git_commit, 1, length(?4)) = ?4) "
            "AND (?5 = '' OR gpu_model = ?5 OR (is_mixed AND EXISTS "
            "(SELECT 1 FROM other_models WHERE run_id = runs.id AND other_models.gpu_model = ?5))) "
            "AND (?6 = '' OR status = ?6) AND (?7 = '' OR origin = ?7) "
            "AND (?8 = '' OR EXISTS (SELECT 1 FROM tags WHERE run_id = runs.id AND tag = ?8)) ORDER BY id DESC LIMIT "
            "?9",
            project));
    };
    static const auto any_project = sql("");
    static const auto one_project = sql("AND project = ?2");
    auto rows = database_.query((query.project.empty() ? any_project : one_project).c_str(),
                                query.before.value_or(std::numeric_limits<RunId>::max()), query.project, query.branch,
                                query.commit, query.gpu, query.status ? name_of(*query.status) : "",
                                query.origin ? name_of(*query.origin) : "", query.tag, query.limit);
    std::vector<Run> runs;
    while (rows.next()) runs.push_back(read_run(database_, rows, Logs::without));
    return runs;
}

std::vector<StoredResult> Store::results(const ResultQuery& query) {
    static const auto all = result_search("results.sequence > ?2");
    static const auto measured = result_search(
        "results.sequence IN (SELECT sequence FROM measurements WHERE run_id = ?1 AND sequence > ?2 AND headline)");
    auto rows = database_.query((query.measured_only ? measured : all).c_str(), query.run, query.after,
                                query.status ? std::optional(column_of(*query.status)) : std::nullopt, query.index,
                                query.index ? 1 : query.limit);
    std::vector<StoredResult> results;
    const SuiteLabels labels(database_, query.run);
    const bool has_hosts = database_.integer("SELECT 1 FROM child_hosts WHERE run_id = ?", query.run) != 0;
    const bool has_properties =
        database_.integer("SELECT EXISTS (SELECT 1 FROM properties WHERE run_id = ?)", query.run) != 0;
    for (std::size_t bytes = 0; bytes <= query.byte_limit && rows.next();) {
        const auto details = rows.text();
        auto& stored = results.emplace_back(
            StoredResult{rows.count(), details.empty() ? CaseResult{} : decode<CaseResult>(details)});
        auto& result = stored.result;
        result.index = rows.count();
        result.suite = labels.of(result.index, rows.text());
        result.name = rows.bytes();
        result.status = static_cast<Status>(rows.integer());
        if (details.empty()) read_plain_pass(database_, query.run, rows, has_hosts, result);
        bytes += details.size() + read_measurements(database_, query.run, stored);
        result.is_benchmark = result.is_benchmark || result.has_benchmark_time();
        if (query.with_logs) bytes += read_logs(database_, query.run, stored);
        if (query.with_logs && !details.empty()) bytes += read_artifacts(database_, query.run, stored);
        if (has_properties) read_properties(database_, query.run, result);
    }
    return results;
}

std::optional<RunReport> Store::report(RunId id, Cases cases) {
    const Transaction snapshot(database_, Transaction::Mode::read);
    auto run = find_run(id);
    if (!run) return std::nullopt;
    RunReport report{.run = std::move(*run)};
    for (auto& stored :
         results({.run = id, .measured_only = cases == Cases::measured, .with_logs = cases == Cases::all}))
        report.cases.push_back(std::move(stored.result));
    std::ranges::sort(report.cases, {}, &CaseResult::index);
    if (cases == Cases::all) report.failures = marked_failures(*this, id, 0, report.cases.size()).items;
    std::ranges::sort(report.failures, {}, &MarkedFailure::index);
    if (cases == Cases::all) {
        report.children = read_children(database_, id);
        report.run.provenance.commits = stored_ancestry(database_, id);
    }
    return report;
}

std::vector<RunId> Store::benchmark_runs(const std::string& project, const std::string& gpu_model,
                                         const std::optional<std::string>& commit, std::size_t limit) {
    if (!commit) {
        return database_.integers("SELECT id FROM runs WHERE has_benchmarks AND gpu_model = ?1 "
                                  "AND (?2 = '' OR project = ?2) ORDER BY rank DESC, id DESC LIMIT ?3",
                                  gpu_model, project, limit);
    }
    return database_.integers("SELECT id FROM runs WHERE has_benchmarks AND (gpu_model = ?1 OR is_mixed) "
                              "AND (?3 = '' OR project = ?3) AND (git_commit = ?2 OR commit_id IN "
                              "(SELECT id FROM commits WHERE project = runs.project AND hash = ?2)) "
                              "AND NOT git_modified AND status IN ('passed', 'failed') "
                              "ORDER BY id DESC LIMIT ?4",
                              gpu_model, *commit, project, limit);
}

bool Store::passed_lately(const std::string& project, const std::string& suite, const std::string& name,
                          std::size_t count) {
    const auto case_id =
        database_.integer("SELECT cases.id FROM suites JOIN cases ON suite_id IN (suites.id, kept_under) "
                          "WHERE project = ? AND suites.name = ? AND cases.name = ?",
                          project, suite, name);
    const auto statuses = database_.integers(
        "SELECT results.status FROM (SELECT id, rank FROM runs WHERE project = ? ORDER BY rank DESC, id DESC LIMIT "
        "1000) CROSS JOIN results INDEXED BY results_by_case ON run_id = id AND case_id = ? AND voucher IS NULL "
        "ORDER BY rank DESC, id DESC LIMIT ?",
        project, case_id, count);
    return std::cmp_equal(count, std::ranges::count(statuses, column_of(Status::passed)));
}

std::vector<SuiteHistory> Store::histories(const std::vector<Suite>& suites, const RunRequest& request) {
    const auto project = project_of(request);
    const Transaction snapshot(database_, Transaction::Mode::read);
    const SuiteIdentities identities(database_, project, request.selection);
    std::map<RunId, Setbacks> setbacks_by_run;
    std::vector<SuiteHistory> histories;
    for (const auto& suite : suites) {
        auto& history = histories.emplace_back();
        const auto& name = identities.stored_name(suite.name);
        auto found = database_.query("SELECT coalesce(kept_under, id), uses_gpu, name = ?2, finished_here FROM suites "
                                     "WHERE project = ?1 AND name IN (?2, ?3) ORDER BY name != ?2",
                                     project, name, suite.framework == "pytest" ? pytest_suite : name);
        if (!found.next()) continue;
        const auto suite_id = found.integer();
        const bool uses_gpu = found.integer() != 0;
        const bool is_own = found.integer() != 0;

        auto rows = database_.query(
            "SELECT name, duration, gpu_memory, runs_alone, needs_card FROM cases WHERE suite_id = ?", suite_id);
        while (rows.next()) {
            auto& known = history.cases[rows.bytes()];
            if (const auto duration = rows.optional_integer()) {
                known.duration = Duration(*duration);
                if (is_own) history.uses_gpu = uses_gpu;
            }
            known.gpu_memory = rows.count();
            known.runs_alone = rows.integer() != 0;
            known.needs_card = rows.integer() != 0;
        }
        if (!request.selection.rerun_failed) continue;

        const auto [entry, is_new] = setbacks_by_run.try_emplace(found.integer());
        auto& [run, setbacks] = *entry;
        if (is_new) setbacks = read_setbacks(database_, run);
        const auto [first, last] = setbacks.cases.equal_range(suite_id);
        std::for_each(first, last, [&](const auto& failed) { history.cases[failed.second].failed_last = true; });
        history.had_problem = setbacks.suites.contains(suite.name) || setbacks.suites.contains(name);
    }
    return histories;
}

} // namespace testd
