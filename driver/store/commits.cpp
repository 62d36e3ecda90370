#include "store/commits.hpp"

#include "model/error.hpp"
#include "store/rows.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

namespace testd {
namespace {

CommitId commit_named(Database& database, const std::string& project, const std::string& hash) {
    const auto id = database.integer("SELECT id FROM commits WHERE project = ? AND hash = ?", project, hash);
    return id != 0 ? id : database.insert("INSERT INTO commits (project, hash) VALUES (?, ?)", project, hash);
}

std::vector<CommitId> children_of(Database& database, CommitId id) {
    return database.integers("SELECT child FROM parents WHERE parent = ?", id);
}

void set_rank(Database& database, CommitId id, std::int64_t rank) {
    if (stored_commit(database, id).rank == rank) return;
    database.run("UPDATE commits SET rank = ? WHERE id = ?", rank, id);
    database.run("UPDATE runs SET rank = ? WHERE commit_id = ?", rank, id);
    database.run("UPDATE points SET rank = ? WHERE run_id IN (SELECT id FROM runs WHERE commit_id = ?)", rank, id);
}

void rank_after_parents(Database& database, CommitId id) {
    const auto parents = parents_of(database, id);
    auto rank = database.integer("SELECT time FROM commits WHERE id = ?", id);
    for (const auto& parent : parents) rank = parent.is_known ? std::max(rank, parent.rank + 1) : rank;
    set_rank(database, id, rank);
    for (const auto& parent : parents) {
        if (parent.rank >= rank) set_rank(database, parent.id, rank - 1);
    }
}

/// Ranks these commits and their descendants, each after its parents. Commits in a cycle, which only a forged report
/// has, never get their turn.
void rank_from(Database& database, std::vector<CommitId> added) {
    std::map<CommitId, std::size_t> waits_for;
    for (const auto id : added) waits_for[id];
    for (std::size_t at = 0; at < added.size(); ++at) {
        for (const auto child : children_of(database, added[at])) {
            if (!waits_for.contains(child)) added.push_back(child);
            ++waits_for[child];
        }
    }
    std::erase_if(added, [&](CommitId id) { return waits_for[id] > 0; });
    for (std::size_t at = 0; at < added.size(); ++at) {
        rank_after_parents(database, added[at]);
        for (const auto child : children_of(database, added[at])) {
            if (--waits_for[child] == 0) added.push_back(child);
        }
    }
}

/// A commit that the store has already keeps its time and its parents.
void add_commits(Database& database, const std::string& project, std::span<const Commit> commits) {
    std::vector<CommitId> added;
    for (const auto& commit : commits.first(std::min(commits.size(), ancestry_depth))) {
        const auto id = commit_named(database, project, commit.id);
        if (stored_commit(database, id).is_known) continue;
        added.push_back(id);
        database.run("UPDATE commits SET time = ? WHERE id = ?", column_of(commit.time), id);
        for (const auto& [position, parent] : std::views::enumerate(commit.parents)) {
            database.run("INSERT INTO parents VALUES (?, ?, ?)", id, std::int64_t{position},
                         commit_named(database, project, parent));
        }
    }
    rank_from(database, std::move(added));
}

StoredCommit read_stored_commit(Rows& row) { return {row.integer(), row.integer(), row.integer() != 0}; }

} // namespace

Position position_of(Database& database, RunId run) {
    auto row = database.query("SELECT rank FROM runs WHERE id = ?", run);
    if (!row.next()) throw UsageError(fmt::format("there is no run {}", run));
    return {row.integer(), run};
}

StoredCommit stored_commit(Database& database, CommitId id) {
    auto row = database.query("SELECT rank, id, time IS NOT NULL FROM commits WHERE id = ?", id);
    return row.next() ? read_stored_commit(row) : StoredCommit{};
}

std::vector<StoredCommit> parents_of(Database& database, CommitId id) {
    auto rows = database.query(
        "SELECT rank, id, time IS NOT NULL FROM parents CROSS JOIN commits ON id = parent WHERE child = ?", id);
    std::vector<StoredCommit> parents;
    while (rows.next()) parents.push_back(read_stored_commit(rows));
    return parents;
}

void place_run(Database& database, RunId run, std::span<const Commit> commits) {
    const auto [project, name] = [&] {
        auto row = database.query("SELECT project, git_commit FROM runs WHERE id = ?", run);
        row.next();
        return std::array{row.bytes(), row.bytes()};
    }();
    add_commits(database, project, commits);
    // The name may be a tag, or the start of a hash.
    const auto& hash = commits.empty() ? name : commits.front().id;
    const auto id = hash.empty() ? std::nullopt : std::optional(commit_named(database, project, hash));
    auto rank = id ? stored_commit(database, *id).rank : 0;
    if (rank == 0) {
        rank = std::max(column_of(timestamp_now()),
                        database.integer("SELECT max(rank) + 1 FROM runs WHERE project = ?", project));
        if (id) {
            for (const auto child : children_of(database, *id))
                rank = std::min(rank, stored_commit(database, child).rank - 1);
            set_rank(database, *id, rank);
        }
    }
    database.run("UPDATE runs SET commit_id = ?, rank = ? WHERE id = ?", id, rank, run);
}

std::vector<Commit> stored_ancestry(Database& database, RunId run) {
    std::vector<Commit> commits;
    const auto own = stored_commit(database, database.integer("SELECT commit_id FROM runs WHERE id = ?", run));
    for (std::set waiting{own}; !waiting.empty() && commits.size() < ancestry_depth;) {
        const auto next = waiting.extract(std::prev(waiting.end())).value();
        if (!next.is_known) continue;
        auto rows = database.query("SELECT own.hash, own.time, commits.hash FROM commits own "
                                   "LEFT JOIN parents ON child = own.id LEFT JOIN commits ON commits.id = parent "
                                   "WHERE own.id = ? ORDER BY position",
                                   next.id);
        auto& commit = commits.emplace_back();
        while (rows.next()) {
            commit.id = rows.bytes();
            commit.time = timestamp_of(rows.integer());
            if (auto parent = rows.bytes(); !parent.empty()) commit.parents.push_back(std::move(parent));
        }
        for (const auto& parent : parents_of(database, next.id)) {
            if (parent.rank < next.rank) waiting.insert(parent);
        }
    }
    return commits;
}

std::optional<std::size_t> count_between(Database& database, std::span<const CommitId> earlier, CommitId later) {
    constexpr std::size_t most_steps = 20'000;
    if (later == 0) return std::nullopt;
    if (std::ranges::contains(earlier, later)) return 0;
    // Each commit that has been reached, and whether it is one of `earlier` or an ancestor of one.
    std::map<StoredCommit, bool> waiting{{stored_commit(database, later), false}};
    for (const auto id : earlier) waiting[stored_commit(database, id)] = true;
    std::size_t count = 0;
    for (std::size_t steps = 0; !std::ranges::all_of(waiting | std::views::values, std::identity{}); ++steps) {
        const auto [commit, is_cleared] = *waiting.rbegin();
        waiting.erase(commit);
        if (steps == most_steps || (!is_cleared && !commit.is_known)) return std::nullopt;
        count += is_cleared ? 0 : 1;
        for (const auto& parent : parents_of(database, commit.id)) waiting[parent] = waiting[parent] || is_cleared;
    }
    return count == 0 ? std::nullopt : std::optional(count - 1);
}

} // namespace testd
