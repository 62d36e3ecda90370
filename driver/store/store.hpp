// The store of runs and their results. One object serves one thread at a time; any number may share a file.
#pragma once

#include "model/run.hpp"
#include "model/suite.hpp"
#include "store/sqlite.hpp"

#include <limits>

namespace testd {

/// A result and its place in the order of arrival, from 1.
struct StoredResult {
    std::size_t sequence = 0;
    CaseResult result;
};

struct ResultQuery {
    RunId run = 0;
    std::size_t after = 0; ///< A sequence number.
    std::optional<Status> status;
    std::optional<std::size_t> index; ///< That case alone.
    bool measured_only = false;
    bool with_logs = true;
    std::size_t limit = std::numeric_limits<std::int32_t>::max();
    std::size_t byte_limit = std::numeric_limits<std::size_t>::max(); ///< No result is added once this is passed.
};

/// An empty member matches every run.
struct RunQuery {
    std::optional<RunId> before;
    std::size_t limit = 1;
    std::string project;
    std::string branch;
    std::string commit; ///< Or its start.
    std::string tag;
    std::string gpu; ///< The model of any of its cards.
    std::optional<RunStatus> status;
    std::optional<Origin> origin;
};

/// Throws UsageError if `Store::add_report` would refuse it.
void check_storable(const RunReport& report);

class Store {
public:
    /// Makes the file if there is none.
    explicit Store(const std::string& path);

    /// The new run is queued, and belongs to this process. It is filed under `project_of(request)`.
    RunId create_run(const RunRequest& request);

    /// Makes the run this process's.
    void start_run(RunId id);

    /// For a run whose host has no checkout: its commit, and then that commit's ancestors.
    void place_run(RunId id, const std::vector<Commit>& commits);

    /// Shows the branch of a run that is still queued. The run finds it again when it starts.
    void expect_branch(RunId id, const std::string& branch);

    void add_problem(RunId id, const Problem& problem);
    void add_remark(RunId id, const std::string& text);

    /// Planned cases that have no result become `not_run`. Does nothing if the run is over.
    void finish_run(RunId id, const Conclusion& conclusion);

    /// Finishes as `interrupted` the runs whose processes have died, and those that have waited a day for a shard.
    void recover();

    /// Stores a run that is over, whole or not at all, unless its `uid` is known. It outlives a power cut. Shards with
    /// one project and key join one run, which is over when all have come. Throws UsageError if the report is unsound.
    Stored add_report(RunReport report, Origin origin);

    /// The runs that a daemon at some URL has yet to be sent. `prune` keeps them.
    void mark_unsent(RunId id, const std::string& url);
    void mark_sent(RunId id, const std::string& url);
    [[nodiscard]] std::vector<RunId> unsent_runs(const std::string& url);
    [[nodiscard]] std::vector<std::string> awaited_daemons();

    [[nodiscard]] std::optional<Run> find_run(RunId id);

    /// Newest first, without the logs of their problems.
    [[nodiscard]] std::vector<Run> runs(const RunQuery& query);

    /// In order of arrival.
    [[nodiscard]] std::vector<StoredResult> results(const ResultQuery& query);

    /// `measured` leaves out the cases that have no benchmark's time, and all logs.
    enum class Cases : bool { all, measured };
    [[nodiscard]] std::optional<RunReport> report(RunId id, Cases cases = Cases::all);

    /// Runs with a benchmark's time on that model of GPU, latest in history first. With a commit, only those of exactly
    /// that source. An empty project is any.
    [[nodiscard]] std::vector<RunId> benchmark_runs(const std::string& project, const std::string& gpu_model,
                                                    const std::optional<std::string>& commit, std::size_t limit);

    /// What runs of the request's project have learned here. `failed_last` and `had_problem` are looked up only for
    /// `rerun_failed`.
    [[nodiscard]] std::vector<SuiteHistory> histories(const std::vector<Suite>& suites, const RunRequest& request);

    /// Whether the case passed the last `count` times that it ran, within the project's latest thousand runs.
    [[nodiscard]] bool passed_lately(const std::string& project, const std::string& suite, const std::string& name,
                                     std::size_t count);

    /// For the files of this folder, and for a `Transaction` around several calls.
    Database& database() { return database_; }

private:
    Database database_;
    std::string folder_;
};

} // namespace testd
