"""Hosts that join one run by a key: what they share, whom they refuse, and what a retry does."""

import json
import shutil
import subprocess

import pytest
from harness import fixture, wait_until
from joined import AWAIT_GO, Host, await_states, hosts_of, join, meeting, states
from served import Daemon


@pytest.fixture
def daemon(lab):
    made = Daemon(lab)
    lab.env["GPU_TESTD_TOKEN"] = made.new_token("ci", "report")
    return made


def times(lab, seconds):
    """The options that tell a host how long cases take, by their suites and names."""
    cases = [{"suite": suite, "name": name, "duration_s": time} for (suite, name), time in seconds.items()]
    (lab.folder / "times.json").write_text(json.dumps({"cases": cases}))
    return "--durations", lab.folder / "times.json"


def test_two_hosts_give_the_verdicts_of_a_local_run(lab, daemon, card):
    actions = {
        "A.passes": "gpu use;artifact a.txt",
        "A.fails": "fail no",
        "A.skips": "skip why",
        "A.crashes": "stderr %ff%00;segv",
        "A.traps": "gpu-unchecked trap",
        "A.late": "gpu late",
        "A.wild": "gpu-unchecked wild",
        "A.last": "gpu use",
    }
    local = lab.run("--db", "local.db", lab.suite(actions, card))
    cases = {name: f"{meeting('one', 'two')};{action}" for name, action in actions.items()}
    hosts = [join(lab, name, cases, "--junit", "all.xml", kind=card) for name in ("one", "two")]
    one, two = (host.finish() for host in hosts)

    assert (one.code, two.code, one.verdicts, one.report["id"]) == (1, 1, local.verdicts, 1)
    assert local.statuses == ["passed", "failed", "skipped", "crashed", "faulted", "faulted", "faulted", "passed"]
    assert one.report == two.report
    assert (one.report["host"], len(one.report["gpus"])) == ("one,two", 1)
    assert {host for case in one.report["cases"] for host in hosts_of(case)} == {"one", "two"}
    assert one["A.last"]["attempts"][0]["device"] == 0
    assert (lab.folder / "two/all.xml").read_text().count("<testcase ") == len(cases)
    assert all("A.crashes" in outcome.out and "A.fails" in outcome.out for outcome in (one, two))
    assert b"\xff\x00" in daemon.request("GET", "runs/1/cases/3/log").body
    assert daemon.request("GET", "runs/1/cases/0/artifact?name=a.txt").body == b"made a.txt"
    assert {child["host"] for child in daemon.get("runs/1/timeline")["items"]} == {"one", "two"}
    assert not (lab.folder / "one/state").exists()


def test_results_arrive_live_and_a_late_host_takes_what_is_left(lab, daemon):
    cases = {"A.a": "pass", "A.waits": AWAIT_GO, **{f"A.c{index}": "pass" for index in range(6)}}
    first = join(lab, "first", cases, *times(lab, {("suite", name): 9 if "waits" in name else 1 for name in cases}))
    await_states(daemon, first="working")
    wait_until(lambda: daemon.get("runs/1/hosts")["items"][0]["current_case"] == "A.waits")
    late = join(lab, "late", cases)
    wait_until(lambda: len(daemon.verdicts(1)) == 7)
    await_states(daemon, first="working", late="waiting")
    assert [(run["id"], run["request"]["join"]) for run in daemon.get("queue")["items"]] == [(1, "key")]
    assert [host["cases"] for host in daemon.get("runs/1/hosts")["items"]] == [0, 7]

    (lab.folder / "go").touch()
    assert (first.finish().code, late.finish().statuses) == (0, ["passed"] * 8)
    after = join(lab, "after", cases).finish()
    assert (after.code, after.report["id"], len(after.statuses), daemon.statuses()) == (0, 1, 8, ["passed"])


def test_the_longest_case_of_earlier_runs_starts_first(lab, daemon):
    cases = {**{f"A.c{index}": "pass" for index in range(5)}, "A.long": "sleep 300"}
    for key, first in (("one", "A.c0"), ("two", "A.long")):
        report = join(lab, "host", cases, key=key).finish().report
        assert min(report["cases"], key=lambda case: case["attempts"][0]["started_s"])["name"] == first


