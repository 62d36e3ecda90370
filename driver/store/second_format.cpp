// What the store's second format adds to the first, and how it fills that in for the runs that are there.
#include "store/schema.hpp"

#include <string>

namespace testd {
namespace {

constexpr const char* added_tables = R"sql(
ALTER TABLE runs ADD COLUMN remarks TEXT NOT NULL DEFAULT '[]'; -- JSON

CREATE TABLE properties (
    run_id     INTEGER NOT NULL,
    case_index INTEGER NOT NULL,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (run_id, case_index, name)
) WITHOUT ROWID;

-- The contents of artifacts. Their names are in `details`.
CREATE TABLE artifacts (
    run_id   INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    attempt  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    bytes    BLOB NOT NULL,                     -- zstd
    PRIMARY KEY (run_id, sequence, attempt, position)
);

-- What the passes of a suite rested on, for --changed.
CREATE TABLE footprints (
    run_id   INTEGER NOT NULL,
    key      TEXT NOT NULL,                     -- a digest of the project, the suite and its settings
    reported INTEGER NOT NULL,                  -- it came with a token that may only report
    bytes    BLOB NOT NULL                      -- zstd
);
CREATE INDEX footprints_of_key ON footprints (key, run_id);
CREATE INDEX footprints_of_run ON footprints (run_id);

-- The runs that hosts join by a key. The blobs are the daemon's own JSON.
CREATE TABLE joins (
    run_id     INTEGER PRIMARY KEY,
    key        TEXT NOT NULL,
    project    TEXT NOT NULL,
    token_hash TEXT NOT NULL,
    listing    BLOB NOT NULL,
    progress   BLOB NOT NULL
);
CREATE INDEX joins_of_key ON joins (key, project);
CREATE INDEX joins_of_token ON joins (token_hash);

CREATE TABLE joined_hosts (
    ticket TEXT PRIMARY KEY,
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    state  BLOB NOT NULL
);
CREATE INDEX hosts_of_run ON joined_hosts (run_id, number);

-- The cookies of browsers that have signed in.
CREATE TABLE sessions (
    hash       TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;

ALTER TABLE runs ADD COLUMN format INTEGER NOT NULL DEFAULT 1;     -- that it was first stored in
ALTER TABLE runs ADD COLUMN owner_lock TEXT NOT NULL DEFAULT '';   -- see presence.hpp
ALTER TABLE runs ADD COLUMN commit_id INTEGER;
ALTER TABLE runs ADD COLUMN rank INTEGER NOT NULL DEFAULT 0;       -- see commits.hpp
ALTER TABLE runs ADD COLUMN checkout TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN can_build INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN is_mixed INTEGER NOT NULL DEFAULT 0;   -- it has rows in `other_models`
ALTER TABLE runs ADD COLUMN cuda_start INTEGER NOT NULL DEFAULT 0; -- what starting CUDA is taken to have added to a case
ALTER TABLE runs ADD COLUMN cached INTEGER NOT NULL DEFAULT 0;
ALTER TABLE points ADD COLUMN rank INTEGER NOT NULL DEFAULT 0;     -- its run's
ALTER TABLE failures ADD COLUMN untested INTEGER;
ALTER TABLE problems ADD COLUMN shard INTEGER;                     -- the number of the one that brought it
ALTER TABLE results ADD COLUMN voucher INTEGER;                    -- for a cached case: its `number` in `vouchers`
ALTER TABLE suites ADD COLUMN kept_under INTEGER;                  -- the suite that has its cases, if that is another

CREATE TABLE commits (
    id      INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    hash    TEXT NOT NULL,
    time    INTEGER,                            -- NULL if only its name is known
    rank    INTEGER NOT NULL DEFAULT 0,         -- 0 while it has neither a time nor a run
    UNIQUE (project, hash)
);

CREATE TABLE parents (
    child    INTEGER NOT NULL,
    position INTEGER NOT NULL,
    parent   INTEGER NOT NULL,
    PRIMARY KEY (child, position)
) WITHOUT ROWID;
CREATE INDEX children_of_commit ON parents (parent);

-- The suites under which each run's cases are kept.
CREATE TABLE coverage (
    run_id   INTEGER NOT NULL,
    suite_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, suite_id)
) WITHOUT ROWID;

-- The name that the suite of some cases had in a run, where they are kept under another.
CREATE TABLE labels (
    run_id      INTEGER NOT NULL,
    first_index INTEGER NOT NULL,
    last_index  INTEGER NOT NULL,
    name        TEXT NOT NULL,
    PRIMARY KEY (run_id, first_index)
) WITHOUT ROWID;

-- The cases that ran on another model of GPU than their run's first.
CREATE TABLE other_models (
    run_id    INTEGER NOT NULL,
    case_id   INTEGER NOT NULL,
    gpu_model TEXT NOT NULL,
    PRIMARY KEY (run_id, case_id)
) WITHOUT ROWID;

-- The runs in which a run's cached cases passed.
CREATE TABLE vouchers (
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    source INTEGER,                             -- NULL if this store never had it
    uid    TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
) WITHOUT ROWID;

CREATE TABLE children (
    run_id     INTEGER NOT NULL,
    child      INTEGER NOT NULL,
    host       TEXT NOT NULL,
    suite      TEXT NOT NULL,
    purpose    TEXT NOT NULL,
    device     INTEGER,
    waited     INTEGER NOT NULL,
    started    INTEGER NOT NULL,
    ready      INTEGER,
    first_case INTEGER,
    last_case  INTEGER,
    exiting    INTEGER,
    ended      INTEGER NOT NULL,
    ending     TEXT NOT NULL,
    exit_code  INTEGER,
    signal     INTEGER,
    PRIMARY KEY (run_id, child)
) WITHOUT ROWID;

-- Where each child ran, in a run over several hosts. A plain pass has no other record of that.
CREATE TABLE child_hosts (
    run_id INTEGER NOT NULL,
    child  INTEGER NOT NULL,
    host   TEXT NOT NULL,
    PRIMARY KEY (run_id, child)
) WITHOUT ROWID;
)sql";

/// The graph is not known yet, so each commit ranks by its first run.
constexpr const char* placed_runs = R"sql(
CREATE TEMP TABLE arrivals (id INTEGER PRIMARY KEY, rank INTEGER);
INSERT INTO arrivals SELECT id, max(created_at - id) OVER (ORDER BY id) + id FROM runs;
INSERT INTO commits (project, hash, rank)
    SELECT project, git_commit, min(arrivals.rank) FROM runs JOIN arrivals USING (id) WHERE git_commit != '' GROUP BY 1, 2;
UPDATE runs SET commit_id = (SELECT id FROM commits WHERE project = runs.project AND hash = git_commit);
UPDATE runs SET rank = coalesce((SELECT rank FROM commits WHERE id = commit_id),
                                (SELECT rank FROM arrivals WHERE id = runs.id));
UPDATE points SET rank = (SELECT rank FROM runs WHERE id = run_id);
DROP TABLE arrivals;

CREATE INDEX runs_in_order ON runs (project, rank);
CREATE INDEX runs_of_branch_in_order ON runs (project, git_branch, rank);
CREATE INDEX suites_by_keeper ON suites (kept_under) WHERE kept_under IS NOT NULL;
CREATE INDEX shards_of_key ON shards (key);
CREATE INDEX mixed_runs ON runs (id) WHERE is_mixed;
CREATE INDEX runs_of_commit ON runs (commit_id);
CREATE INDEX points_in_order ON points (series_id, rank, run_id);

INSERT OR IGNORE INTO other_models
    SELECT run_id, case_id, json_extract(gpus, '$[' || device || '].name') AS model FROM runs CROSS JOIN results ON run_id = id
    WHERE (SELECT count(DISTINCT json_extract(value, '$.name')) FROM json_each(gpus)) > 1 AND model != runs.gpu_model;
UPDATE runs SET is_mixed = 1 WHERE id IN (SELECT run_id FROM other_models);
)sql";

