#include "store/footprints.hpp"

#include "store/lineage.hpp"
#include "store/rows.hpp"

namespace testd {

void add_footprints(Store& store, RunId run, const std::vector<StoredFootprint>& footprints, bool is_reported) {
    // An edit that is undone, or a look at another commit, still finds its passes.
    constexpr std::size_t runs_kept = 3;
    if (footprints.empty()) return;
    auto& database = store.database();
    Transaction transaction(database, Transaction::Mode::write);
    for (const auto& footprint : footprints) {
        const auto bytes = compress(footprint.bytes);
        database.run("INSERT OR IGNORE INTO footprints (run_id, key, reported, bytes) SELECT ?1, ?2, ?3, ?4 "
                     "WHERE NOT EXISTS (SELECT 1 FROM footprints WHERE key = ?2 AND run_id = ?1 AND bytes = ?4)",
                     run, footprint.key, std::int64_t{is_reported ? 1 : 0}, Blob{bytes});
        database.run(R"sql(
            DELETE FROM footprints WHERE key = ?2 AND run_id IN (
                SELECT DISTINCT run_id FROM footprints JOIN runs ON runs.id = run_id
                WHERE key = ?2 AND git_branch = (SELECT git_branch FROM runs WHERE id = ?1)
                ORDER BY run_id DESC LIMIT -1 OFFSET ?3))sql",
                     run, footprint.key, runs_kept);
    }
    transaction.commit();
}

std::vector<StoredFootprint> find_footprints(Store& store, const std::vector<std::string>& keys,
                                             const std::string& project, const std::string& branch) {
    auto& database = store.database();
    const Transaction transaction(database, Transaction::Mode::read);
    const auto main = main_branch(database, project);
    std::vector<StoredFootprint> found;
    for (const auto& key : keys) {
        for (auto rows = database.query(R"sql(
                SELECT bytes FROM footprints JOIN runs ON runs.id = run_id
                WHERE key = ?1
                  AND (git_branch IN (?2, ?3) OR run_id = (SELECT max(run_id) FROM footprints WHERE key = ?1))
                ORDER BY git_branch = ?2 DESC, git_branch = ?3 DESC, run_id DESC)sql",
                                        key, branch, main);
             rows.next();)
            found.push_back({key, decompress(rows.text())});
    }
    for (auto& footprint : found) {
        for (const auto& uid : vouchers_in(footprint.bytes)) {
            if (const auto run = database.integer("SELECT id FROM runs WHERE uid = ?", uid)) footprint.runs[uid] = run;
        }
    }
    return found;
}

std::vector<StoredFootprint> footprints_of(Store& store, RunId run) {
    std::vector<StoredFootprint> found;
    for (auto rows = store.database().query("SELECT key, bytes FROM footprints WHERE run_id = ?", run); rows.next();)
        found.push_back({rows.bytes(), decompress(rows.text())});
    return found;
}

void forget_reported_footprints(Store& store) { store.database().run("DELETE FROM footprints WHERE reported"); }

} // namespace testd