def test_a_host_that_would_run_something_else_is_refused_with_the_difference(lab, daemon):
    cases = {"A.a": AWAIT_GO, "A.b": "pass"}
    first = join(lab, "first", cases, "--commit", "c1")
    await_states(daemon, first="working")
    (lab.folder / "rebuilt").mkdir()
    shutil.copy(fixture("scripted_gtest"), lab.folder / "rebuilt/suite")
    with (lab.folder / "rebuilt/suite").open("ab") as program:
        program.write(b"\0")
    refused = {
        "only this host has A.c of suite": join(lab, "more", {**cases, "A.c": "pass"}),
        "only the run has A.b of suite": join(lab, "fewer", cases, "--filter", "A.a"),
        "--retries is 2 here, and 0 in the run": join(lab, "retries", cases, "--retries", 2),
        "the commit is c2 here, and c1 in the run": join(lab, "moved", cases, "--commit", "c2"),
        "the build of suite is ": join(lab, "rebuilt", cases),
    }
    for words, host in refused.items():
        outcome = host.finish()
        assert (outcome.code, words in outcome.err) == (2, True), outcome.err
    (lab.folder / "go").touch()
    assert (first.finish().code, list(states(daemon))) == (0, ["first"])


def test_joining_a_finished_run_reruns_what_went_wrong(lab, daemon):
    cases = {"A.ok": "record ../pids", "A.once": "once ../first;fail at first", "A.twice": "shell true;fail always"}
    assert join(lab, "one", cases).finish().code == 1
    second = join(lab, "two", cases).finish()
    assert (second.code, second.statuses) == (1, ["passed", "passed", "failed"])
    third = join(lab, "three", {**cases, "A.twice": "pass"}).finish()

    assert (third.code, third.statuses, daemon.statuses(), len(lab.pids())) == (0, ["passed"] * 3, ["passed"], 1)
    assert "joined run 1, attempt 3, as three" in third.err
    assert (third.attempts("A.once")[0], third.attempts("A.once")[-1]) == (("first", "failed"), ("first", "passed"))
    assert list(dict.fromkeys(hosts_of(third["A.twice"]))) == ["one", "two", "three"]
    assert (third.report["counts"]["failed"], daemon.get("runs/1/failures")["items"]) == (0, [])
    assert [event["event"] for event in daemon.events(1)] == ["case"] * 3 + ["end"]


def test_a_retry_runs_all_of_a_suite_that_had_a_problem(lab, daemon):
    cases = {"A.a": "record ../pids", "@teardown": "once ../first;fail in teardown"}
    first = join(lab, "one", cases).finish()
    assert (first.code, first.statuses, first.problems) == (1, ["passed"], ["teardown"])
    runs = len(lab.pids())
    second = join(lab, "one", cases).finish()
    assert (second.code, second.report["id"], second.problems, len(lab.pids())) == (0, 1, [], runs + 1)


def test_a_late_leg_of_the_same_ci_attempt_is_no_retry_and_a_new_commit_is_a_new_run(lab, daemon):
    cases = {"A.once": "once ../first;fail at first"}
    codes = [join(lab, "leg", cases, "--commit", "c1", env={"GITHUB_RUN_ATTEMPT": n}).finish().code for n in "112"]
    assert codes == [1, 1, 0]
    assert join(lab, "leg", cases, "--commit", "c2").finish().report["id"] == 2


CTEST = """
add_test(up sh -c "touch data")
add_test(down sh -c "rm data")
set_tests_properties(up PROPERTIES FIXTURES_SETUP data)
set_tests_properties(down PROPERTIES FIXTURES_CLEANUP data)
foreach(n 1 2 3)
  add_test(use${n} sh -c "touch here; until test -e ../one/here -a -e ../two/here; do sleep 0.02; done; test -e data")
  set_tests_properties(use${n} PROPERTIES FIXTURES_REQUIRED data)
  add_test(locked${n} sh -c "mkdir ../busy && sleep 0.1 && rmdir ../busy")
  set_tests_properties(locked${n} PROPERTIES RESOURCE_LOCK port)
endforeach()
add_test(writes touch written)
add_test(reads test -e written)
set_tests_properties(reads PROPERTIES DEPENDS writes)
"""


