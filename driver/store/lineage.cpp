#include "store/lineage.hpp"

#include "store/rows.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// Chooses a lineage among a project's runs, which it is offered latest first.
class LineageBuilder {
public:
    LineageBuilder(Database& database, const std::string& project, const PastRun& own)
        : walk_(database), main_(main_branch(database, project)) {
        auto oldest = database.query("SELECT rank, id FROM runs WHERE project = ? AND git_branch = ? ORDER BY rank, id",
                                     project, own.facts.branch);
        if (oldest.next()) branch_start_ = {oldest.integer(), oldest.integer()};
        take(own, {}, own.facts.branch);
    }

    void offer(PastRun run) {
        const auto& own = runs.front().run;
        const auto& branch = run.facts.branch;
        auto descendants = run.commit.id != 0 ? walk_.descendants_of(run.commit) : RunSet{};
        const bool is_in_doubt = !own.commit.is_known || !run.commit.is_known || walk_.has_gap_above(run.position.rank);
        // A run of a detached HEAD, such as a step of a bisection, may be of any branch.
        const bool may_fill_gap = branch.empty() && run.commit.is_known && walk_.has_gap_above(run.position.rank);
        if (is_in_doubt && (branch == own.facts.branch || may_fill_gap)) {
            descendants |= of_branch_;
        } else if (is_in_doubt && branch == main_ && run.position < branch_start_) {
            descendants |= all_;
        }
        if (descendants.any()) take(std::move(run), descendants, own.facts.branch);
    }

    [[nodiscard]] std::vector<RunSet> frontier() const {
        auto sets = walk_.frontier();
        sets.push_back(of_branch_);
        return sets;
    }

    std::vector<Forebear> runs;

private:
    void take(PastRun run, const RunSet& descendants, const std::string& own_branch) {
        all_.set(runs.size());
        of_branch_.set(runs.size(), run.facts.branch == own_branch);
        if (run.commit.id != 0) walk_.add(run.commit, RunSet(descendants).set(runs.size()));
        runs.push_back({std::move(run), descendants});
    }

    AncestorWalk walk_;
    std::string main_;
    Position branch_start_;
    RunSet of_branch_;
    RunSet all_;
};

} // namespace

PastRun read_past_run(Rows& row) {
    PastRun run{.facts = {.run = row.integer(),
                          .created_at = timestamp_of(row.integer()),
                          .commit = row.bytes(),
                          .modified = row.integer() != 0,
                          .branch = row.bytes(),
                          .gpu = row.bytes(),
                          .sanitizer = row.bytes(),
                          .cuda_start = Duration(row.integer())}};
    run.position = {row.integer(), run.facts.run};
    run.commit = {run.position.rank, row.integer(), row.integer() != 0};
    run.is_mixed = row.integer() != 0;
    return run;
}

Rows runs_in(Database& database, const Scope& scope, Position start, Towards direction) {
    const auto sql = [](std::string_view branch, char comparison, std::string_view order) {
        return fmt::format("{0} WHERE runs.project = ?1 {1} AND (?3 = '' OR gpu_model = ?3 OR is_mixed) AND total > 0 "
                           "AND (runs.rank, runs.id) {2} (?4, ?5) ORDER BY runs.rank {3}, runs.id {3}",
                           select_past_runs, branch, comparison, order);
    };
    static const std::array any_branch{sql("", '<', "DESC"), sql("", '>', "")};
    static const std::array one_branch{sql("AND git_branch = ?2", '<', "DESC"), sql("AND git_branch = ?2", '>', "")};
    const auto& chosen = (scope.branch.empty() ? any_branch : one_branch).at(direction == Towards::later ? 1 : 0);
    return database.query(chosen.c_str(), scope.project, scope.branch, scope.gpu, start.rank, start.run);
}

std::optional<PastOutcome> outcome_in(Database& database, const PastRun& run, std::int64_t case_id,
                                      std::optional<std::string_view> gpu) {
    auto rows = database.query("SELECT status, case_index, duration, started_cuda FROM results "
                               "INDEXED BY results_by_case WHERE run_id = ? AND case_id = ? AND voucher IS NULL",
                               run.facts.run, case_id);
    std::optional<PastOutcome> outcome;
    // Of several cases with one name, one that went wrong speaks for all.
    while (rows.next()) {
        const auto status = static_cast<Status>(rows.integer());
        if (outcome && !is_failure(status)) continue;
        outcome = run.facts;
        outcome->status = status;
        outcome->index = rows.count();
        outcome->duration = Duration(rows.integer());
        outcome->cuda_start = rows.integer() != 0 ? std::min(outcome->cuda_start, outcome->duration) : Duration{};
    }
    if (outcome && run.is_mixed) {
        auto row = database.query("SELECT gpu_model FROM other_models WHERE run_id = ? AND case_id = ?", run.facts.run,
                                  case_id);
        if (row.next()) outcome->gpu = row.bytes();
    }
    if (outcome && gpu && outcome->gpu != *gpu) outcome.reset();
    return outcome;
}

