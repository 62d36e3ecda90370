"""The store as a file: who can read it, who can share it, and what happens when it cannot be used."""

import contextlib
import json
import os
import resource
import shutil
import socket
import sqlite3
import subprocess

import pytest
from harness import BINARY, wait_until


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def test_a_run_records_its_host_and_commit_but_not_its_environment(lab):
    git = ["git", "-C", lab.folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run([*git, "init", "-q", "-b", "topic"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "start"], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    lab.env["API_KEY"] = "very-secret-value"
    report = lab.run(lab.suite({"A.a": "fail no"})).report
    assert (report["host"], report["commit"], report["branch"]) == (socket.gethostname(), commit, "topic")
    assert all(b"very-secret-value" not in path.read_bytes() for path in lab.store.parent.iterdir())


def test_results_are_saved_as_they_arrive_in_files_for_their_owner_alone(lab):
    lab.start("run", "-j", 1, lab.suite({"A.a": "pass", "A.b": "record pids;hang"}), umask=0)
    wait_until(lab.pids)
    wait_until(lambda: lab.report("show").verdicts == {"A.a": "passed"})
    assert {path.stat().st_mode & 0o777 for path in lab.store.parent.iterdir()} == {0o600}


def test_the_store_can_be_named_by_option_or_variable(lab):
    suite = lab.suite({"A.a": "pass"})
    lab.env["GPU_TESTD_DB"] = "variable.db"
    lab.run(suite)
    lab.run("--db", ":memory:", suite)
    assert [query(lab.folder / name, "SELECT count(*) FROM runs") for name in ("variable.db", ":memory:")] == [
        [(1,)]
    ] * 2
    assert not lab.store.exists()


def test_many_processes_can_make_and_share_one_store(lab):
    suite = lab.suite({f"A.c{number}": "pass" for number in range(200)})
    drivers = [lab.start("run", suite, stdout=subprocess.DEVNULL) for _ in range(12)]
    assert [(driver.communicate()[1], driver.returncode) for driver in drivers] == [(b"", 0)] * 12
    assert [run["counts"]["passed"] for run in lab.report("runs").report["items"]] == [200] * 12
    assert query(lab.store, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
@pytest.mark.parametrize("command", [["run", "suite"], ["runs"], ["serve", "--listen", "127.0.0.1:0"]])
def test_a_file_that_is_no_store_of_ours_is_refused_and_untouched(lab, kind, command):
    suite = lab.suite({"A.a": "pass"})
    path = lab.folder / "given"
    if kind == "text":
        path.write_text("some notes\n" * 100)
    elif kind == "foreign":
        query(path, "CREATE TABLE runs (distance)")
    else:
        lab.run("--db", path, suite)
        query(path, "PRAGMA user_version = 1000")
    before = path.read_bytes()
    result = lab.call(*command, "--db", path)
    assert (result.code, result.err.count("\n"), path.read_bytes()) == (3, 1, before)
    assert str(path) in result.err


def test_a_full_disk_is_status_3_and_loses_nothing_stored(lab):
    first = lab.run(lab.suite({"A.a": "pass"}))
    noise = [lab.program(f"noise{number}", "#!/bin/sh\nhead -c 200000 /dev/urandom\n") for number in range(20)]
    limit = 1024 * 1024
    result = lab.call("run", *noise, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert (result.code, result.err.count("\n")) == (3, 1)
    assert "cannot use the store" in result.err
    assert query(lab.store, "PRAGMA integrity_check") == [("ok",)]
    assert lab.report("show", 1).report == first.report
    assert lab.report("show", 2).report["status"] in ("error", "interrupted")
    assert lab.run(*noise).code == 0


def noisy_runs(lab, count):
    noise = lab.program("noise", "#!/bin/sh\nhead -c 200000 /dev/urandom; exit 1\n")
    for number in range(count):
        lab.call("run", "--commit", f"c{number}", noise)


def stored_runs(lab):
    return [run["id"] for run in lab.report("runs").report["items"]]


def test_logs_are_compressed(lab):
    lab.run(lab.suite({"A.a": "pass"}))
    before = lab.store.stat().st_size
    run = lab.run(lab.suite({f"A.c{number}": "flood 1" for number in range(8)}))
    assert sum(len(run.log(name)) for name in run.verdicts) > 8 * (lab.store.stat().st_size - before)


def test_prune_by_age_leaves_no_row_of_a_run_and_keeps_what_later_runs_say_of_it(lab):
    gone = [lab.suite({"A.a": "skip no"}, name="gone"), lab.suite({"a=1": "pass"}, "google_benchmarks", "bench")]
    for commit, action, others in [("good", "pass", gone), ("bad", "fail no", []), ("worse", "fail no", [])]:
        kept = lab.run("--commit", commit, "--tag", "t", lab.suite({"A.a": action}), *others)
    query(lab.store, f"UPDATE runs SET finished_at = finished_at - {31 * 86_400_000} WHERE id < 3")
    assert lab.report("prune", "--older-than", "5w").report["runs"] == []
    assert lab.report("prune", "--older-than", "30d", "--project", "other").report["runs"] == []
    dry = lab.call("prune", "--older-than", "30D", "--dry-run")
    assert (dry.out.splitlines()[0], stored_runs(lab)) == ("Would delete 2 runs with 4 results: 1-2", [3, 2, 1])
    assert lab.report("prune", "--older-than", "30d").report["runs"] == [1, 2]
    for place in ("first_bad", "last_good"):
        kept.report["marked_failures"][0][place]["pruned"] = True
    assert lab.report("show").report == kept.report
    for (table,) in query(lab.store, "SELECT name FROM sqlite_master WHERE type = 'table' AND sql LIKE '%run_id%'"):
        assert query(lab.store, f"SELECT * FROM {table} WHERE run_id != 3") == []
    assert [query(lab.store, f"SELECT count(*) FROM {table}") for table in ("suites", "cases", "series")] == [
        [(1,)],
        [(1,)],
        [(0,)],
    ]
    (failure,) = lab.run(lab.suite({"A.a": "fail no"})).report["marked_failures"]
    assert failure["first_bad"] == {"run": 2, "commit": "bad", "pruned": True}
    assert failure["last_good"] == {"run": 1, "commit": "good", "pruned": True}


def test_prune_by_size_deletes_what_its_dry_run_named_and_shrinks_the_file(lab):
    noisy_runs(lab, 8)
    limit = lab.store.stat().st_size // 2
    planned = lab.report("prune", "--max-size", f"{limit}B", "-n").report
    done = lab.report("prune", "--max-size", f"{limit}B").report
    assert planned["runs"] == done["runs"] == [1, 2, 3, 4, 5, 6]
    assert lab.store.stat().st_size == done["bytes_after"] <= limit
    assert "above --max-size" in lab.call("prune", "--max-size", "1kB").out
    assert (stored_runs(lab), query(lab.store, "PRAGMA integrity_check")) == ([8], [("ok",)])


def test_prune_and_backup_work_beside_a_run_and_spare_unfinished_and_unsent_ones(lab):
    noisy_runs(lab, 2)
    query(lab.store, "INSERT INTO unsent VALUES (1, 'http://127.0.0.1:1')")
    driver = lab.start("run", "-j", 1, lab.suite({"A.a": "pass", "A.b": "record pids;hang"}))
    wait_until(lab.pids)
    wait_until(lambda: lab.report("show").verdicts == {"A.a": "passed"})
    assert lab.call("backup", "copy.db", umask=0).code == 0
    assert lab.report("prune", "--older-than", "0s").report["runs"] == [2]
    driver.terminate()
    driver.communicate()
    assert lab.report("show", 3).verdicts == {"A.a": "passed", "A.b": "not_run"}
    (copy,) = lab.folder.glob("copy.db*")
    assert (copy.stat().st_mode & 0o777, query(copy, "PRAGMA integrity_check")) == (0o600, [("ok",)])
    assert [run["counts"]["passed"] for run in lab.report("runs", "--db", copy).report["items"]] == [1, 0, 0]
    assert [lab.call("backup", path).code for path in (copy, lab.store)] == [2, 2]


@pytest.mark.parametrize(
    "rule",
    [
        [],
        ["--older-than=30"],
        ["--older-than=3m"],
        ["--older-than=-1d"],
        ["--max-size=5"],
        ["--older-than=0s", "--project", ""],
    ],
)
def test_prune_deletes_nothing_on_an_unclear_rule(lab, rule):
    lab.run(lab.suite({"A.a": "pass"}))
    assert (lab.call("prune", *rule).code, stored_runs(lab)) == (2, [1])


def test_an_import_or_a_backup_that_fills_the_disk_leaves_nothing_half_done(lab):
    noisy_runs(lab, 6)
    cases = "".join(f'<testcase name="case {number}"/>' for number in range(30_000))
    (lab.folder / "a.xml").write_text(f"<testsuite>{cases}</testsuite>")
    for command in (["import", "a.xml"], ["backup", "copy.db"]):
        result = lab.call(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 19, 1 << 19)))
        assert (result.code, "cannot use the store" in result.err) == (3, True)
    assert (stored_runs(lab), list(lab.folder.glob("copy*"))) == ([6, 5, 4, 3, 2, 1], [])
    assert query(lab.store, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="only root can give up its rights")
def test_a_backup_that_cannot_be_written_can_be_read(lab):
    lab.run(lab.suite({"A.a": "pass"}))
    lab.call("backup", "copy.db")
    (lab.folder / "copy.db").chmod(0o400)
    command = ["setpriv", "--bounding-set=-dac_override", BINARY, "show", "--db", lab.folder / "copy.db"]
    assert b"1 passed" in subprocess.run(command, capture_output=True, check=True).stdout


def test_a_store_on_a_full_disk_can_be_read_and_copied(lab):
    small = lab.suite({"A.a": "pass"}, name="small")
    large = lab.suite({f"A.c{number}": "shell head -c 6000 /dev/urandom" for number in range(300)}, name="large")
    script = f"""
        mkdir disk && mount -t tmpfs -o size=1m none disk && export GPU_TESTD_DB=disk/store.db || exit 77
        {BINARY} run {small} && ! {BINARY} run {large} && {BINARY} show 1 && {BINARY} backup copy.db &&
        {BINARY} prune --max-size 100KB && {BINARY} run {small} && {BINARY} runs --json left.json
    """
    done = subprocess.run(["unshare", "-Urm", "sh", "-c", script], cwd=lab.folder, env=lab.env, capture_output=True)
    if done.returncode == 77 or done.stderr.startswith(b"unshare:"):
        pytest.skip("this host allows no private mount")
    assert (done.returncode, b"disk is full" in done.stderr) == (0, True)
    assert lab.report("show", 1, "--db", "copy.db").statuses == ["passed"]
    left = json.loads((lab.folder / "left.json").read_text())["items"]
    assert [(run["id"], run["status"]) for run in left] == [(3, "passed"), (2, "interrupted")]


def test_prune_takes_the_footprints_of_a_run_with_it(lab):
    suite = lab.suite({"A.a": "pass"})
    assert [lab.run("--changed", suite).report["cached"] for _ in range(2)] == [0, 1]
    assert query(lab.store, "SELECT count(*) > 0 FROM footprints WHERE run_id = 1") == [(1,)]
    assert lab.report("prune", "--max-size", "1kB").report["runs"] == [1]
    assert query(lab.store, "SELECT * FROM footprints WHERE run_id = 1") == []
