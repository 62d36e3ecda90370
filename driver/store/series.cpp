// Each benchmark's times on each model of GPU, over runs.

#include "analysis/comparison.hpp"
#include "analysis/steps.hpp"
#include "store/history.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// Each row is a series' id and the columns that `read_series` takes.
std::string series_search(std::string_view rest) {
    return fmt::format("SELECT series.id, project, suites.name, series.name, cases.name, unit, gpu_model "
                       "FROM series CROSS JOIN cases ON cases.id = case_id CROSS JOIN suites ON suites.id = suite_id "
                       "WHERE (?1 = '' OR project = ?1) AND (?2 = '' OR suites.name = ?2) "
                       "AND (?3 = '' OR series.name = ?3 OR series.name GLOB ?3) AND (?4 = '' OR gpu_model = ?4) {}",
                       rest);
}

Series read_series(Database& database, std::int64_t id, Rows& row) {
    constexpr std::size_t recent = 20;
    Series series{row.bytes(), row.bytes(), row.bytes(), row.bytes(), row.bytes(), row.bytes()};
    auto points = database.query(
        "SELECT value, run_id, case_index FROM points WHERE series_id = ? ORDER BY run_id DESC LIMIT ?", id, recent);
    while (points.next()) {
        series.recent.push_back(points.real());
        if (series.recent.size() > 1) continue;
        series.value = series.recent.front();
        series.run = points.integer();
        series.index = points.count();
    }
    std::ranges::reverse(series.recent);
    return series;
}

void read_points(Database& database, std::int64_t id, const SeriesQuery& query, Trend& trend) {
    auto rows = database.query(
        "SELECT run_id, case_index, created_at, git_commit, git_branch, value, low, high, shared_gpu OR git_modified "
        "FROM points CROSS JOIN runs ON runs.id = run_id "
        "WHERE series_id = ?1 AND run_id < ?2 AND (?3 = '' OR git_branch = ?3) ORDER BY run_id DESC",
        id, query.cursor > 0 ? query.cursor : std::numeric_limits<RunId>::max(), trend.branch);
    while (rows.next()) {
        if (trend.points.size() == query.limit) {
            trend.next = std::to_string(trend.points.back().run);
            break;
        }
        trend.points.push_back({rows.integer(), rows.count(), timestamp_of(rows.integer()), rows.bytes(), rows.bytes(),
                                rows.real(), rows.real(), rows.real(), rows.integer() != 0});
    }
    std::ranges::reverse(trend.points);
}

bool has_points_on(Database& database, std::int64_t id, const std::string& branch) {
    return database.integer(
               "SELECT 1 FROM points CROSS JOIN runs ON runs.id = run_id WHERE series_id = ? AND git_branch = ?", id,
               branch) != 0;
}

} // namespace

void add_points(Store& store, const Run& run) {
    auto& database = store.database();
    const auto& gpus = run.provenance.gpus;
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
            database.run("INSERT OR IGNORE INTO points VALUES (?, ?, ?, ?, ?, ?, ?)", id, run.id, result.index,
                         Real{time.value}, Real{time.low}, Real{time.high}, shared);
        }
    }
}

Page<Series> benchmark_series(Store& store, const SeriesQuery& query) {
    static const auto sql = series_search("AND series.id > ?5 ORDER BY series.id");
    auto rows = store.database().query(sql.c_str(), query.scope.project, query.suite, query.name, query.scope.gpu,
                                       query.cursor);
    Page<Series> page;
    for (std::int64_t id = 0; rows.next();) {
        if (page.items.size() == query.limit) {
            page.next = std::to_string(id);
            break;
        }
        id = rows.integer();
        page.items.push_back(read_series(store.database(), id, rows));
    }
    return page;
}

std::optional<Trend> benchmark_trend(Store& store, const SeriesQuery& query) {
    static const auto sql =
        series_search("ORDER BY series.name != ?3, gpu_model != ?4, latest_run DESC, series.id LIMIT 1");
    auto& database = store.database();
    auto row = database.query(sql.c_str(), query.scope.project, query.suite, query.name, query.scope.gpu);
    if (!row.next()) return std::nullopt;
    const auto id = row.integer();
    Trend trend{.series = read_series(database, id, row), .branch = query.scope.branch};
    if (trend.branch.empty()) {
        const auto main = main_branch(database, trend.series.project);
        if (has_points_on(database, id, main)) trend.branch = main;
    }
    read_points(database, id, query, trend);
    trend.steps = find_steps(trend.points);
    return trend;
}

} // namespace testd
