// Each benchmark's times on each model of GPU, over runs.

#include "analysis/comparison.hpp"
#include "analysis/steps.hpp"
#include "store/history.hpp"
#include "store/identity.hpp"
#include "store/lineage.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// Each row is a series' id and the columns that `SeriesReader` takes.
std::string series_search(std::string_view rest) {
    return fmt::format("SELECT series.id, project, suites.name, series.name, cases.name, unit, gpu_model "
                       "FROM series CROSS JOIN cases ON cases.id = case_id CROSS JOIN suites ON suites.id = suite_id "
                       "WHERE (?1 = '' OR project = ?1) AND {} "
                       "AND (?3 = '' OR series.name = ?3 OR series.name GLOB ?3) AND (?4 = '' OR gpu_model = ?4) {}",
                       suite_is_named, rest);
}

/// The runs that are a branch's: those that are filed under it, and those with no branch, such as a retry or a step of
/// a bisection, whose commits lead to one of its own. It is asked about runs latest first.
class BranchRuns {
public:
    BranchRuns(Database& database, std::string branch) : walk_(database), branch_(std::move(branch)) {}

    bool has(std::string_view branch, const StoredCommit& commit) {
        if (branch_.empty()) return true;
        if (branch == branch_ && commit.id != 0) walk_.add(commit, RunSet(1));
        return branch == branch_ || (branch.empty() && commit.id != 0 && walk_.descendants_of(commit).any());
    }

private:
    AncestorWalk walk_;
    std::string branch_;
};

struct Points {
    std::vector<TrendPoint> points; ///< Oldest first.
    std::vector<CommitId> commits;
    bool has_older = false;
};

Points read_points(Database& database, std::int64_t id, const std::string& branch, Position end, std::size_t limit) {
    auto rows = database.query("SELECT git_branch, points.rank, commit_id, run_id, case_index, created_at, git_commit, "
                               "value, low, high, shared_gpu OR git_modified FROM points INDEXED BY points_in_order "
                               "CROSS JOIN runs ON runs.id = run_id WHERE series_id = ?1 "
                               "AND (?2 = '' OR git_branch IN (?2, '')) ORDER BY points.rank DESC, run_id DESC",
                               id, branch);
    BranchRuns runs(database, branch);
    Points found;
    while (rows.next()) {
        auto filed_under = rows.bytes();
        const StoredCommit commit{rows.integer(), rows.integer(), true};
        const auto run = rows.integer();
        if (!runs.has(filed_under, commit) || Position{commit.rank, run} >= end) continue;
        found.has_older = found.points.size() == limit;
        if (found.has_older) break;
        found.points.push_back({run, rows.count(), timestamp_of(rows.integer()), rows.bytes(), std::move(filed_under),
                                rows.real(), rows.real(), rows.real(), rows.integer() != 0});
        found.commits.push_back(commit.id);
    }
    std::ranges::reverse(found.points);
    std::ranges::reverse(found.commits);
    return found;
}

/// Reads the rows of `series_search`.
class SeriesReader {
public:
    SeriesReader(Database& database, std::string branch) : database_(&database), branch_(std::move(branch)) {}

    /// It has no run if the branch has none of its points.
    Series read(std::int64_t id, Rows& row) {
        constexpr std::size_t recent = 20;
        Series series{row.bytes(), row.bytes(), row.bytes(), row.bytes(), row.bytes(), row.bytes()};
        series.branch = branch_.empty() ? main_of(series.project) : branch_;
        auto points = read_points(*database_, id, series.branch, {}, recent).points;
        if (points.empty() && branch_.empty()) {
            series.branch.clear();
            points = read_points(*database_, id, "", {}, recent).points;
        }
        if (points.empty()) return series;
        series.recent.append_range(points | std::views::transform(&TrendPoint::value));
        std::tie(series.run, series.index, series.value) =
            std::tie(points.back().run, points.back().index, points.back().value);
        return series;
    }

private:
    const std::string& main_of(const std::string& project) {
        const auto [entry, is_new] = main_branches_.try_emplace(project);
        if (is_new) entry->second = main_branch(*database_, project);
        return entry->second;
    }

    Database* database_;
    std::string branch_;
    std::map<std::string, std::string> main_branches_;
};

} // namespace

void add_points(Store& store, const Run& run) {
    auto& database = store.database();
    const auto& gpus = run.provenance.gpus;
    const auto rank = position_of(database, run.id).rank;
    for (const auto& [sequence, result] : store.results({.run = run.id, .measured_only = true, .with_logs = false})) {
        if (result.status != Status::passed) continue;
        const auto& attempt = result.deciding_attempt();
        const auto case_id =
            database.integer("SELECT case_id FROM results WHERE run_id = ? AND sequence = ?", run.id, sequence);
        const auto model = attempt.device && *attempt.device < gpus.size() ? gpus[*attempt.device].name : "";
        const bool shared = std::ranges::contains(attempt.measurements, foreign_processes, &Measurement::name);
        for (const auto& time : attempt.measurements) {
            if (!time.headline || !(time.value > 0)) continue;
            const auto name = compared_name(result.name, time);
            auto id = database.integer("SELECT id FROM series WHERE case_id = ? AND name = ? AND gpu_model = ?",
                                       case_id, name, model);
            if (id == 0)
                id = database.insert("INSERT INTO series VALUES (NULL, ?, ?, ?, ?)", case_id, name, model, time.unit);
            database.run("INSERT OR IGNORE INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?)", id, run.id, result.index,
                         Real{time.value}, Real{time.low}, Real{time.high}, shared, rank);
        }
    }
}

Page<Series> benchmark_series(Store& store, const SeriesQuery& query) {
    static const auto sql = series_search("AND series.id > ?5 ORDER BY series.id");
    auto& database = store.database();
    auto rows =
        database.query(sql.c_str(), query.scope.project, query.suite, query.name, query.scope.gpu, query.cursor);
    SeriesReader reader(database, query.scope.branch);
    Page<Series> page;
    for (std::int64_t last = 0; rows.next();) {
        const auto id = rows.integer();
        auto series = reader.read(id, rows);
        if (series.run == 0) continue;
        if (page.items.size() == query.limit) {
            page.next = std::to_string(last);
            break;
        }
        last = id;
        page.items.push_back(std::move(series));
    }
    return page;
}

std::optional<Trend> benchmark_trend(Store& store, const SeriesQuery& query) {
    static const auto sql = series_search(
        "ORDER BY series.name != ?3, gpu_model != ?4, suites.name != ?2, latest_run DESC, series.id LIMIT 1");
    auto& database = store.database();
    auto row = database.query(sql.c_str(), query.scope.project, query.suite, query.name, query.scope.gpu);
    if (!row.next()) return std::nullopt;
    const auto id = row.integer();
    Trend trend{.series = SeriesReader(database, query.scope.branch).read(id, row)};
    trend.branch = trend.series.branch;
    auto found = read_points(database, id, trend.branch,
                             query.cursor > 0 ? position_of(database, query.cursor) : Position{}, query.limit);
    trend.points = std::move(found.points);
    if (found.has_older) trend.next = std::to_string(trend.points.front().run);
    trend.too_few = !has_enough_points(trend.points);
    trend.steps = find_steps(trend.points);
    for (auto& step : trend.steps)
        step.untested =
            count_between(database, std::array{found.commits[step.previous_point]}, found.commits[step.point]);
    return trend;
}

} // namespace testd
