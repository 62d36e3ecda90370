// The life of a run in the store: created, started, and finished by its process or after that process's death.

#include "store/store.hpp"

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"
#include "process/identity.hpp"
#include "process/random.hpp"
#include "projects/git.hpp"
#include "store/commits.hpp"
#include "store/presence.hpp"
#include "store/result_writer.hpp"
#include "store/rows.hpp"
#include "store/schema.hpp"

#include <filesystem>

namespace testd {
namespace {

std::int64_t now_ms() { return column_of(timestamp_now()); }

void add_missing_results(Database& database, Run& run, const std::string& reason) {
    std::vector<bool> present(run.total);
    for (auto rows = database.query("SELECT case_index FROM results WHERE run_id = ?", run.id); rows.next();) {
        present.at(rows.count()) = true;
    }
    ResultWriter results(database, run.id);
    for (auto rows = database.query("SELECT first_index, case_ids FROM plans WHERE run_id = ?", run.id); rows.next();) {
        auto index = rows.count();
        const auto planned = rows.bytes();
        for (const auto id : split(planned, ',')) {
            CaseResult result{.index = index++, .status = Status::not_run, .message = reason};
            if (present.at(result.index)) continue;
            ++run.counts[Status::not_run];
            results.add(run.counts.sum(), parse_number<std::int64_t>(id).value_or(0), result);
        }
    }
    results.flush();
}

/// A failure that was still being confirmed stands.
void uphold_failures(Database& database, RunId run, const std::string& reason) {
    const auto sequences = database.integers(
        R"(SELECT sequence FROM details WHERE run_id = ? AND instr(result, '"confirming":true') > 0)", run);
    for (const auto sequence : sequences) {
        auto result = [&] {
            auto row = database.query("SELECT result FROM details WHERE run_id = ? AND sequence = ?", run, sequence);
            row.next();
            return decode<CaseResult>(row.text());
        }();
        result.confirming = false;
        result.notes.push_back("its reruns were cut short: " + reason);
        database.run("UPDATE details SET result = ? WHERE run_id = ? AND sequence = ?", encode(result), run, sequence);
    }
}

/// Estimates how long starting CUDA took, which is not measured. It is at most the time of the quickest case that did
/// it.
Duration cuda_start_in(Database& database, RunId run) {
    constexpr std::size_t many = 5;
    constexpr Duration usual = std::chrono::milliseconds(300);
    auto row = database.query("SELECT count(*), min(duration) FROM results WHERE run_id = ? AND started_cuda", run);
    row.next();
    const auto most = row.count() >= many ? cuda_start_allowance : usual;
    return std::min(most, Duration(row.integer()));
}

void note_slow_results(Database& database, RunId run) {
    constexpr std::size_t slow_results_kept = 100;
    const auto cuda_start = cuda_start_in(database, run).count();
    database.run("UPDATE runs SET cuda_start = ? WHERE id = ?", cuda_start, run);
    database.run("INSERT OR IGNORE INTO slow_results SELECT run_id, case_id, duration - started_cuda * ? FROM results "
                 "WHERE run_id = ? AND status NOT IN (?, ?) AND voucher IS NULL ORDER BY 3 DESC LIMIT ?",
                 cuda_start, run, column_of(Status::skipped), column_of(Status::not_run), slow_results_kept);
}

} // namespace

RunId insert_run(Database& database, const Run& run, const std::string& owner) {
    auto request = run.request;
    Secrets(request).hide_in(request);
    const auto id =
        database.insert("INSERT INTO runs (project, git_branch, git_commit, sanitizer, status, created_at, "
                        "uid, origin, owner, request, format) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 2)",
                        run.provenance.project, request.filing.branch, request.filing.commit,
                        request.policy.sanitizer ? name_of(*request.policy.sanitizer) : "", name_of(RunStatus::queued),
                        column_of(run.created_at), run.uid, name_of(run.origin), owner, encode(request));
    for (const auto& tag : request.filing.tags) database.run("INSERT OR IGNORE INTO tags VALUES (?, ?)", id, tag);
    place_run(database, id, {});
    return id;
}

void close_run(Store& store, Run run, const Conclusion& conclusion, Timestamp finished_at) {
    auto& database = store.database();
    if (conclusion.status > RunStatus::failed) uphold_failures(database, run.id, conclusion.message);
    if (run.counts.sum() < run.total) add_missing_results(database, run, conclusion.message);
    if (run.origin == Origin::here) {
        database.run("UPDATE suites SET finished_here = ?1 WHERE id IN (SELECT suite_id FROM plans WHERE run_id = ?1 "
                     "UNION SELECT suite_id FROM coverage WHERE run_id = ?1)",
                     run.id);
    }
    database.run("DELETE FROM plans WHERE run_id = ?", run.id);
    if (!run.request.policy.sanitizer) {
        note_slow_results(database, run.id);
        add_points(store, run);
    }
    database.run("UPDATE runs SET status = ?, exit_status = ?, message = ?, counts = ?, finished_at = ? WHERE id = ?",
                 name_of(conclusion.status), std::int64_t{conclusion.exit_status}, conclusion.message,
                 encode(run.counts), column_of(finished_at), run.id);
    mark_later_failures(database, run.id);
}

void reopen_run(Store& store, RunId run) {
    auto& database = store.database();
    database.run("DELETE FROM slow_results WHERE run_id = ?", run);
    database.run("DELETE FROM points WHERE run_id = ?", run);
    database.run("UPDATE runs SET status = ?, exit_status = NULL, message = '', finished_at = NULL WHERE id = ?",
                 name_of(RunStatus::running), run);
}

Store::Store(const std::string& path)
    : database_(open_database(path)), folder_(std::filesystem::canonical(path).parent_path()) {}

RunId Store::create_run(const RunRequest& request) {
    const Run run{.uid = random_hex(),
                  .request = request,
                  .provenance = {.project = project_of(request)},
                  .created_at = timestamp_now()};
    Transaction transaction(database_, Transaction::Mode::write);
    const auto id = insert_run(database_, run, own_identity());
    database_.run("UPDATE runs SET owner_lock = ? WHERE id = ?", show_presence(folder_), id);
    transaction.commit();
    return id;
}

void Store::start_run(RunId id) {
    database_.run("UPDATE runs SET status = ?, owner = ?, owner_lock = ?, started_at = ? WHERE id = ?",
                  name_of(RunStatus::running), own_identity(), show_presence(folder_), now_ms(), id);
}

void Store::place_run(RunId id, const std::vector<Commit>& commits) {
    if (commits.empty()) return;
    Transaction transaction(database_, Transaction::Mode::write);
    testd::place_run(database_, id, commits);
    transaction.commit();
}

void Store::expect_branch(RunId id, const std::string& branch) {
    database_.run("UPDATE runs SET git_branch = ? WHERE id = ? AND git_branch = '' AND started_at IS NULL", branch, id);
}

void Store::add_problem(RunId id, const Problem& problem) {
    database_.run("INSERT INTO problems (run_id, suite, kind, message, log) VALUES (?, ?, ?, ?, ?)", id, problem.suite,
                  name_of(problem.kind), problem.message, Blob{compress(problem.log)});
}

void Store::add_remark(RunId id, const std::string& text) {
    database_.run("UPDATE runs SET remarks = json_insert(remarks, '$[#]', json(?2)) WHERE id = ?1 AND "
                  "json_array_length(remarks) < 100 "
                  "AND NOT EXISTS (SELECT 1 FROM json_each(remarks) WHERE value = json_extract(?2, '$'))",
                  id, encode(text));
}

void Store::finish_run(RunId id, const Conclusion& conclusion) {
    Transaction transaction(database_, Transaction::Mode::write);
    auto run = find_run(id);
    if (!run || is_over(run->status)) return;
    close_run(*this, std::move(*run), conclusion, timestamp_now());
    transaction.commit();
}

void Store::recover() {
    std::vector<RunId> orphans;
    for (auto rows =
             database_.query("SELECT id, owner, owner_lock FROM runs WHERE finished_at IS NULL AND owner != ''");
         rows.next();) {
        const auto id = rows.integer();
        if (known_dead(rows.bytes()) || is_absent(folder_, rows.bytes())) orphans.push_back(id);
    }
    for (const auto id : orphans) {
        finish_run(id, {RunStatus::interrupted, exit_status::machine_fault, "the process that ran it died"});
    }
    const auto abandoned = database_.integers("SELECT id FROM runs WHERE finished_at IS NULL AND (SELECT "
                                              "max(arrived_at) FROM shards WHERE run_id = runs.id) < ?",
                                              column_of(timestamp_now() - std::chrono::days(1)));
    for (const auto id : abandoned) {
        finish_run(id, {RunStatus::interrupted, exit_status::machine_fault, "some of its shards never came"});
    }
}

} // namespace testd
