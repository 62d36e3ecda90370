// Runs that arrive when they are over: imported, or reported by another host, whole or in shards.

#include "model/error.hpp"
#include "model/gpu_numbers.hpp"
#include "model/text.hpp"
#include "process/random.hpp"
#include "store/retry.hpp"
#include "store/rows.hpp"
#include "store/run_writer.hpp"

#include <fmt/format.h>

#include <map>

namespace testd {
namespace {

/// Finds this store's number for the run in which each cached case passed. The report has another store's.
void find_vouchers(Database& database, std::vector<CaseResult>& cases) {
    std::map<std::string, RunId> ids;
    for (auto& result : cases) {
        if (!is_cached(result)) continue;
        const auto [entry, is_new] = ids.try_emplace(result.cached_from_uid);
        if (is_new) {
            entry->second = database.integer(
                "SELECT id FROM runs WHERE uid = ?1 UNION ALL SELECT run_id FROM shards WHERE uid = ?1", entry->first);
        }
        result.cached_from = entry->second != 0 ? std::optional(entry->second) : std::nullopt;
    }
}

/// Results of a run, by their suites and names.
using Replaceable = std::multimap<std::pair<std::string, std::string>, CaseResult>;

/// Adds the report's cases after those that the run has. A case that is in `earlier` replaces that result instead.
void append(Store& store, RunId id, RunReport& report, const std::string& gpu_model, Replaceable earlier = {}) {
    find_vouchers(store.database(), report.cases);
    auto index = static_cast<std::size_t>(store.database().integer("SELECT total FROM runs WHERE id = ?", id));
    Plan plan;
    for (auto& result : report.cases) {
        result.confirming = false;
        if (auto replaced = earlier.extract({result.suite, result.name})) {
            result.index = replaced.mapped().index;
            follow_on(result, std::move(replaced.mapped()));
            continue;
        }
        result.index = index++;
        if (plan.suites.empty() || plan.suites.back().suite.name != result.suite)
            plan.suites.push_back({.suite = {.name = result.suite}});
        plan.suites.back().cases.push_back({.name = result.name});
    }
    std::vector<Event> events{report.run.provenance, std::move(plan)};
    events.append_range(report.cases | std::views::as_rvalue);
    events.append_range(report.children | std::views::as_rvalue);
    events.append_range(report.run.problems | std::views::as_rvalue);
    for (auto& remark : report.run.remarks) events.emplace_back(Remark{std::move(remark)});
    RunWriter writer(store, id);
    if (gpu_model != report.run.provenance.gpu_model()) writer.set_usual_model(gpu_model);
    writer.write(events);
}

RunId open_run(Database& database, const Run& run) {
    const auto id = insert_run(database, run, "");
    database.run("UPDATE runs SET status = ?, started_at = ? WHERE id = ?", name_of(RunStatus::running),
                 column_of(run.started_at.value_or(run.created_at)), id);
    return id;
}

Conclusion conclusion_of(const Run& run) {
    return {run.status,
            run.exit_status.value_or(run.status == RunStatus::passed ? exit_status::passed : exit_status::failed),
            run.message};
}

/// Gives the shard the joined run's hosts, cards and numbering of children. Returns how many children there now are.
std::size_t fit_in(RunReport& shard, Provenance joined, std::size_t earlier_children) {
    auto& own = shard.run.provenance;
    const auto devices = number_gpus(joined.gpus, own.gpus);
    const auto host = own.host;
    if (!std::ranges::contains(split(joined.host, ' '), own.host))
        joined.host += (joined.host.empty() ? "" : " ") + own.host;
    own.host = joined.host;
    own.gpus = joined.gpus;
    own.modified = own.modified || joined.modified;

    auto children = earlier_children;
    const auto renumber = [&](auto& work) {
        work.child += earlier_children;
        children = std::max(children, work.child + 1);
        if (work.host.empty()) work.host = host;
        if (work.device && *work.device < devices.size()) work.device = devices[*work.device];
    };
    for (auto& result : shard.cases) std::ranges::for_each(result.attempts, renumber);
    std::ranges::for_each(shard.children, renumber);
    return children;
}

void add_tags(Database& database, Run joined, const std::vector<std::string>& tags) {
    for (const auto& tag : tags) {
        if (std::ranges::contains(joined.request.filing.tags, tag)) continue;
        joined.request.filing.tags.push_back(tag);
        database.run("INSERT INTO tags VALUES (?, ?)", joined.id, tag);
    }
    database.run("UPDATE runs SET request = ? WHERE id = ?", encode(joined.request), joined.id);
}

/// The gravest shard decides. One in which every case skipped counts only if all are like it.
void close_joined_run(Store& store, RunId id) {
    auto& database = store.database();
    const auto conclusion = [&] {
        auto row = database.query("SELECT status, exit_status, message FROM shards WHERE run_id = ? AND number > 0 "
                                  "ORDER BY only_skips, status = 'passed', exit_status DESC, number",
                                  id);
        row.next();
        return Conclusion{from_name<RunStatus>(row.text()).value_or(RunStatus::error), static_cast<int>(row.integer()),
                          row.bytes()};
    }();
    close_run(store, store.find_run(id).value(), conclusion,
              timestamp_of(database.integer("SELECT max(finished_at) FROM shards WHERE run_id = ?", id)));
}

/// Opens the run for that shard. If this is a retry, it returns the results that the shard may replace. The earlier
/// copy keeps its row, under the number 0, so that it is still known if it is sent again.
Replaceable make_room(Store& store, RunId id, std::size_t number) {
    auto& database = store.database();
    const bool was_over = database.integer("SELECT finished_at IS NOT NULL FROM runs WHERE id = ?", id) != 0;
    if (was_over) reopen_run(store, id);
    database.run("UPDATE shards SET number = 0 WHERE run_id = ? AND number = ?", id, number);
    if (database.integer("SELECT changes()") == 0) return {};
    database.run("DELETE FROM problems WHERE run_id = ? AND shard = ?", id, number);
    Replaceable earlier;
    for (auto& [sequence, result] : store.results({.run = id})) {
        std::pair names(result.suite, result.name);
        earlier.emplace(std::move(names), std::move(result));
    }
    return earlier;
}

/// The run is about to get its first card, which the cases that it has did not run on.
void keep_under_no_model(Database& database, RunId id) {
    database.run("INSERT OR IGNORE INTO other_models SELECT run_id, case_id, '' FROM results WHERE run_id = ?", id);
    database.run("UPDATE runs SET is_mixed = total > 0 WHERE id = ?", id);
}

Stored add_shard(Store& store, RunReport& report) {
    auto& database = store.database();
    const auto& run = report.run;
    const auto& shard = run.request.selection.shard;
    if (const auto known = database.integer("SELECT run_id FROM shards WHERE uid = ?", run.uid)) return {known, false};
    const auto own = database.integer("SELECT id FROM runs WHERE uid = ?", run.uid);
    if (own != 0 && run.origin == Origin::imported) return {own, false};

    auto id = database.integer("SELECT max(id) FROM shards CROSS JOIN runs ON id = run_id "
                               "WHERE key = ? AND count = ? AND project = ? AND git_commit = ?",
                               shard.key, shard.count, run.provenance.project, run.provenance.commit);
    if (id == 0) {
        auto whole = run;
        whole.uid = random_hex();
        whole.request.selection.shard = {.key = shard.key};
        id = open_run(database, whole);
    }
    auto earlier = make_room(store, id, shard.index);
    auto joined = store.find_run(id).value();
    const auto gpu_model = run.provenance.gpu_model();
    if (joined.provenance.gpus.empty() && !gpu_model.empty()) keep_under_no_model(database, id);
    const auto children =
        fit_in(report, joined.provenance,
               static_cast<std::size_t>(database.integer("SELECT max(children) FROM shards WHERE run_id = ?", id)));
    const bool only_skips =
        run.problems.empty() &&
        (run.status == RunStatus::passed || (run.status == RunStatus::error && !report.cases.empty())) &&
        std::ranges::all_of(report.cases, [](const CaseResult& result) { return result.status == Status::skipped; });
    const auto conclusion = conclusion_of(run);
    database.run("INSERT INTO shards VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", run.uid, id, shard.key, shard.index,
                 shard.count, column_of(timestamp_now()), column_of(run.finished_at.value_or(run.created_at)), children,
                 only_skips, name_of(conclusion.status), std::int64_t{conclusion.exit_status}, conclusion.message);
    add_tags(database, std::move(joined), run.request.filing.tags);
    append(store, id, report, gpu_model, std::move(earlier));
    database.run("UPDATE problems SET shard = ? WHERE run_id = ? AND shard IS NULL", shard.index, id);
    const auto missing =
        shard.count -
        static_cast<std::size_t>(database.integer("SELECT count(*) FROM shards WHERE run_id = ? AND number > 0", id));
    database.run("UPDATE runs SET started_at = min(started_at, ?), message = ? WHERE id = ?",
                 column_of(run.started_at.value_or(run.created_at)), "waiting for " + count_of(missing, "more shard"),
                 id);
    if (missing == 0) close_joined_run(store, id);
    return {id};
}

Stored add_whole(Store& store, RunReport& report) {
    const auto& run = report.run;
    if (const auto known = store.database().integer("SELECT id FROM runs WHERE uid = ?", run.uid))
        return {known, false};
    const auto id = open_run(store.database(), run);
    append(store, id, report, run.provenance.gpu_model());
    close_run(store, store.find_run(id).value(), conclusion_of(run), run.finished_at.value_or(run.created_at));
    return {id};
}

} // namespace

void check_storable(const RunReport& report) {
    const auto& run = report.run;
    if (!is_over(run.status))
        throw UsageError(fmt::format("the run is not over: its status is {}", name_of(run.status)));
    const auto& shard = run.request.selection.shard;
    if (shard.index < 1 || shard.index > shard.count)
        throw UsageError(fmt::format("there is no shard {}/{}", shard.index, shard.count));
    const auto sound = [](Duration time) { return time >= Duration{} && time < std::chrono::years(10); };
    for (const auto& result : report.cases) {
        for (const auto& attempt : result.attempts) {
            if (!sound(attempt.duration) || !sound(attempt.started))
                throw UsageError(fmt::format("the case {} has an impossible time", result.name));
        }
        if (is_cached(result) && (result.status != Status::passed || !result.attempts.empty()))
            throw UsageError(
                fmt::format("the case {} is cached, and so must have passed with no attempt", result.name));
    }
    for (const auto& life : report.children) {
        if (!sound(life.waited) || !sound(life.started) || !sound(life.ended))
            throw UsageError(fmt::format("child {} has an impossible time", life.child));
    }
}

Stored Store::add_report(RunReport report, Origin origin) {
    check_storable(report);
    auto& run = report.run;
    run.origin = origin;
    if (run.uid.empty()) run.uid = random_hex();
    if (run.created_at == Timestamp{}) run.created_at = timestamp_now();
    if (run.provenance.project.empty()) run.provenance.project = run.request.filing.project;
    if (run.provenance.project.empty()) throw UsageError("the run names no project");

    Transaction transaction(database_, Transaction::Mode::durable);
    const bool is_shard = !run.request.selection.shard.key.empty() && run.request.selection.shard.count > 1;
    const auto stored = is_shard ? add_shard(*this, report) : add_whole(*this, report);
    transaction.commit();
    return stored;
}

void Store::mark_unsent(RunId id, const std::string& url) {
    database_.run("INSERT OR IGNORE INTO unsent VALUES (?, ?)", id, url);
}

void Store::mark_sent(RunId id, const std::string& url) {
    database_.run("DELETE FROM unsent WHERE run_id = ? AND url = ?", id, url);
}

std::vector<std::string> Store::awaited_daemons() {
    std::vector<std::string> urls;
    for (auto rows = database_.query("SELECT DISTINCT url FROM unsent"); rows.next();) urls.push_back(rows.bytes());
    return urls;
}

std::vector<RunId> Store::unsent_runs(const std::string& url) {
    return database_.integers("SELECT run_id FROM unsent WHERE url = ? ORDER BY run_id", url);
}

} // namespace testd