def test_each_host_sets_up_its_fixtures_and_locks_and_order_hold_across_hosts(lab, daemon):
    for name in ("one", "two"):
        (lab.folder / name).mkdir()
        (lab.folder / name / "CTestTestfile.cmake").write_text(CTEST)
    slow = times(lab, {(f"use{n}", f"use{n}"): 9 for n in "123"})
    one, two = [host.finish() for host in [Host(lab, name, *slow, ".") for name in ("one", "two")]]
    assert (one.code, two.code, one.statuses, one.problems) == (0, 0, ["passed"] * 10, [])
    assert {hosts_of(one[f"use{n}"])[0] for n in "123"} == {"one", "two"}
    assert not list(lab.folder.glob("*/data"))


def test_a_cmake_build_that_was_copied_runs_where_it_lies(lab, daemon):
    origin = lab.folder / "origin"
    origin.mkdir()
    lab.program("origin/check", '#!/bin/sh\necho "$0" "$1" "$PWD"\n')
    lines = [
        "cmake_minimum_required(VERSION 4.4)",
        "project(p NONE)",
        "enable_testing()",
        "configure_file(check check COPYONLY)",
    ]
    lines.append("add_test(NAME check COMMAND ${CMAKE_BINARY_DIR}/check ${CMAKE_SOURCE_DIR}/data)")
    (origin / "CMakeLists.txt").write_text("\n".join(lines))
    subprocess.run(["cmake", "-B", "build"], cwd=origin, env=lab.env, check=True, capture_output=True)
    # It is moved twice, and joins twice where it ends up.
    for key, name in enumerate(("one", "two", "two")):
        origin = origin.rename(lab.folder / name)
        outcome = Host(lab, name, "build", key=f"key{key}").finish()
        assert outcome.log("check") == f"{origin}/build/check {origin}/data {origin}/build\n"
        assert ("is a copy of" in outcome.err) == (key < 2)


def test_quarantine_retries_and_secrets_hold_on_a_joined_host(lab, daemon):
    cases = {"A.known": "fail old", "A.flaky": "once first;fail now", "A.tells": "getenv KEY"}
    lab.suite(cases, name="one/suite")
    (lab.folder / "one/gpu-testd.toml").write_text('[[quarantine]]\ncases = ["A.known"]\nreason = "old"\n')
    outcome = Host(lab, "one", "--allow-flaky", "--env", "KEY=a-secret-value", "./suite").finish()
    assert (outcome.code, outcome.statuses) == (0, ["failed", "flaky", "passed"])
    assert (outcome["A.known"]["quarantined"], outcome.log("A.tells")) == (True, "KEY=***\n")
    assert "1 case went wrong in quarantine" in outcome.out


def test_a_joined_run_names_the_entries_of_its_quarantine_that_can_go(lab, daemon):
    lab.suite({"A.a": "pass"}, name="one/suite")
    entry = '[[quarantine]]\nreason = "old"\ncases = '
    (lab.folder / "one/gpu-testd.toml").write_text(f'{entry}"Gone.*"\n{entry}"A.a"\nuntil = 2020-01-31\n')
    expired = "the quarantine of A.a expired after 2020-01-31"
    whole = Host(lab, "one", "./suite").finish()
    assert whole.report["remarks"] == ["the quarantine of Gone.* matches no case of this run", expired]
    assert Host(lab, "one", "--filter", "A.*", "./suite", key="next").finish().report["remarks"] == [expired]


def test_a_joined_run_is_held_to_its_baseline(lab, daemon):
    def run(seconds, branch, *options):
        filing = ("--project", "p", "--branch", branch, "--commit", f"tip of {branch}")
        cases = {f"copy={seconds}": "pass"}
        return join(lab, "one", cases, *filing, *options, kind="google_benchmarks", key=branch).finish()

    assert run(1, "main").code == 0
    assert run(2, "topic", "--baseline", "main").problems == ["regression"]