/// pytest's cases move under one suite, where theirs was named only by the spelling of a target.
constexpr const char* joined_cases = R"sql(
INSERT INTO coverage SELECT DISTINCT run_id, suite_id FROM results CROSS JOIN cases ON id = case_id;

CREATE TEMP TABLE spelt AS
    SELECT id, project, latest_run FROM suites WHERE name != 'pytest'
    AND EXISTS (SELECT 1 FROM cases WHERE suite_id = suites.id AND instr(cases.name, '.py::'))
    AND (EXISTS (SELECT 1 FROM cases WHERE suite_id = suites.id
                 AND instr('/' || replace(cases.name, '::', '/'), '/' || suites.name || '/'))
         OR EXISTS (SELECT 1 FROM runs, json_each(request, '$.targets') WHERE runs.id = latest_run
                    AND (instr('/' || value || '/', '/' || suites.name || '/')
                         OR substr(json_extract(request, '$.directory'), -length(suites.name) - 1) = '/' || suites.name)));
INSERT INTO suites (project, name, latest_run) SELECT project, 'pytest', max(latest_run) FROM spelt WHERE true GROUP BY 1
    ON CONFLICT (project, name) DO UPDATE SET latest_run = max(latest_run, excluded.latest_run);
UPDATE suites SET kept_under = (SELECT id FROM suites home WHERE project = suites.project AND name = 'pytest')
    WHERE id IN (SELECT id FROM spelt);

