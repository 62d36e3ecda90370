// Whole runs at a glance: their projects, their cases and children, and what differs between two of them.

#include "analysis/history.hpp"
#include "analysis/timeline.hpp"
#include "model/error.hpp"
#include "store/history.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

#include <map>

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

std::string project_of_run(Database& database, RunId run) {
    auto row = database.query("SELECT project FROM runs WHERE id = ?", run);
    if (!row.next()) throw UsageError(fmt::format("there is no run {}", run));
    return row.bytes();
}

struct Pair {
    std::int64_t case_id = 0;
    std::optional<CaseState> before;
    std::optional<CaseState> after;
};

std::vector<Pair> pair_cases(Database& database, RunId base, RunId run) {
    std::vector<Pair> pairs;
    std::unordered_map<std::int64_t, std::size_t> places;
    for (const auto& [id, side] : {std::pair(run, &Pair::after), std::pair(base, &Pair::before)}) {
        auto rows = database.query(
            "SELECT case_id, case_index, status, duration, started_cuda FROM results WHERE run_id = ?", id);
        while (rows.next()) {
            const auto [entry, is_new] = places.try_emplace(rows.integer(), pairs.size());
            if (is_new) pairs.push_back({entry->first});
            const CaseState state{rows.count(), static_cast<Status>(rows.integer()), Duration(rows.integer()),
                                  rows.integer() != 0};
            // Of several cases with one name, one that went wrong speaks for all.
            auto& known = pairs[entry->second].*side;
            if (!known || is_failure(state.status)) known = state;
        }
    }
    return pairs;
}

} // namespace

Page<Project> projects(Store& store) {
    constexpr std::size_t most_branches = 200;
    auto rows = store.database().query("SELECT project, git_branch, gpu_model, count(*), max(id) FROM runs "
                                       "GROUP BY project, git_branch, gpu_model ORDER BY 5 DESC");
    Page<Project> page;
    std::map<std::string, std::size_t> places;
    const auto add = [](std::vector<std::string>& list, std::string name) {
        if (!name.empty() && list.size() < most_branches && !std::ranges::contains(list, name))
            list.push_back(std::move(name));
    };
    while (rows.next()) {
        const auto [entry, is_new] = places.try_emplace(rows.bytes(), page.items.size());
        auto& project = is_new ? page.items.emplace_back(Project{entry->first}) : page.items[entry->second];
        add(project.branches, rows.bytes());
        add(project.gpus, rows.bytes());
        project.runs += rows.count();
        project.latest_run = std::max(project.latest_run, rows.integer());
    }
    return page;
}

void each_case(Store& store, RunId run, std::size_t cursor, std::size_t limit,
               const std::function<void(const CaseRow&)>& visit) {
    SuiteNames suites(store.database());
    auto rows = store.database().query("SELECT sequence, case_index, suite_id, name, status, results.duration "
                                       "FROM results CROSS JOIN cases ON cases.id = case_id "
                                       "WHERE run_id = ? AND sequence > ? ORDER BY sequence LIMIT ?",
                                       run, cursor, limit);
    while (rows.next()) {
        visit({rows.count(), rows.count(), suites.of(rows.integer()), rows.text(), static_cast<Status>(rows.integer()),
               Duration(rows.integer())});
    }
}

Page<ChildSpan> timeline(Store& store, RunId run) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    auto rows =
        database.query("SELECT attempts, sequence, case_id, case_index, status, started, duration, child, device "
                       "FROM results WHERE run_id = ? AND attempts > 0",
                       run);
    Timeline children;
    Attempt attempt;
    while (rows.next()) {
        const auto attempts = rows.count();
        const auto sequence = rows.count();
        const auto case_id = rows.integer();
        const auto index = rows.count();
        if (attempts > 1) {
            children.add(
                store.results({.run = run, .after = sequence - 1, .with_logs = false, .limit = 1}).at(0).result);
            continue;
        }
        attempt.status = static_cast<Status>(rows.integer());
        attempt.started = Duration(rows.integer());
        attempt.duration = Duration(rows.integer());
        attempt.child = rows.count();
        attempt.device = rows.optional_integer();
        children.add(index, children.has(attempt.child) ? "" : case_key(database, case_id).suite, attempt);
    }
    return {children.spans()};
}

RunChanges run_changes(Store& store, const ChangesQuery& query) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto project = project_of_run(database, query.run);
    RunChanges changes{.base = query.base, .run = query.run};
    if (changes.base == 0) {
        const auto runs = lineage(database, query.run);
        const auto base = std::ranges::find_if(runs, [&](const PastOutcome& each) {
            return each.run != query.run &&
                   database.integer("SELECT finished_at IS NOT NULL FROM runs WHERE id = ?", each.run) != 0;
        });
        if (base == runs.end())
            throw UsageError(fmt::format("no earlier run is like run {}: name one to compare it with", query.run));
        changes.base = base->run;
    }
    if (const auto other = project_of_run(database, changes.base); other != project) {
        throw UsageError(fmt::format("runs {} and {} are of different projects: {} and {}", changes.base, query.run,
                                     other, project));
    }

    const auto pairs = pair_cases(database, changes.base, query.run);
    std::vector<std::tuple<Shift, std::size_t, const Pair*>> shifted;
    for (const auto& pair : pairs) {
        const auto shift = shift_between(pair.before, pair.after);
        if (!shift) continue;
        ++changes.counts.of.at(static_cast<std::size_t>(*shift));
        shifted.emplace_back(*shift, (pair.after ? pair.after : pair.before)->index, &pair);
    }
    std::ranges::sort(shifted);
    const auto rest = std::span(shifted).subspan(std::min(query.cursor, shifted.size()));
    for (const auto& [shift, index, pair] : rest.first(std::min(query.limit, rest.size()))) {
        auto key = case_key(database, pair->case_id);
        changes.items.push_back({shift, std::move(key.suite), std::move(key.name), pair->before, pair->after});
    }
    if (rest.size() > query.limit) changes.next = std::to_string(query.cursor + query.limit);
    return changes;
}

} // namespace testd
