// A project's flakiest, slowest and skipped cases.
#include "analysis/history.hpp"
#include "store/coverage.hpp"
#include "store/history.hpp"
#include "store/lineage.hpp"
#include "store/rows.hpp"

#include <set>
#include <unordered_set>

namespace testd {
namespace {

/// Finished runs, latest first.
std::vector<PastRun> latest_runs(Database& database, Scope scope, std::size_t limit) {
    if (scope.project.empty()) {
        auto row = database.query("SELECT project FROM runs ORDER BY id DESC");
        if (row.next()) scope.project = row.bytes();
    }
    std::vector<PastRun> runs;
    for (auto rows = runs_in(database, scope, {}, Towards::earlier); runs.size() < limit && rows.next();) {
        auto run = read_past_run(rows);
        if (database.integer("SELECT finished_at IS NOT NULL FROM runs WHERE id = ?", run.facts.run) != 0)
            runs.push_back(std::move(run));
    }
    return runs;
}

/// It has no runs if none of these has the case on the scope's model of GPU.
RankedCase rank_case(Database& database, std::span<const PastRun> runs, const Scope& scope, std::int64_t case_id) {
    std::vector<PastOutcome> outcomes;
    outcomes.reserve(runs.size());
    RankedCase ranked;
    for (const auto& run : runs) {
        auto outcome = outcome_in(database, run, case_id, model_in(scope));
        if (!outcome) continue;
        ranked.statuses.push_back(outcome->status);
        outcomes.push_back(std::move(*outcome));
    }
    if (outcomes.empty()) return ranked;
    auto key = case_key(database, case_id);
    ranked.latest = {std::move(key.suite), std::move(key.name), outcomes.front().run, outcomes.front().index};
    ranked.figures = figures_of(outcomes);
    return ranked;
}

using Scores = std::unordered_map<std::int64_t, double>;

/// The ids with the highest scores, the highest first.
std::vector<std::int64_t> leaders(const Scores& scores, std::size_t limit) {
    std::vector<std::pair<double, std::int64_t>> order;
    for (const auto& [id, score] : scores) order.emplace_back(-score, id);
    limit = std::min(limit, order.size());
    std::ranges::partial_sort(order, order.begin() + static_cast<std::ptrdiff_t>(limit));
    return order | std::views::take(limit) | std::views::values | std::ranges::to<std::vector>();
}

/// For each case that can have flaked, the most flakes that it can have. It reads only the failures: a flake is a
/// `flaky` verdict, or a failure that the next run of its line does not have.
Scores most_flakes(Database& database, std::span<const PastRun> runs) {
    struct Line {
        std::unordered_set<std::int64_t> broken; ///< In the run that was read last.
        std::unordered_set<std::int64_t> ending; ///< Those of them that the run after it did not have.
        std::string commit;
    };
    std::map<std::array<std::string_view, 3>, Line> lines;
    Scores certain;
    Scores lone;
    for (const auto& run : runs) {
        const auto& facts = run.facts;
        auto& later = lines[{facts.branch, facts.gpu, facts.sanitizer}];
        Line now{.commit = facts.commit};
        const bool same_commit = !facts.commit.empty() && facts.commit == later.commit;
        for (auto rows = database.query("SELECT case_id, status FROM failures WHERE run_id = ?", facts.run);
             rows.next();) {
            const auto id = rows.integer();
            const bool is_flaky = rows.integer() == column_of(Status::flaky);
            const bool ends = !later.broken.contains(id);
            if (!is_flaky) now.broken.insert(id);
            // The cases of a run on several models of GPU belong to several lines.
            if (is_flaky || run.is_mixed || (ends && same_commit)) {
                ++certain[id];
            } else if (ends) {
                now.ending.insert(id);
            }
        }
        for (const auto id : later.ending) {
            if (!now.broken.contains(id)) ++(same_commit ? certain : lone)[id];
        }
        later = std::move(now);
    }
    for (const auto& [id, count] : lone) {
        if (count > 1) certain[id] += count;
    }
    return certain;
}

template <class Item>
Page<Item> page_of(std::vector<Item> all, const HealthQuery& query) {
    Page<Item> page;
    const auto start = std::min(query.cursor, all.size());
    if (all.size() - start > query.limit) page.next = std::to_string(start + query.limit);
    page.items.append_range(std::span(all).subspan(start) | std::views::take(query.limit) | std::views::as_rvalue);
    return page;
}

/// One more than the page needs, which shows whether another page follows.
std::size_t wanted_by(const HealthQuery& query) { return query.cursor + query.limit + 1; }

/// The latest runs, with those that had no filter first. It looks past `query.runs` until it finds one such.
std::vector<std::pair<PastRun, Coverage>> widest_runs(Store& store, const HealthQuery& query) {
    std::vector<std::pair<PastRun, Coverage>> runs;
    std::set<std::string> wholly_covered; // Lists of suites. Most runs repeat one, and need not be read.
    bool has_whole = false;
    std::size_t count = 0;
    for (auto& run : latest_runs(store.database(), query.scope, std::max(query.runs, longest_lineage))) {
        if (count++ >= query.runs && has_whole) break;
        auto row =
            store.database().query("SELECT group_concat(suite_id) FROM coverage WHERE run_id = ?", run.facts.run);
        auto suites = row.next() ? row.bytes() : "";
        if (wholly_covered.contains(suites)) continue;
        auto coverage = coverage_of(store, run.facts.run);
        if (coverage.narrowness() == 0) wholly_covered.insert(std::move(suites));
        has_whole = has_whole || coverage.narrowness() < 2;
        runs.emplace_back(std::move(run), std::move(coverage));
    }
    std::ranges::stable_sort(runs, {}, [](const auto& each) { return each.second.narrowness(); });
    return runs;
}

} // namespace

Page<RankedCase> flakiest_cases(Store& store, const HealthQuery& query) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto runs = latest_runs(database, query.scope, query.runs);
    const auto bounds = most_flakes(database, runs);
    std::vector<RankedCase> flaky;
    for (const auto id : leaders(bounds, bounds.size())) {
        if (flaky.size() == wanted_by(query)) break;
        if (auto ranked = rank_case(database, runs, query.scope, id); ranked.figures.flakes > 0)
            flaky.push_back(std::move(ranked));
    }
    auto page = page_of(std::move(flaky), query);
    std::ranges::stable_sort(page.items, std::greater(), [](const auto& each) { return each.figures.flake_rate(); });
    return page;
}

