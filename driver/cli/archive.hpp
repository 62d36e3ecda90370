// Where the commands that read results find them: in a store, or at a daemon. Each question gets the same answer
// from both. One that has no answer throws UsageError.
#pragma once

#include "cli/options.hpp"
#include "cli/query_options.hpp"
#include "client/history_queries.hpp"
#include "model/comparison.hpp"

namespace testd {

class Archive {
public:
    explicit Archive(const Options& options);

    std::vector<Run> runs(const RunQuery& query);

    /// The latest run if none is named.
    RunId run_or_latest(std::optional<RunId> id);
    RunReport report(RunId id);

    /// The one named; or else the working folder's, if it has runs; or else the latest run's.
    std::string project(const std::string& named);

    CaseRecord case_record(const CaseQuery& query);
    ProjectHealth health(const HealthQuery& query);
    RunChanges changes(const ChangesQuery& query);
    Page<Series> benchmarks(const SeriesQuery& query);
    Trend trend(const SeriesQuery& query);
    Comparisons comparisons(const ComparisonQuery& query);
    std::vector<PastTimes> times(const TimesQuery& query);

    /// A failure's command, whose runs then come here.
    [[nodiscard]] std::string aimed_here(const std::string& bisect) const;

private:
    Store& store();

    std::optional<std::string> server_;
    std::optional<Store> store_;
    std::string named_store_;
};

/// --json, --db and --server.
OptionList archive_options(Options& options);

/// Writes the JSON if that is asked for, and prints the text unless the JSON takes its place. Returns the exit status.
int show_answer(const Options& options, const std::string& json, const std::string& text);

} // namespace testd