@pytest.mark.parametrize("trusted", [True, False])
def test_hosts_leave_out_what_any_of_them_has_passed_if_reports_are_trusted(lab, trusted):
    daemon = Daemon(lab, *["--trust-reports"] * trusted)
    lab.env["GPU_TESTD_TOKEN"] = daemon.new_token("ci", "report")
    # A test's own files would be inputs, so the hosts meet by the time that cases take.
    cases = {**{f"A.c{index}": "sleep 150" for index in range(10)}, "A.fails": "fail no"}
    options = ("--changed", "--project", "p")
    first = [host.finish() for host in [join(lab, name, cases, *options) for name in ("one", "two")]][0]
    second = join(lab, "three", cases, *options, key="next").finish()
    assert (first.statuses, second.statuses) == (["passed"] * 10 + ["failed"],) * 2
    assert [case["cached_from"] for case in second.report["cases"]] == [1 if trusted else None] * 10 + [None]
    assert first.report["host"] == "one,two"


def test_pytest_projects_at_different_paths_join(lab, daemon, write):
    text = """
        @pytest.mark.parametrize("n", range(4))
        def test_n(n):
            open("here", "w").close()
            while not (os.path.exists("../one/here") and os.path.exists("../two/here")):
                time.sleep(0.02)
            assert n != 3
    """
    for name in ("one", "two"):
        write(text, f"{name}/tests/test_a.py")
    one, two = [host.finish() for host in [Host(lab, name, "tests") for name in ("one", "two")]]
    assert (one.code, two.statuses) == (1, ["passed"] * 3 + ["failed"])


@pytest.mark.parametrize("how", ["cancel", "fail-fast"])
def test_a_run_that_is_stopped_stops_every_host(lab, daemon, how):
    meet = meeting("one", "two")
    cases = {"A.a": f"{meet};hang", "A.b": f"{meet};{'hang' if how == 'cancel' else 'fail no'}", "A.c": "hang"}
    hosts = [join(lab, name, cases, "--fail-fast") for name in ("one", "two")]
    if how == "cancel":
        await_states(daemon, one="working", two="working")
        assert daemon.request("POST", "runs/1/cancel").json["status"] == "cancelled"
    outcomes = [host.finish() for host in hosts]
    second = "not_run" if how == "cancel" else "failed"
    assert [(each.code, each.statuses) for each in outcomes] == [(1, ["not_run", second, "not_run"])] * 2


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--join", ""], "is empty"),
        (["--join", "k" * 300], "1 to 256 bytes"),
        (["--join", "k", "--slurm"], "excludes --slurm"),
        (["--join", "k", "--rerun-failed"], "excludes --rerun-failed"),
        (["--join", "k", "--filter", "none"], "nothing matched"),
        (["--hosts", "2"], "need --kubernetes"),
    ],
)
def test_a_wrong_call_makes_no_run(lab, daemon, options, words):
    outcome = lab.call("run", lab.suite({"A.a": "pass"}), *options)
    assert (outcome.code, words in outcome.err, daemon.statuses()) == (2, True, [])


def test_a_token_that_may_only_read_cannot_join(lab, daemon):
    outcome = join(lab, "one", {"A.a": "pass"}, env={"GPU_TESTD_TOKEN": daemon.new_token("viewer", "read")}).finish()
    assert (outcome.code, "lacks the scope report" in outcome.err) == (3, True)


def test_a_retried_shard_is_a_new_attempt_of_its_run(lab, daemon):
    lab.suite({"A.a": "pass", "A.b": "once first;fail at first", "A.c": "pass", "A.d": "pass"})

    def shard(number):
        options = ["--db", "local.db", "--report-to", daemon.url, "--shard-key", "k", "--shard", f"{number}/2"]
        return lab.call("run", *options, "suite").code

    assert ([shard(1), shard(2)], daemon.statuses()) == ([0, 1], ["failed"])
    assert (shard(2), daemon.statuses(), set(daemon.verdicts(1).values())) == (0, ["passed"], {"passed"})
    (case,) = [case for case in daemon.get("runs/1/cases")["items"] if case["name"] == "A.b"]
    assert (daemon.get("runs/1")["total"], case["attempts"][0]["status"]) == (4, "failed")
