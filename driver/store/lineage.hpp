// A run's *lineage* is the earlier runs that it is measured against: those of its commit and of that commit's
// ancestors. This finds them, and what became of a case in them.
#pragma once

#include "model/history.hpp"
#include "store/commits.hpp"

#include <bitset>
#include <map>
#include <set>

namespace testd {

/// A run, as history sees it.
struct PastRun {
    PastOutcome facts; ///< Only the members about the run are filled in, none about a case.
    Position position;
    StoredCommit commit;   ///< Its id is 0 if the run has none.
    bool is_mixed = false; ///< Some of its cases ran on another model of GPU than `facts` names.
};

/// The start of a query whose rows `read_past_run` can read.
inline constexpr std::string_view select_past_runs =
    "SELECT runs.id, created_at, git_commit, git_modified, git_branch, gpu_model, sanitizer, cuda_start, runs.rank, "
    "commit_id, time IS NOT NULL, is_mixed FROM runs LEFT JOIN commits ON commits.id = commit_id";

PastRun read_past_run(Rows& row);

enum class Towards : bool { earlier, later };

/// The scope's runs that have cases, from just beyond `start`, the nearest first.
Rows runs_in(Database& database, const Scope& scope, Position start, Towards direction);

inline std::optional<std::string_view> model_in(const Scope& scope) {
    return scope.gpu.empty() ? std::nullopt : std::optional<std::string_view>(scope.gpu);
}

/// What became of the case in that run, without its message. Nothing if it was cached there, or if `gpu` names another
/// model than the one that it ran on.
std::optional<PastOutcome> outcome_in(Database& database, const PastRun& run, std::int64_t case_id,
                                      std::optional<std::string_view> gpu);

inline constexpr std::size_t longest_lineage = 256;

/// Some of the runs of a lineage, by their places in it.
using RunSet = std::bitset<longest_lineage>;

/// Walks from some commits towards their ancestors, and reads the graph only as far as each question needs.
class AncestorWalk {
public:
    explicit AncestorWalk(Database& database) : database_(&database) {}

    /// Notes that those runs contain the commit, and so its ancestors too.
    void add(const StoredCommit& commit, const RunSet& runs);

    /// The runs that are known to contain the commit. Ranks must not rise from one call to the next.
    RunSet descendants_of(const StoredCommit& commit);

    /// Whether the known graph ends in the same second as that rank, or later. A commit of that rank may then be an
    /// ancestor of a run through commits that the store lacks. Call `descendants_of` for that rank first.
    bool has_gap_above(std::int64_t rank);

    /// Every later answer of `descendants_of` is empty, or includes one of these.
    [[nodiscard]] std::vector<RunSet> frontier() const { return {std::from_range, waiting_ | std::views::values}; }

private:
    Database* database_;
    std::map<StoredCommit, RunSet> waiting_;
    std::set<CommitId> searched_; ///< For a gap below them.
    std::int64_t gap_ = -1;       ///< The highest rank at which the known graph ends.
};

struct Forebear {
    PastRun run;
    RunSet descendants; ///< The later runs of the lineage whose commits contain this one's.
};

/// The run itself, and then those of its commit and its ancestors, latest first. Where the graph does not tell, they
/// are the earlier runs of its branch, and the main branch's before them. All have its project and sanitizer, and cases
/// on that model of GPU, which by default is the run's first.
std::vector<Forebear> lineage(Database& database, RunId run, const std::optional<std::string>& gpu = std::nullopt);

struct LineageStart {
    std::vector<Forebear> runs;

    /// The descendants of each run that follows those include one of these sets. Empty if the lineage is whole.
    std::vector<RunSet> frontier;
};

/// The first `length` runs of that lineage, at least two.
LineageStart lineage_start(Database& database, RunId run, const std::optional<std::string>& gpu, std::size_t length);

/// The first of "main", "master", "trunk" and "develop" that the project has a run of, or else its busiest of late.
std::string main_branch(Database& database, const std::string& project);

} // namespace testd
