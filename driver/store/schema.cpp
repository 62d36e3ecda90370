#include "store/schema.hpp"

#include "process/fd.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <thread>

namespace testd {
namespace {

constexpr std::int64_t application_id = 0x47505444; // "GPTD"
constexpr std::int64_t schema_version = 1;

// Times of day are milliseconds since 1970, and durations are nanoseconds.
constexpr const char* schema = R"sql(
CREATE TABLE runs (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    status      TEXT NOT NULL,
    exit_status INTEGER,
    message     TEXT NOT NULL DEFAULT '',
    owner       TEXT NOT NULL,              -- the process that executes it
    request     TEXT NOT NULL,              -- JSON
    created_at  INTEGER NOT NULL,
    started_at  INTEGER,
    finished_at INTEGER,
    host        TEXT NOT NULL DEFAULT '',
    gpus        TEXT NOT NULL DEFAULT '[]', -- JSON
    driver      TEXT NOT NULL DEFAULT '',
    git_commit  TEXT NOT NULL DEFAULT '',
    git_branch  TEXT NOT NULL DEFAULT '',
    git_modified INTEGER NOT NULL DEFAULT 0,
    gpu_model   TEXT,                       -- of its first card, if it has a benchmark's time; '' with no card
    total       INTEGER NOT NULL DEFAULT 0,
    counts      TEXT NOT NULL DEFAULT '{}'  -- JSON
);
CREATE INDEX benchmark_runs ON runs (gpu_model, git_commit) WHERE gpu_model IS NOT NULL;
CREATE INDEX unfinished_runs ON runs (id) WHERE finished_at IS NULL;

CREATE TABLE suites (
    id       INTEGER PRIMARY KEY,
    path     TEXT NOT NULL,
    name     TEXT NOT NULL,
    uses_gpu INTEGER NOT NULL DEFAULT 0,
    UNIQUE (path, name)
);

CREATE TABLE cases (
    id         INTEGER PRIMARY KEY,
    suite_id   INTEGER NOT NULL REFERENCES suites,
    name       TEXT NOT NULL,
    duration   INTEGER,                     -- what the planner expects
    runs_alone INTEGER NOT NULL DEFAULT 0,
    UNIQUE (suite_id, name)
);

CREATE TABLE run_suites (
    run_id      INTEGER NOT NULL REFERENCES runs,
    suite_id    INTEGER NOT NULL REFERENCES suites,
    first_index INTEGER NOT NULL,
    planned     TEXT,                       -- the ids of its selected cases, with commas, until the run is over
    PRIMARY KEY (run_id, suite_id)
) WITHOUT ROWID;
CREATE INDEX runs_of_suite ON run_suites (suite_id, run_id);

-- The columns from `duration` on are those of the deciding attempt. For a plain pass this row is all there is.
CREATE TABLE results (
    run_id       INTEGER NOT NULL REFERENCES runs,
    sequence     INTEGER NOT NULL,          -- from 1, in order of arrival
    case_index   INTEGER NOT NULL,
    case_id      INTEGER NOT NULL REFERENCES cases,
    status       INTEGER NOT NULL,
    duration     INTEGER NOT NULL,
    started      INTEGER NOT NULL,
    child        INTEGER NOT NULL,
    device       INTEGER,
    started_cuda INTEGER NOT NULL,
    PRIMARY KEY (run_id, sequence)
) WITHOUT ROWID;

CREATE TABLE details (
    run_id   INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    result   TEXT NOT NULL,                 -- JSON, with every attempt but no log or measurement
    PRIMARY KEY (run_id, sequence)
);

CREATE TABLE logs (
    run_id   INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    attempt  INTEGER NOT NULL,
    bytes    BLOB NOT NULL,
    PRIMARY KEY (run_id, sequence, attempt)
);

CREATE TABLE measurements (
    run_id   INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    attempt  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    name     TEXT NOT NULL,
    unit     TEXT NOT NULL,
    value    REAL NOT NULL,
    low      REAL,                          -- both NULL if they equal the value
    high     REAL,
    headline INTEGER NOT NULL,
    samples  BLOB NOT NULL,                 -- little-endian 32-bit floats
    PRIMARY KEY (run_id, sequence, attempt, position)
) WITHOUT ROWID;

CREATE TABLE problems (
    id      INTEGER PRIMARY KEY,
    run_id  INTEGER NOT NULL REFERENCES runs,
    suite   TEXT NOT NULL,
    kind    TEXT NOT NULL,
    message TEXT NOT NULL,
    log     BLOB NOT NULL
);
CREATE INDEX problems_of_run ON problems (run_id);
)sql";

void create_file(const std::filesystem::path& path) {
    std::error_code ignored;
    std::filesystem::create_directories(path.parent_path(), ignored);
    // An existing file is not opened, since closing it would drop this process's locks on it.
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor >= 0 || errno != EEXIST) const Fd file(descriptor, "make the store " + path.string());
}

/// Returns whether the file is still empty.
bool check_identity(Database& database, const std::string& path) {
    auto row = database.query("SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
                              "FROM pragma_application_id, pragma_user_version");
    row.next();
    const auto owner = row.integer();
    const auto version = row.integer();
    if (owner == 0 && version == 0 && row.integer() == 0) return true;
    if (owner != application_id) {
        throw StoreError(fmt::format("{} is another program's database, not a gpu-testd store", path), SQLITE_NOTADB);
    }
    if (version > schema_version) {
        throw StoreError(fmt::format("the store {} has format {}, and this gpu-testd reads up to {}: upgrade it", path,
                                     version, schema_version),
                         SQLITE_NOTADB);
    }
    return false;
}

void choose_journal(Database& database, const std::string& path) {
    struct statfs file_system{};
    const bool local = statfs(path.c_str(), &file_system) == 0 && supports_write_ahead_log(file_system.f_type);
    // SQLite does not wait for the lock that a change of journal needs.
    constexpr int max_tries = 1000;
    for (int tries = 1;; ++tries) {
        try {
            database.run_script(local ? "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL"
                                      : "PRAGMA journal_mode = DELETE");
            return;
        } catch (const StoreError& error) {
            if (error.code != SQLITE_BUSY || tries == max_tries) throw;
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
    }
}

} // namespace

Database open_database(const std::string& path) {
    // An absolute path cannot be taken for one of SQLite's special names.
    const auto absolute = std::filesystem::absolute(path).string();
    create_file(absolute);
    Database database(absolute);
    const bool empty = check_identity(database, absolute);
    // SQLite gives its side files the mode of this one.
    if (empty && std::filesystem::is_regular_file(absolute)) chmod(absolute.c_str(), S_IRUSR | S_IWUSR);
    choose_journal(database, absolute);
    if (empty) {
        Transaction transaction(database, Transaction::Mode::write);
        // Another process may have come first.
        if (check_identity(database, absolute)) {
            database.run_script(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}", schema,
                                            application_id, schema_version));
        }
        transaction.commit();
    }
    return database;
}

bool supports_write_ahead_log(std::int64_t file_system_type) {
    constexpr std::int64_t xfs = 0x58465342;
    constexpr std::int64_t zfs = 0x2fc12fc1;
    constexpr auto local = std::to_array<std::int64_t>(
        {EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC, xfs, zfs});
    return std::ranges::count(local, file_system_type) > 0;
}

} // namespace testd
