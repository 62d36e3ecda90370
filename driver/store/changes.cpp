// What differs between two runs, and which run another is compared with by default.
#include "analysis/history.hpp"
#include "model/error.hpp"
#include "store/coverage.hpp"
#include "store/history.hpp"
#include "store/lineage.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

struct Pair {
    std::int64_t case_id = 0;
    std::optional<CaseState> before;
    std::optional<CaseState> after;
};

std::vector<Pair> pair_cases(Database& database, RunId base, RunId run) {
    std::vector<Pair> pairs;
    std::unordered_map<std::int64_t, std::size_t> places;
    for (const auto& [id, side] : {std::pair(run, &Pair::after), std::pair(base, &Pair::before)}) {
        auto rows = database.query("SELECT case_id, case_index, status, duration, started_cuda, voucher IS NOT NULL "
                                   "FROM results WHERE run_id = ?",
                                   id);
        while (rows.next()) {
            const auto [entry, is_new] = places.try_emplace(rows.integer(), pairs.size());
            if (is_new) pairs.push_back({entry->first});
            const CaseState state{rows.count(), static_cast<Status>(rows.integer()), Duration(rows.integer()),
                                  rows.integer() != 0, rows.integer() != 0};
            // Of several cases with one name, one that went wrong speaks for all.
            auto& known = pairs[entry->second].*side;
            if (!known || is_failure(state.status)) known = state;
        }
    }
    return pairs;
}

/// The nearest finished run that covers this one. Failing that, the widest that has one of its suites, or else 0.
RunId usual_base(Store& store, RunId run, const Coverage& own) {
    auto& database = store.database();
    RunId widest = 0;
    std::pair<int, std::int64_t> least_lack;
    for (const auto& each : lineage(database, run) | std::views::drop(1)) {
        const auto id = each.run.facts.run;
        const auto total = database.integer("SELECT total FROM runs WHERE id = ? AND finished_at IS NOT NULL", id);
        if (total == 0) continue;
        const auto other = coverage_of(store, id);
        if (other.covers(own)) return id;
        const std::pair lack(other.narrowness(), -total);
        if (!other.shares_a_suite_with(own) || (widest != 0 && lack >= least_lack)) continue;
        widest = id;
        least_lack = lack;
    }
    return widest;
}

} // namespace

RunChanges run_changes(Store& store, const ChangesQuery& query) {
    auto& database = store.database();
    const Transaction snapshot(database, Transaction::Mode::read);
    const auto project = project_of_run(database, query.run);
    const auto later = coverage_of(store, query.run);
    RunChanges changes{.base = query.base != 0 ? query.base : usual_base(store, query.run, later), .run = query.run};
    if (changes.base == 0 && query.or_none) return changes;
    if (changes.base == 0)
        throw UsageError(fmt::format("no earlier run is like run {}: name one to compare it with", query.run));
    if (const auto other = project_of_run(database, changes.base); other != project) {
        throw UsageError(fmt::format("runs {} and {} are of different projects: {} and {}", changes.base, query.run,
                                     other, project));
    }
    const auto earlier = coverage_of(store, changes.base);
    const auto is_comparable = [&](const Pair& pair) {
        if (pair.before && pair.after) return true;
        const auto key = case_key(database, pair.case_id);
        return pair.after ? earlier.would_have(key, later) : later.would_have(key, earlier);
    };
    const auto pairs = pair_cases(database, changes.base, query.run);
    std::vector<std::tuple<Shift, std::size_t, const Pair*>> shifted;
    for (const auto& pair : pairs) {
        if (!is_comparable(pair)) {
            ++changes.uncompared;
        } else if (const auto shift = shift_between(pair.before, pair.after)) {
            ++changes.counts.of.at(static_cast<std::size_t>(*shift));
            shifted.emplace_back(*shift, (pair.after ? pair.after : pair.before)->index, &pair);
        }
    }
    std::ranges::sort(shifted);
    const SuiteLabels labels_before(database, changes.base);
    const SuiteLabels labels_after(database, query.run);
    const auto rest = std::span(shifted).subspan(std::min(query.cursor, shifted.size()));
    for (const auto& [shift, index, pair] : rest.first(std::min(query.limit, rest.size()))) {
        auto key = case_key(database, pair->case_id);
        const auto suite = (pair->after ? labels_after : labels_before).of(index, key.suite);
        changes.items.push_back({shift, std::string(suite), std::move(key.name), pair->before, pair->after});
    }
    if (rest.size() > query.limit) changes.next = std::to_string(query.cursor + query.limit);
    return changes;
}

} // namespace testd
