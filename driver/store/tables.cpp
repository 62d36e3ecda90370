// The tables of the store, in its first format. Times of day are milliseconds since 1970, and durations are
// nanoseconds.

#include "store/schema.hpp"

#include <array>

namespace testd {
namespace {

constexpr const char* runs_and_results = R"sql(
CREATE TABLE runs (
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    project        TEXT NOT NULL,
    git_branch     TEXT NOT NULL DEFAULT '',
    git_commit     TEXT NOT NULL DEFAULT '',
    git_modified   INTEGER NOT NULL DEFAULT 0,
    gpu_model      TEXT NOT NULL DEFAULT '',    -- of its first card
    sanitizer      TEXT NOT NULL,
    has_benchmarks INTEGER NOT NULL DEFAULT 0,
    status         TEXT NOT NULL,
    created_at     INTEGER NOT NULL,
    started_at     INTEGER,
    finished_at    INTEGER,
    uid            TEXT NOT NULL UNIQUE,
    origin         TEXT NOT NULL,
    owner          TEXT NOT NULL,               -- the process that executes it; '' while it waits for one, or for shards
    exit_status    INTEGER,
    message        TEXT NOT NULL DEFAULT '',
    total          INTEGER NOT NULL DEFAULT 0,
    new_failures   INTEGER NOT NULL DEFAULT 0,
    counts         TEXT NOT NULL DEFAULT '{}',  -- JSON
    host           TEXT NOT NULL DEFAULT '',
    driver         TEXT NOT NULL DEFAULT '',
    gpus           TEXT NOT NULL DEFAULT '[]',  -- JSON
    request        TEXT NOT NULL                -- JSON
);
CREATE INDEX runs_of_project ON runs (project);
CREATE INDEX runs_of_branch ON runs (project, git_branch, id, gpu_model);
CREATE INDEX benchmark_runs ON runs (gpu_model, git_commit) WHERE has_benchmarks;
CREATE INDEX unfinished_runs ON runs (id) WHERE finished_at IS NULL;

CREATE TABLE tags (
    run_id INTEGER NOT NULL,
    tag    TEXT NOT NULL,
    PRIMARY KEY (run_id, tag)
) WITHOUT ROWID;

CREATE TABLE suites (
    id            INTEGER PRIMARY KEY,
    project       TEXT NOT NULL,
    name          TEXT NOT NULL,
    latest_run    INTEGER NOT NULL,
    finished_here INTEGER NOT NULL DEFAULT 0,   -- its latest finished run with the origin 'here'
    uses_gpu      INTEGER NOT NULL DEFAULT 0,
    UNIQUE (project, name)
);

-- The columns from `duration` on are what the planner has learned.
CREATE TABLE cases (
    id         INTEGER PRIMARY KEY,
    suite_id   INTEGER NOT NULL,
    name       TEXT NOT NULL,
    first_run  INTEGER NOT NULL,
    duration   INTEGER,
    gpu_memory INTEGER NOT NULL DEFAULT 0,
    runs_alone INTEGER NOT NULL DEFAULT 0,
    needs_card INTEGER NOT NULL DEFAULT 0,
    UNIQUE (suite_id, name)
);

-- What each unfinished run has selected.
CREATE TABLE plans (
    run_id      INTEGER NOT NULL,
    suite_id    INTEGER NOT NULL,
    first_index INTEGER NOT NULL,
    case_ids    TEXT NOT NULL                   -- with commas
);
CREATE INDEX plans_of_run ON plans (run_id);

-- The columns from `duration` on are those of the deciding attempt. For a plain pass this row is all there is.
-- Both keys start with the run, so that storing one only appends. A case's history costs one look-up a run.
CREATE TABLE results (
    run_id       INTEGER NOT NULL,
    sequence     INTEGER NOT NULL,              -- from 1, in order of arrival
    case_id      INTEGER NOT NULL,
    case_index   INTEGER NOT NULL,
    status       INTEGER NOT NULL,
    attempts     INTEGER NOT NULL,
    duration     INTEGER NOT NULL,
    started      INTEGER NOT NULL,
    child        INTEGER NOT NULL,
    device       INTEGER,
    started_cuda INTEGER NOT NULL,
    gpu_memory   INTEGER NOT NULL,
    PRIMARY KEY (run_id, sequence)
) WITHOUT ROWID;
CREATE INDEX results_by_case ON results (run_id, case_id);

CREATE TABLE details (
    run_id   INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    result   TEXT NOT NULL,                     -- JSON, with every attempt but no log or measurement
    PRIMARY KEY (run_id, sequence)
);

CREATE TABLE logs (
    run_id   INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    attempt  INTEGER NOT NULL,
    bytes    BLOB NOT NULL,                     -- zstd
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
    low      REAL,                              -- both NULL if they equal the value
    high     REAL,
    headline INTEGER NOT NULL,
    samples  BLOB NOT NULL,                     -- little-endian 32-bit floats
    PRIMARY KEY (run_id, sequence, attempt, position)
) WITHOUT ROWID;

CREATE TABLE problems (
    id      INTEGER PRIMARY KEY,
    run_id  INTEGER NOT NULL,
    suite   TEXT NOT NULL,
    kind    TEXT NOT NULL,
    message TEXT NOT NULL,
    log     BLOB NOT NULL                       -- zstd
);
CREATE INDEX problems_of_run ON problems (run_id);

-- The results that went wrong. The commits are copies, since they outlive the runs that `prune` deletes.
CREATE TABLE failures (
    run_id           INTEGER NOT NULL,
    sequence         INTEGER NOT NULL,
    case_id          INTEGER NOT NULL,
    status           INTEGER NOT NULL,
    mark             INTEGER,                   -- NULL only within the transaction that adds the row
    first_bad_run    INTEGER,
    first_bad_commit TEXT,
    last_good_run    INTEGER,
    last_good_commit TEXT,
    message          TEXT NOT NULL,             -- its first line
    PRIMARY KEY (run_id, sequence)
) WITHOUT ROWID;
CREATE INDEX failures_of_case ON failures (case_id, run_id);
CREATE INDEX first_failures ON failures (run_id, case_id, status, first_bad_run) WHERE first_bad_run = run_id;

CREATE TABLE skips (
    run_id   INTEGER NOT NULL,
    reason   TEXT NOT NULL,                     -- its first line
    sequence INTEGER NOT NULL,
    PRIMARY KEY (run_id, reason, sequence)
) WITHOUT ROWID;

-- The slowest few results of each finished run.
CREATE TABLE slow_results (
    run_id   INTEGER NOT NULL,
    case_id  INTEGER NOT NULL,
    duration INTEGER NOT NULL,
    PRIMARY KEY (run_id, case_id)
) WITHOUT ROWID;

CREATE TABLE series (
    id        INTEGER PRIMARY KEY,
    case_id   INTEGER NOT NULL,
    name      TEXT NOT NULL,
    gpu_model TEXT NOT NULL,
    unit      TEXT NOT NULL,
    UNIQUE (case_id, name, gpu_model)
);

CREATE TABLE points (
    series_id  INTEGER NOT NULL,
    run_id     INTEGER NOT NULL,
    case_index INTEGER NOT NULL,
    value      REAL NOT NULL,
    low        REAL NOT NULL,
    high       REAL NOT NULL,
    shared_gpu INTEGER NOT NULL,
    PRIMARY KEY (series_id, run_id)
) WITHOUT ROWID;
CREATE INDEX points_of_run ON points (run_id);

-- The reported runs that were joined into one.
CREATE TABLE shards (
    uid         TEXT PRIMARY KEY,
    run_id      INTEGER NOT NULL,
    key         TEXT NOT NULL,
    number      INTEGER NOT NULL,
    count       INTEGER NOT NULL,
    arrived_at  INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    children    INTEGER NOT NULL,               -- one more than the highest number of a child so far
    only_skips  INTEGER NOT NULL,
    status      TEXT NOT NULL,
    exit_status INTEGER NOT NULL,
    message     TEXT NOT NULL
);
CREATE INDEX shards_of_run ON shards (run_id);

CREATE TABLE unsent (
    run_id INTEGER NOT NULL,
    url    TEXT NOT NULL,
    PRIMARY KEY (run_id, url)
) WITHOUT ROWID;

CREATE TABLE tokens (
    name       TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    scopes     TEXT NOT NULL,
    created_at INTEGER NOT NULL
);

-- The idempotency keys of submissions.
CREATE TABLE receipts (
    key    TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    run_id INTEGER NOT NULL
);
CREATE INDEX receipts_of_run ON receipts (run_id);

CREATE TABLE submissions (
    run_id  INTEGER PRIMARY KEY,
    upload  TEXT NOT NULL,
    secrets TEXT NOT NULL
);
)sql";

} // namespace

Migrations migrations() {
    // A released script never changes: add another.
    static const std::array all{runs_and_results, second_format()};
    return all;
}

} // namespace testd