Page<RankedCase> slowest_cases(Store& store, const HealthQuery& query) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto runs = latest_runs(database, query.scope, query.runs);
    Scores sums;
    Scores least;
    for (const auto& run : runs) {
        for (auto rows = database.query("SELECT case_id, duration FROM slow_results WHERE run_id = ?", run.facts.run);
             rows.next();) {
            const auto id = rows.integer();
            const auto duration = rows.real();
            sums[id] += duration;
            auto& shortest = least.try_emplace(id, duration).first->second;
            shortest = std::min(shortest, duration);
        }
    }
    // The first kind is slow in many runs. The second may have run seldom, or have been slow only once.
    std::set<std::int64_t> ids;
    for (const auto* scores : {&sums, &least}) ids.insert_range(leaders(*scores, wanted_by(query)));
    std::vector<RankedCase> slow;
    for (const auto id : ids) {
        if (auto ranked = rank_case(database, runs, query.scope, id); ranked.figures.runs > 0)
            slow.push_back(std::move(ranked));
    }
    std::ranges::stable_sort(slow, std::greater(),
                             [](const auto& each) { return std::pair(each.figures.own_median, each.figures.median); });
    return page_of(std::move(slow), query);
}

Page<SkipGroup> skips_by_reason(Store& store, const HealthQuery& query) {
    constexpr std::size_t examples = 5;
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    std::map<std::string, SkipGroup> groups;
    std::set<std::string> seen;
    for (const auto& [run, coverage] : widest_runs(store, query)) {
        if (std::ranges::includes(seen, coverage.suites())) continue;
        auto rows = database.query("SELECT suites.name, case_id, reason, cases.name, case_index FROM skips "
                                   "CROSS JOIN results USING (run_id, sequence) CROSS JOIN cases ON cases.id = case_id "
                                   "CROSS JOIN suites ON suites.id = suite_id WHERE run_id = ?",
                                   run.facts.run);
        while (rows.next()) {
            auto suite = rows.bytes();
            const auto id = rows.integer();
            if (seen.contains(suite) || (run.is_mixed && !outcome_in(database, run, id, model_in(query.scope))))
                continue;
            const auto reason = rows.bytes();
            auto& group = groups.try_emplace(reason, SkipGroup{reason}).first->second;
            if (++group.count <= examples)
                group.cases.push_back({std::move(suite), rows.bytes(), run.facts.run, rows.count()});
        }
        seen.insert_range(coverage.suites());
    }
    auto all = groups | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
    std::ranges::stable_sort(all, std::greater(), &SkipGroup::count);
    return page_of(std::move(all), query);
}

} // namespace testd
