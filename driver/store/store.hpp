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
    bool measured_only = false;
    std::size_t limit = std::numeric_limits<std::int32_t>::max();
    std::size_t byte_limit = std::numeric_limits<std::size_t>::max(); ///< No result is added once this is passed.
};

class Store {
public:
    /// Makes the file if there is none.
    explicit Store(const std::string& path);

    /// The new run is queued, and belongs to this process.
    RunId create_run(const RunRequest& request);
    void start_run(RunId id);

    void add_problem(RunId id, const Problem& problem);

    /// Planned cases that have no result become `not_run`. Does nothing if the run is over.
    void finish_run(RunId id, const Conclusion& conclusion);

    /// Finishes the runs whose processes have died, as `interrupted`.
    void recover();

    [[nodiscard]] std::optional<Run> find_run(RunId id);

    /// Newest first, without the logs of their problems.
    [[nodiscard]] std::vector<Run> runs(std::optional<RunId> before, std::size_t limit);

    [[nodiscard]] std::vector<StoredResult> results(const ResultQuery& query);

    /// `measured` leaves out the cases that have no benchmark's time.
    enum class Cases : bool { all, measured };
    [[nodiscard]] std::optional<RunReport> report(RunId id, Cases cases = Cases::all);

    /// Runs with a benchmark's time on that model of GPU, newest first. With a commit, only those of exactly that
    /// source.
    [[nodiscard]] std::vector<RunId> benchmark_runs(const std::string& gpu_model,
                                                    const std::optional<std::string>& commit, std::size_t limit);

    /// `failed_last` and `had_problem` are looked up only for `rerun_failed`.
    [[nodiscard]] std::vector<SuiteHistory> histories(const std::vector<Suite>& suites, bool rerun_failed);

private:
    friend class RunWriter;

    Database database_;
};

} // namespace testd
