"""The store as a file: who can read it, who can share it, and what happens when it cannot be used."""

import contextlib
import resource
import socket
import sqlite3
import subprocess

import pytest
from harness import wait_until


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as connection:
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