void AncestorWalk::add(const StoredCommit& commit, const RunSet& runs) {
    waiting_[commit] |= runs;
    if (!commit.is_known) gap_ = std::max(gap_, commit.rank);
}

RunSet AncestorWalk::descendants_of(const StoredCommit& commit) {
    while (!waiting_.empty() && waiting_.rbegin()->first.rank > commit.rank) {
        const auto [child, runs] = *waiting_.rbegin();
        waiting_.erase(child);
        for (const auto& parent : parents_of(*database_, child.id)) {
            if (parent.rank < child.rank) add(parent, runs);
            // A commit that has neither a time nor a run may lie anywhere below its child.
            if (parent.rank == 0) gap_ = std::max(gap_, child.rank);
        }
    }
    const auto found = waiting_.find(commit);
    return found != waiting_.end() ? found->second : RunSet{};
}

bool AncestorWalk::has_gap_above(std::int64_t rank) {
    // Git's times are whole seconds. Within one, ranks order only those commits whose parents link them.
    const auto second = rank - (rank % 1000);
    std::vector<StoredCommit> open;
    for (auto at = waiting_.lower_bound({.rank = second}); at != waiting_.end(); ++at) open.push_back(at->first);
    while (!open.empty() && gap_ < second) {
        const auto child = open.back();
        open.pop_back();
        if (!searched_.insert(child.id).second) continue;
        for (const auto& parent : parents_of(*database_, child.id)) {
            if (!parent.is_known) gap_ = std::max(gap_, parent.rank == 0 ? child.rank : parent.rank);
            if (parent.rank >= second) open.push_back(parent);
        }
    }
    return gap_ >= second;
}

std::vector<Forebear> lineage(Database& database, RunId run, const std::optional<std::string>& gpu) {
    return lineage_start(database, run, gpu, longest_lineage).runs;
}

LineageStart lineage_start(Database& database, RunId run, const std::optional<std::string>& gpu, std::size_t length) {
    constexpr std::size_t most_runs_searched = 10'000;
    static const auto own_sql = fmt::format("{} WHERE runs.id = ?", select_past_runs);
    static const auto earlier_sql =
        fmt::format("{} WHERE runs.project = ?1 AND (runs.rank, runs.id) < (?2, ?3) AND sanitizer = ?4 AND total > 0 "
                    "AND (gpu_model = ?5 OR is_mixed) AND (NOT git_modified OR git_branch = ?6) "
                    "ORDER BY runs.rank DESC, runs.id DESC LIMIT ?7",
                    select_past_runs);
    auto row = database.query(own_sql.c_str(), run);
    if (!row.next()) return {};
    const auto own = read_past_run(row);
    const auto project = project_of_run(database, run);
    const auto gather = [&](bool with_modified, bool by_arrival) {
        LineageBuilder builder(database, project, own);
        auto rows = database.query(earlier_sql.c_str(), project, by_arrival ? Position{}.rank : own.position.rank, run,
                                   own.facts.sanitizer, gpu.value_or(own.facts.gpu),
                                   with_modified ? std::optional(own.facts.branch) : std::nullopt, most_runs_searched);
        while (builder.runs.size() < length && rows.next()) {
            auto other = read_past_run(rows);
            if (!by_arrival || (!other.commit.is_known && other.facts.run < run)) builder.offer(std::move(other));
        }
        const bool may_go_on = builder.runs.size() == length && length < longest_lineage;
        return LineageStart{std::move(builder.runs), may_go_on ? builder.frontier() : std::vector<RunSet>{}};
    };
    // If that finds no earlier run, weaker evidence is tried: first runs with uncommitted changes, and then runs with
    // no known commit that were stored earlier, though they rank later.
    auto found = gather(own.facts.modified, false);
    if (found.runs.size() == 1 && !own.facts.modified) found = gather(true, false);
    if (found.runs.size() == 1 && own.commit.is_known) found = gather(true, true);
    return found;
}

std::string main_branch(Database& database, const std::string& project) {
    constexpr std::size_t runs_counted = 200;
    for (const std::string_view name : {"main", "master", "trunk", "develop"}) {
        if (database.integer("SELECT 1 FROM runs WHERE project = ? AND git_branch = ?", project, name) != 0)
            return std::string(name);
    }
    auto busiest = database.query("SELECT git_branch FROM (SELECT id, git_branch FROM runs WHERE project = ? "
                                  "ORDER BY id DESC LIMIT ?) GROUP BY git_branch ORDER BY count(*) DESC, min(id)",
                                  project, runs_counted);
    return busiest.next() ? busiest.bytes() : "";
}

} // namespace testd
