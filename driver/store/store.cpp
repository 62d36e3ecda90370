// The life of a run in the store: created, started, and finished by its process or after that process's death.

#include "store/store.hpp"

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "process/identity.hpp"
#include "store/run_writer.hpp"
#include "store/schema.hpp"

namespace testd {
namespace {

std::int64_t now_ms() { return timestamp_now().time_since_epoch().count(); }

void add_missing_results(Database& database, Run& run, const std::string& reason) {
    std::vector<bool> present(run.total);
    for (auto rows = database.query("SELECT case_index FROM results WHERE run_id = ?", run.id); rows.next();) {
        present.at(rows.count()) = true;
    }
    for (auto rows = database.query("SELECT first_index, planned FROM run_suites WHERE run_id = ?", run.id);
         rows.next();) {
        auto index = rows.count();
        const auto planned = rows.bytes();
        for (const auto id : split(planned, ',')) {
            CaseResult result{.index = index++, .status = Status::not_run, .message = reason};
            if (present.at(result.index)) continue;
            ++run.counts[Status::not_run];
            insert_result(database, run.id, run.counts.sum(), parse_number<std::int64_t>(id).value_or(0), result);
        }
    }
}

} // namespace

Store::Store(const std::string& path) : database_(open_database(path)) {}

RunId Store::create_run(const RunRequest& request) {
    return database_.insert("INSERT INTO runs (status, owner, request, created_at) VALUES (?, ?, ?, ?)",
                            name_of(RunStatus::queued), own_identity(), encode(request), now_ms());
}

void Store::start_run(RunId id) {
    database_.run("UPDATE runs SET status = ?, started_at = ? WHERE id = ?", name_of(RunStatus::running), now_ms(), id);
}

void Store::add_problem(RunId id, const Problem& problem) {
    database_.run("INSERT INTO problems (run_id, suite, kind, message, log) VALUES (?, ?, ?, ?, ?)", id, problem.suite,
                  name_of(problem.kind), problem.message, Blob{problem.log});
}

void Store::finish_run(RunId id, const Conclusion& conclusion) {
    Transaction transaction(database_, Transaction::Mode::write);
    auto run = find_run(id);
    if (!run || is_over(run->status)) return;
    if (run->counts.sum() < run->total) add_missing_results(database_, *run, conclusion.message);
    database_.run("UPDATE run_suites SET planned = NULL WHERE run_id = ?", id);
    database_.run("UPDATE runs SET status = ?, exit_status = ?, message = ?, counts = ?, finished_at = ? WHERE id = ?",
                  name_of(conclusion.status), std::int64_t{conclusion.exit_status}, conclusion.message,
                  encode(run->counts), now_ms(), id);
    transaction.commit();
}

void Store::recover() {
    std::vector<RunId> orphans;
    for (auto rows = database_.query("SELECT id, owner FROM runs WHERE finished_at IS NULL"); rows.next();) {
        const auto id = rows.integer();
        if (known_dead(rows.bytes())) orphans.push_back(id);
    }
    for (const auto id : orphans) {
        finish_run(id, {RunStatus::interrupted, exit_status::machine_fault, "the process that ran it died"});
    }
}

} // namespace testd