CREATE TEMP TABLE touched AS SELECT DISTINCT run_id FROM coverage WHERE suite_id IN (SELECT id FROM spelt);
INSERT OR IGNORE INTO labels
    SELECT run_id, min(case_index), max(case_index), name FROM (
        SELECT run_id, case_index, suites.name,
               case_index - row_number() OVER (PARTITION BY run_id, suite_id ORDER BY case_index) AS stretch
        FROM results CROSS JOIN cases ON cases.id = case_id CROSS JOIN suites ON suites.id = suite_id
        WHERE run_id IN touched AND kept_under IS NOT NULL)
    GROUP BY run_id, name, stretch;
UPDATE OR REPLACE coverage SET suite_id = (SELECT kept_under FROM suites WHERE id = suite_id)
    WHERE suite_id IN (SELECT id FROM spelt);

-- A case whose name is free there moves as it is. The others hand their rows over.
UPDATE OR IGNORE cases SET suite_id = (SELECT kept_under FROM suites WHERE id = suite_id)
    WHERE suite_id IN (SELECT id FROM spelt);
CREATE TEMP TABLE moves (old INTEGER PRIMARY KEY, new INTEGER);
INSERT INTO moves SELECT cases.id, heir.id FROM cases JOIN suites ON suites.id = cases.suite_id
    JOIN cases heir ON heir.suite_id = kept_under AND heir.name = cases.name;
CREATE INDEX temp.moves_by_heir ON moves (new);
UPDATE cases SET (first_run, runs_alone, needs_card) = (
    SELECT min(cases.first_run, min(gone.first_run)), max(cases.runs_alone, max(gone.runs_alone)),
           max(cases.needs_card, max(gone.needs_card))
    FROM moves JOIN cases gone ON gone.id = old WHERE new = cases.id) WHERE id IN (SELECT new FROM moves);
UPDATE results SET case_id = (SELECT new FROM moves WHERE old = case_id)
    WHERE run_id IN touched AND case_id IN (SELECT old FROM moves);
UPDATE failures SET case_id = (SELECT new FROM moves WHERE old = case_id) WHERE case_id IN (SELECT old FROM moves);
UPDATE OR REPLACE slow_results SET case_id = (SELECT new FROM moves WHERE old = case_id) WHERE case_id IN (SELECT old FROM moves);
UPDATE OR REPLACE other_models SET case_id = (SELECT new FROM moves WHERE old = case_id) WHERE case_id IN (SELECT old FROM moves);
UPDATE plans SET case_ids = (SELECT group_concat(coalesce((SELECT new FROM moves WHERE old = value), value)) || ','
                             FROM json_each('[' || rtrim(case_ids, ',') || ']'))
    WHERE suite_id IN (SELECT id FROM spelt) AND case_ids != '';
UPDATE OR IGNORE series SET case_id = (SELECT new FROM moves WHERE old = case_id) WHERE case_id IN (SELECT old FROM moves);
UPDATE OR REPLACE points SET series_id = (
    SELECT heir.id FROM series JOIN moves ON old = series.case_id JOIN series heir
    ON (heir.case_id, heir.name, heir.gpu_model) = (new, series.name, series.gpu_model) WHERE series.id = series_id)
    WHERE series_id IN (SELECT id FROM series WHERE case_id IN (SELECT old FROM moves));
DELETE FROM series WHERE case_id IN (SELECT old FROM moves);
DELETE FROM cases WHERE id IN (SELECT old FROM moves);
DROP TABLE moves;
DROP TABLE touched;
DROP TABLE spelt;
)sql";

} // namespace

const char* second_format() {
    static const auto script = std::string(added_tables) + placed_runs + joined_cases;
    return script.c_str();
}

} // namespace testd
