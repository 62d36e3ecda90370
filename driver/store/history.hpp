// What the store can be asked about many runs at once. A case is known by its project, its suite's name and its own.
// Each `limit` is above 0, and each cursor is the number in an earlier answer's `next`, or 0 to start.
#pragma once

#include "model/history.hpp"
#include "model/json.hpp"
#include "store/store.hpp"

#include <functional>

namespace testd {

/// The latest used first.
Page<Project> projects(Store& store);

/// A run's cases that went wrong, in order of arrival.
Page<MarkedFailure> marked_failures(Store& store, RunId run, std::size_t cursor, std::size_t limit);

/// The quickest way through a run's cases, in order of arrival. `cursor` is a sequence number.
void each_case(Store& store, RunId run, std::size_t cursor, std::size_t limit,
               const std::function<void(const CaseRow&)>& visit);

/// All of a run's children, and where its time went.
RunTimeline timeline(Store& store, RunId run);

struct CaseQuery {
    Scope scope;
    std::string suite; ///< Empty for any.
    std::string name;  ///< A glob, if no case has exactly this name.
    RunId cursor = 0;
    RunId around = 0; ///< A run. The outcomes then start a little after it, and not at the latest.
    std::size_t limit = 50;
};

/// Of the cases that fit, the one whose suite ran last.
std::optional<CaseRecord> case_record(Store& store, const CaseQuery& query);

struct HealthQuery {
    Scope scope;           ///< With no project, that of the latest run.
    std::size_t runs = 30; ///< How many of the latest finished runs to look at.
    std::size_t cursor = 0;
    std::size_t limit = 20;
};

Page<RankedCase> flakiest_cases(Store& store, const HealthQuery& query);
Page<RankedCase> slowest_cases(Store& store, const HealthQuery& query);

/// Those of each suite's latest whole run, the largest group first.
Page<SkipGroup> skips_by_reason(Store& store, const HealthQuery& query);

struct ChangesQuery {
    RunId run = 0;
    RunId base = 0;       ///< 0 for the nearest run of its lineage that covers it.
    bool or_none = false; ///< If there is no such run, the answer has the base 0, and is no error.
    std::size_t cursor = 0;
    std::size_t limit = 100;
};

/// Throws UsageError if a run is missing, or the two are of different projects.
RunChanges run_changes(Store& store, const ChangesQuery& query);

struct SeriesQuery {
    Scope scope;
    std::string suite; ///< Empty for any.
    std::string name;  ///< A glob, if no benchmark has exactly this name. Empty for any.
    std::int64_t cursor = 0;
    std::size_t limit = 100;
};

/// With no branch, each one's latest points are the main branch's if it has any.
Page<Series> benchmark_series(Store& store, const SeriesQuery& query);

/// The latest points of the first series that fits. With no branch, they are the main branch's if it has any.
std::optional<Trend> benchmark_trend(Store& store, const SeriesQuery& query);

struct ComparisonQuery {
    RunId base = 0;
    RunId candidate = 0;
    double min_effect = Policy{}.min_effect;
    std::string filters; ///< Globs for the names of cases, one a line.
};

struct TimesQuery {
    std::string project; ///< Empty for any.
    std::string gpu;     ///< Empty for hosts with none.
    RunId except = 0;
};

} // namespace testd
