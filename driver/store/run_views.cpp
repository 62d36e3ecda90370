// Whole runs at a glance: their projects, their cases and their children.

#include "analysis/history.hpp"
#include "analysis/timeline.hpp"
#include "model/error.hpp"
#include "store/coverage.hpp"
#include "store/history.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

namespace testd {
namespace {

class SuiteNames {
public:
    explicit SuiteNames(Database& database) : database_(&database) {}

    const std::string& of(std::int64_t id) {
        const auto [entry, is_new] = names_.try_emplace(id);
        if (!is_new) return entry->second;
        auto row = database_->query("SELECT name FROM suites WHERE id = ?", id);
        row.next();
        return entry->second = row.bytes();
    }

private:
    Database* database_;
    std::unordered_map<std::int64_t, std::string> names_;
};

/// By sequence number.
std::unordered_map<std::size_t, std::string> skip_reasons(Database& database, RunId run, std::size_t cursor,
                                                          std::size_t limit) {
    std::unordered_map<std::size_t, std::string> reasons;
    auto rows =
        database.query("SELECT sequence, reason FROM skips WHERE run_id = ?1 AND sequence > ?2 AND sequence <= ?2 + ?3",
                       run, cursor, limit);
    while (rows.next()) reasons.insert({rows.count(), rows.bytes()});
    return reasons;
}

std::string why_not_run(Database& database, RunId run, std::size_t sequence) {
    auto row = database.query("SELECT json_extract(result, '$.message') FROM details WHERE run_id = ? AND sequence = ?",
                              run, sequence);
    return row.next() ? headline_of(row.text()) : "";
}

} // namespace

std::string project_of_run(Database& database, RunId run) {
    auto row = database.query("SELECT project FROM runs WHERE id = ?", run);
    if (!row.next()) throw UsageError(fmt::format("there is no run {}", run));
    return row.bytes();
}

Page<Project> projects(Store& store) {
    auto rows = store.database().query(
        "SELECT project, git_branch, gpu_model, count(*), max(id) FROM runs GROUP BY 1, 2, 3 UNION ALL "
        "SELECT project, '', json_extract(value, '$.name'), 0, 0 FROM runs INDEXED BY mixed_runs, json_each(gpus) "
        "WHERE is_mixed GROUP BY 1, 3 ORDER BY 5 DESC");
    Page<Project> page;
    std::map<std::string, std::size_t> places;
    std::set<std::pair<std::size_t, std::string>> branches;
    while (rows.next()) {
        const auto [entry, is_new] = places.try_emplace(rows.bytes(), page.items.size());
        auto& project = is_new ? page.items.emplace_back(Project{entry->first}) : page.items[entry->second];
        if (auto branch = rows.bytes(); !branch.empty() && branches.emplace(entry->second, branch).second)
            project.branches.push_back(std::move(branch));
        if (auto gpu = rows.bytes(); !gpu.empty() && !std::ranges::contains(project.gpus, gpu))
            project.gpus.push_back(std::move(gpu));
        project.runs += rows.count();
        project.latest_run = std::max(project.latest_run, rows.integer());
    }
    return page;
}

void each_case(Store& store, RunId run, std::size_t cursor, std::size_t limit,
               const std::function<void(const CaseRow&)>& visit) {
    auto& database = store.database();
    SuiteNames suites(database);
    const SuiteLabels labels(database, run);
    const auto reasons = skip_reasons(database, run, cursor, limit);
    auto rows = database.query("SELECT sequence, case_index, suite_id, name, status, results.duration, voucher "
                               "FROM results CROSS JOIN cases ON cases.id = case_id "
                               "WHERE run_id = ? AND sequence > ? ORDER BY sequence LIMIT ?",
                               run, cursor, limit);
    std::string reason;
    while (rows.next()) {
        CaseRow row{rows.count(),
                    rows.count(),
                    suites.of(rows.integer()),
                    rows.text(),
                    static_cast<Status>(rows.integer()),
                    Duration(rows.integer())};
        row.suite = labels.of(row.index, row.suite);
        if (row.status == Status::skipped && reasons.contains(row.sequence)) row.reason = reasons.at(row.sequence);
        if (row.status == Status::not_run) row.reason = reason = why_not_run(database, run, row.sequence);
        if (const auto number = rows.integer()) {
            row.cached = true;
            if (const auto source =
                    database.integer("SELECT source FROM vouchers WHERE run_id = ? AND number = ?", run, number))
                row.cached_from = source;
        }
        visit(row);
    }
}

std::vector<ChildLife> read_children(Database& database, RunId run) {
    auto rows = database.query("SELECT child, host, suite, purpose, device, waited, started, ready, first_case, "
                               "last_case, exiting, ended, ending, exit_code, signal FROM children WHERE run_id = ?",
                               run);
    const auto moment = [&] { return rows.optional_integer().transform([](auto count) { return Duration(count); }); };
    std::vector<ChildLife> children;
    while (rows.next()) {
        children.push_back({.child = rows.count(),
                            .host = rows.bytes(),
                            .suite = rows.bytes(),
                            .purpose = from_name<Purpose>(rows.text()).value_or(Purpose::first),
                            .device = rows.optional_integer(),
                            .waited = Duration(rows.integer()),
                            .started = Duration(rows.integer()),
                            .ready = moment(),
                            .first_case = moment(),
                            .last_case = moment(),
                            .exiting = moment(),
                            .ended = Duration(rows.integer()),
                            .end = from_name<ChildEnd>(rows.text()).value_or(ChildEnd::exited),
                            .exit_code = rows.optional_integer(),
                            .signal = rows.optional_integer()});
    }
    return children;
}

RunTimeline timeline(Store& store, RunId run) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    Timeline children;
    for (const auto& life : read_children(database, run)) children.add(life);
    const auto result_at = [&](std::size_t sequence) {
        return std::move(
            store.results({.run = run, .after = sequence - 1, .with_logs = false, .limit = 1}).at(0).result);
    };
    auto rows = database.query("SELECT attempts, sequence, child, case_index, status, started, duration, device "
                               "FROM results WHERE run_id = ? AND attempts > 0",
                               run);
    Attempt attempt;
    while (rows.next()) {
        const auto attempts = rows.count();
        const auto sequence = rows.count();
        attempt.child = rows.count();
        if (attempts > 1 || !children.has(attempt.child)) {
            children.add(result_at(sequence));
            continue;
        }
        const auto index = rows.count();
        attempt.status = static_cast<Status>(rows.integer());
        attempt.started = Duration(rows.integer());
        attempt.duration = Duration(rows.integer());
        attempt.device = rows.optional_integer();
        children.add(index, "", attempt);
    }
    return children.finish(store.find_run(run).value_or(Run{}));
}

} // namespace testd
