#include "store/care.hpp"

#include "process/random.hpp"
#include "store/rows.hpp"
#include "store/schema.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <thread>

namespace testd {
namespace {

namespace fs = std::filesystem;

struct Weighed {
    RunId id = 0;
    bool may_go = false;
    Timestamp finished_at;
    std::size_t results = 0;
    double bytes = 0;
};

std::uint64_t file_bytes(Database& database) {
    return static_cast<std::uint64_t>(
        database.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"));
}

double used_bytes(Database& database) {
    return static_cast<double>(database.integer("SELECT (page_count - freelist_count) * page_size "
                                                "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"));
}

/// Every run, oldest first, with its share of the store. SQLite cannot say what that is, so the bytes that no deletion
/// frees are set aside, and the rest is divided by the lengths of each run's rows.
std::vector<Weighed> weigh_runs(Database& database, const std::string& project) {
    auto rows = database.query(R"sql(
        SELECT id, finished_at IS NOT NULL AND (?1 = '' OR project = ?1)
                   AND NOT EXISTS (SELECT 1 FROM unsent WHERE run_id = runs.id),
               finished_at, total,
               400 + length(request) + 52 * total + 16 * min(total, 100)
               + (SELECT total(length(bytes) + 35) FROM logs WHERE run_id = runs.id)
               + (SELECT total(length(bytes) + 35) FROM artifacts WHERE run_id = runs.id)
               + (SELECT total(length(bytes) + 2 * length(key) + 40) FROM footprints WHERE run_id = runs.id)
               + (SELECT total(length(suite) + 70) FROM children WHERE run_id = runs.id)
               + (SELECT 10 * count(*) FROM coverage WHERE run_id = runs.id)
               + (SELECT total(length(name) + length(value) + 15) FROM properties WHERE run_id = runs.id)
               + (SELECT total(length(result) + 80) FROM details WHERE run_id = runs.id)
               + (SELECT total(length(log) + length(message) + 50) FROM problems WHERE run_id = runs.id)
               + (SELECT total(length(samples) + length(name) + 30 + 70 * headline) FROM measurements WHERE run_id = runs.id)
        FROM runs ORDER BY id)sql",
                               project);
    std::vector<Weighed> runs;
    double sum = 0;
    while (rows.next()) {
        runs.push_back({rows.integer(), rows.integer() != 0, timestamp_of(rows.integer()), rows.count(), rows.real()});
        sum += runs.back().bytes;
    }
    const auto lasting = database.integer(
        "SELECT (SELECT total(2 * length(name) + 45) FROM cases) + (SELECT 170 * count(*) FROM commits) "
        "+ (SELECT count(*) + 8 FROM sqlite_master) * page_size FROM pragma_page_size");
    const double scale = std::max(0.0, used_bytes(database) - static_cast<double>(lasting)) / sum;
    for (auto& run : runs) run.bytes *= scale;
    return runs;
}

Pruning choose_runs(Database& database, const PruneRules& rules) {
    const Transaction snapshot(database, Transaction::Mode::read);
    Pruning pruning{.dry_run = rules.dry_run, .bytes_before = file_bytes(database)};
    auto runs = weigh_runs(database, rules.project);
    std::erase_if(runs, [](const Weighed& run) { return !run.may_go; });
    const auto last_stored = runs.empty() ? 0 : runs.back().id;
    std::ranges::stable_sort(runs, {}, &Weighed::finished_at);
    // Pages that a deleted run shared with another stay, so the aim is a little lower.
    const double aim = 0.98 * static_cast<double>(rules.max_bytes.value_or(0));
    double left = used_bytes(database);
    const bool too_large = rules.max_bytes && left > static_cast<double>(*rules.max_bytes);
    for (const auto& run : runs) {
        const bool too_old = rules.finished_before && run.finished_at < *rules.finished_before;
        if (!too_old && (!too_large || left <= aim || &run == &runs.back())) break;
        if (!too_old && run.id == last_stored) continue;
        pruning.runs.push_back(run.id);
        pruning.results += run.results;
        left -= run.bytes;
    }
    std::ranges::sort(pruning.runs);
    pruning.bytes_after = static_cast<std::uint64_t>(std::max(left, 0.0));
    return pruning;
}

/// Runs `step` in transactions until it returns false. The pauses let in writers, who only poll for the lock.
void in_turns(Database& database, const std::function<bool()>& step) {
    using namespace std::chrono_literals;
    auto pause_at = Clock::now() + 500ms;
    for (bool more = true; more;) {
        Transaction transaction(database, Transaction::Mode::write);
        more = step();
        transaction.commit();
        if (Clock::now() < pause_at) continue;
        std::this_thread::sleep_for(110ms);
        pause_at = Clock::now() + 500ms;
    }
}

void delete_runs(Database& database, const std::vector<RunId>& runs) {
    std::string script;
    for (auto tables =
             database.query("SELECT tables.name FROM sqlite_master tables, pragma_table_info(tables.name) columns "
                            "WHERE tables.type = 'table' AND columns.name = 'run_id'");
         tables.next();) {
        script += fmt::format("DELETE FROM {} WHERE run_id = {{0}};", tables.text());
    }
    script += "DELETE FROM runs WHERE id = {0}";
    in_turns(database, [&, next = runs.begin()]() mutable {
        database.run_script(fmt::format(fmt::runtime(script), *next));
        return ++next != runs.end();
    });
}

/// A run in progress has the ids of its cases before it has their results.
void delete_unused_names(Database& database) {
    // The long search holds no lock. Under the lock, only the runs that can have changed since are searched.
    database.run_script(R"sql(
        CREATE TEMP TABLE open_from AS
            SELECT coalesce((SELECT min(id) FROM runs WHERE finished_at IS NULL), (SELECT max(id) FROM runs), 0);
        CREATE TEMP TABLE unused AS SELECT id FROM cases WHERE id NOT IN (SELECT case_id FROM results))sql");
    Transaction transaction(database, Transaction::Mode::write);
    database.run_script(R"sql(
        DELETE FROM series WHERE NOT EXISTS (SELECT 1 FROM points WHERE series_id = series.id);
        DELETE FROM cases WHERE id IN unused AND suite_id NOT IN (SELECT coalesce(kept_under, id) FROM plans JOIN suites ON id = suite_id)
            AND id NOT IN (SELECT case_id FROM results WHERE run_id >= (SELECT * FROM open_from));
        DROP TABLE unused;
        DROP TABLE open_from;
        DELETE FROM suites WHERE id NOT IN (SELECT suite_id FROM plans) AND latest_run NOT IN (SELECT id FROM runs)
            AND NOT EXISTS (SELECT 1 FROM cases WHERE suite_id = suites.id);
        DELETE FROM parents WHERE child IN (SELECT id FROM commits WHERE project NOT IN (SELECT project FROM runs));
        DELETE FROM commits WHERE project NOT IN (SELECT project FROM runs))sql");
    transaction.commit();
}

void give_space_back(Database& database) {
    const auto free_pages = [&] { return database.integer("SELECT * FROM pragma_freelist_count"); };
    in_turns(database, [&] {
        const auto before = free_pages();
        database.run_script("PRAGMA incremental_vacuum(2000)");
        return free_pages() < before;
    });
    database.run_script("PRAGMA wal_checkpoint(TRUNCATE)");
}

void carry_out(Database& database, Pruning& pruning) {
    if (!pruning.runs.empty()) {
        delete_runs(database, pruning.runs);
        delete_unused_names(database);
    }
    give_space_back(database);
    pruning.bytes_after = file_bytes(database);
}

/// Keeps all others out for as long as the connection lives.
void lock_out_others(Database& database, const std::string& path) try {
    database.run_script("PRAGMA busy_timeout = 2000; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
} catch (const StoreError& error) {
    throw StoreError(fmt::format("the disk of {} is full: stop all that uses the store, and prune again", path),
                     error.code);
}

/// Puts the copy in the store's place, where there is no room for both.
void replace_store(const std::string& path, const fs::path& copy) {
    std::error_code ignored;
    auto room = fs::space(path).available + fs::file_size(path);
    if (fs::exists(path + "-wal", ignored)) room += fs::file_size(path + "-wal");
    if (fs::file_size(copy) > room) {
        fs::remove(copy);
        throw StoreError(fmt::format("the disk of {} is full, and this would free too little of it", path),
                         SQLITE_FULL);
    }
    try {
        // The files are open, so removing them would free nothing.
        fs::resize_file(path + "-wal", 0, ignored);
        fs::resize_file(path, 0);
        fs::copy_file(copy, path + ".partial", fs::copy_options::overwrite_existing);
        for (const char* side_file : {"-wal", "-shm"}) fs::remove(path + side_file);
        fs::rename(path + ".partial", path);
    } catch (const fs::filesystem_error& error) {
        throw StoreError(fmt::format("cannot replace the store: {}. All of it is in {}: copy that to {}",
                                     error.code().message(), copy.native(), path),
                         SQLITE_FULL);
    }
    syncfs(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open " + path).get());
    fs::remove(copy);
}

/// Even deleting needs room for a journal. So on a full disk a copy is pruned, in the folder for temporary files.
void prune_elsewhere(Database& database, const PruneRules& rules, Pruning& pruning) {
    const auto path = [&] {
        auto row = database.query("SELECT file FROM pragma_database_list WHERE name = 'main'");
        row.next();
        return row.bytes();
    }();
    lock_out_others(database, path);
    // What is left of the first choice is chosen again.
    std::erase_if(pruning.runs, [&](RunId id) {
        auto row = database.query("SELECT total FROM runs WHERE id = ?", id);
        const bool is_left = row.next();
        if (is_left) pruning.results -= row.count();
        return is_left;
    });
    const auto copy = fs::temp_directory_path() / fmt::format("gpu-testd-pruned-{:.8}.db", random_hex());
    try {
        copy_database(database, copy);
        Store store(copy);
        // The run that filled the disk could not record its end.
        store.recover();
        auto rest = choose_runs(store.database(), rules);
        carry_out(store.database(), rest);
        pruning.runs.append_range(rest.runs);
        std::ranges::sort(pruning.runs);
        pruning.results += rest.results;
        pruning.bytes_after = rest.bytes_after;
    } catch (const std::exception& error) {
        std::error_code ignored;
        fs::remove(copy, ignored);
        throw StoreError(
            fmt::format("the disk of {} is full: set TMPDIR to a folder with room for a copy ({})", path, error.what()),
            SQLITE_FULL);
    }
    replace_store(path, copy);
}

} // namespace

Pruning prune(Store& store, const PruneRules& rules) {
    auto pruning = choose_runs(store.database(), rules);
    if (rules.dry_run) return pruning;
    try {
        carry_out(store.database(), pruning);
    } catch (const StoreError& error) {
        if (error.code != SQLITE_FULL) throw;
        prune_elsewhere(store.database(), rules, pruning);
    }
    return pruning;
}

void back_up(Store& store, const std::string& path) { copy_database(store.database(), path); }

} // namespace testd
