"""Options, reports, and bad input."""

import json
import os
import pty
import shutil
import subprocess
import xml.etree.ElementTree as xml

import pytest
from harness import BINARY, escape, fixture

MIXED = {"A.pass": "pass", "A.skip": "skip not today", "A.fail": "fail 41", "B.crash": "segv"}


def test_a_pipe_gets_a_line_a_case_and_a_summary(lab):
    out = lab.run(lab.suite(MIXED)).out
    lines = [line.split()[:3] for line in out.splitlines()]
    for status, name in [("passed", "A.pass"), ("skipped", "A.skip"), ("failed", "A.fail"), ("crashed", "B.crash")]:
        assert [status, "suite", name] in lines
    assert "(not today)" in out
    assert "\033" not in out
    assert out.splitlines()[-1].startswith("Run 1 failed: 1 passed, 1 skipped, 1 failed, 1 crashed in ")


def test_a_terminal_gets_a_live_line(lab):
    lab.env["TERM"] = "xterm"
    ours, theirs = pty.openpty()
    driver = lab.start("run", lab.suite({"A.quick": "pass", "A.slow": "sleep 600"}), "-j", 1, stdout=theirs)
    driver.wait(30)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "[1/2]" in shown
    assert "A.slow\r\033[K" in shown
    assert "A.quick" not in shown.rpartition("\033[K")[2]


@pytest.mark.parametrize("name", ["A.plain", "A.it's $(touch x) [*]", "A.line\nbreak\033[0m"])
def test_the_summary_s_command_reproduces_that_failure_alone(lab, name):
    out = lab.run(lab.suite({"A.other": "fail no", name: "fail no"}, "catch2", "my suite")).out
    command = [line for line in out.splitlines() if line.startswith("    reproduce: ")][-1].partition(": ")[2]
    lab.env["PATH"] = f"{BINARY.parent}:{lab.env['PATH']}"
    assert subprocess.run(["bash", "-c", command], env=lab.env, cwd=lab.folder, capture_output=True).returncode == 1
    assert (lab.report("show").statuses, lab.report("show").report["id"]) == (["failed"], 2)
    assert not (lab.folder / "x").exists()


def test_names_and_output_stay_text_everywhere(lab):
    hostile = b"\x1b]0;title\x07</testcase>\x00\xff\xc2\x9b\r"
    suite = lab.suite({"A.<b>'--": f"print {escape(hostile)};fail {escape(hostile.replace(bytes(1), b''))}"})
    run = lab.run("--junit", "junit.xml", suite)
    for text in (run.out, lab.call("show", "--filter", "*").out):
        assert "\\x1b]0;title\\x07</testcase>\\x00\\xff\\xc2\\x9b\\x0d" in text
        assert "\033" not in text
    (case,) = xml.parse(lab.folder / "junit.xml").iter("testcase")
    assert (case.get("name"), "</testcase>" in case.find("system-out").text) == ("A.<b>'--", True)


def test_junit_has_every_verdict_and_problem(lab):
    run = lab.call("run", "--junit", "-", lab.suite({**MIXED, "B.last": "pass", "@exit": "abort"}))
    root = xml.fromstring(run.out)
    assert {key: root.get(key) for key in ("tests", "failures", "errors", "skipped")} == {
        "tests": "6",
        "failures": "1",
        "errors": "2",
        "skipped": "1",
    }
    assert {case.get("name"): [child.get("type") for child in case][:1] for case in root.iter("testcase")} == {
        "A.pass": [],
        "A.skip": ["skipped"],
        "A.fail": ["failed"],
        "B.crash": ["crashed"],
        "B.last": [],
        "(teardown problem)": ["teardown"],
    }
    assert "Run 1 failed" in run.err


def test_json_on_stdout_is_all_that_is_there(lab):
    report = json.loads(lab.call("run", "--json", "-", lab.suite(MIXED)).out)
    assert (report["id"], report["status"], report["problems"], report["total"]) == (1, "failed", [], 4)
    required = {"suite", "name", "status", "duration_s", "message", "failures", "attempts", "measurements"}
    assert all(required <= case.keys() for case in report["cases"])


def test_list_runs_nothing(lab):
    suite = lab.suite({"A.a": "record pids", "A.b": "record pids", "B.a": "record pids"})
    assert lab.call("list", suite, "--filter", "A.*").out == "suite\tA.a\nsuite\tA.b\n"
    assert lab.report("list", suite).report["items"][2] == {"suite": "suite", "name": "B.a", "reason": ""}
    assert (lab.pids(), lab.store.exists()) == ([], False)


def test_filters_add_up_and_leave_other_cases_out(lab):
    suite = lab.suite({"a": "pass", "[b,c]": "pass", "cd": "pass", "e": "record pids"}, "catch2")
    assert list(lab.run("--filter", "a", "--filter", "[b,c]", "--filter", "c?", suite).verdicts) == ["a", "[b,c]", "cd"]
    assert lab.pids() == []


def test_shards_give_every_case_to_exactly_one(lab):
    names = [f"A.c{number}" for number in range(10)]
    suite = lab.suite(dict.fromkeys(names, "pass"))
    shards = [list(lab.run("--shard", f"{index}/3", suite).verdicts) for index in (1, 2, 3)]
    assert sorted(sum(shards, [])) == names
    assert sorted(map(len, shards)) == [3, 3, 4]
    assert [lab.run("--filter", "A.c0", "--shard", f"{index}/2", suite).code for index in (1, 2)] == [0, 0]


@pytest.mark.parametrize("kind", ["gtest", "catch2"])
def test_fail_fast_starts_nothing_after_the_first_failure(lab, kind):
    suite = lab.suite({"A.a": "pass", "A.b": "fail no", "A.c": "record pids"}, kind)
    run = lab.run("--fail-fast", suite, lab.suite({"B.a": "record pids"}, name="other"))
    assert (run.statuses, run.problems, run.code) == (["passed", "failed", "not_run", "not_run"], [], 1)
    assert lab.pids() == []


def test_fail_fast_goes_on_if_the_failure_was_not_the_case_s_own(lab):
    run = lab.run("--fail-fast", lab.discovered({"A.a": "set dirty", "A.b": "if dirty;fail no", "A.c": "pass"}))
    assert (run.statuses, run.code) == (["passed"] * 3, 0)


def test_repeat_gives_one_verdict_from_all_rounds(lab):
    run = lab.run("--repeat", 3, lab.suite({"A.sometimes": "once mark;fail no", "A.good": "pass", "A.bad": "fail no"}))
    assert run.verdicts == {"A.sometimes": "flaky", "A.good": "passed", "A.bad": "failed"}
    assert [status for _, status in run.attempts("A.sometimes")] == ["failed", "passed", "passed"]
    assert len(run.attempts("A.good")) == 3


def test_rerun_failed_takes_what_went_wrong_last_time(lab):
    suite = lab.suite(MIXED)
    assert lab.run("--rerun-failed").code == 2
    lab.run(suite)
    lab.suite({**MIXED, "A.fail": "pass"})
    assert lab.run("--rerun-failed").verdicts == {"A.fail": "passed", "B.crash": "crashed"}
    lab.suite(dict.fromkeys(MIXED, "pass"))
    assert lab.run("--rerun-failed", suite).verdicts == {"B.crash": "passed"}
    last = lab.run("--rerun-failed")
    assert (last.code, last.statuses) == (0, [])


def test_suites_with_one_file_name_are_told_apart(lab):
    one, other = lab.suite({"A.a": "pass"}, name="x/suite"), lab.suite({"A.a": "fail no"}, name="y/suite")
    cases = lab.run(one, other, "x/../x/suite").report["cases"]
    assert [(case["suite"], case["status"]) for case in cases] == [("x/suite", "passed"), ("y/suite", "failed")]


def test_show_and_runs_give_back_what_run_reported(lab):
    first = lab.run(lab.suite(MIXED))
    lab.run(lab.suite({"A.a": "pass"}))
    assert lab.report("show", 1).report == first.report
    assert [run["status"] for run in lab.report("runs").report["items"]] == ["passed", "failed"]
    _, row, more = lab.call("runs", "--limit", 1).out.splitlines()
    assert (row.split()[:2], more) == (["2", "passed"], "There are more: raise --limit.")
    assert "attempt (explanation, child" in lab.call("show", 1, "--filter", "A.fail").out


@pytest.mark.parametrize("command", ["run", "list", "runs", "show", "compare", "serve", "submit", "cancel"])
def test_every_command_has_help(lab, command):
    assert command in lab.call("--help").out
    shown = lab.call(command, "--help")
    assert shown.code == 0
    assert f"gpu-testd {command} [OPTIONS]" in shown.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name a command"),
        (["frobnicate"], "frobnicate"),
        (["run"], "no target"),
        (["run", "missing"], "cannot read missing: No such file"),
        (["run", "suite.script"], "suite.script is not executable"),
        (["run", "."], ". is a folder"),
        (["run", "suite", "--filter", "Z.*"], "nothing matched"),
        (["list", "suite", "--filter", "Z.*"], "nothing matched"),
        (["run", "suite", "--shard", "0/2"], "shard"),
        (["run", "suite", "--shard", "half"], "--shard takes I/N"),
        (["run", "suite", "-j", "0"], "-j takes"),
        (["run", "suite", "--timeout", "0"], "timeout"),
        (["run", "suite", "--timeout", "nan"], "timeout"),
        (["run", "suite", "--framework", "junit"], "junit"),
        (["run", "suite", "--json", "nowhere/report.json"], "cannot write nowhere/report.json"),
        (["run", "suite", "--json", "-", "--junit", "-"], "same file"),
        (["run", "suite", "--db", "same", "--json", "./same"], "it is the store"),
        (["run", "--json", "tool", "suite"], "it is a program"),
        (["show"], "no runs yet"),
        (["show", "7"], "no run 7"),
        (["runs", "--db", "missing.db"], "no store at missing.db"),
        (["serve", "--listen", "0.0.0.0:0"], "loopback"),
        (["submit", "--server", "https://localhost/x", "suite"], "http://HOST:PORT"),
    ],
)
def test_a_wrong_call_gets_one_message_and_status_2(lab, arguments, words):
    lab.suite({"A.a": "record pids"})
    lab.program("tool", "#!/bin/sh\n")
    result = lab.call(*arguments)
    assert (result.code, result.out, lab.pids()) == (2, "", [])
    assert words in result.err
    assert result.err.count("\n") == 1


@pytest.mark.parametrize("kind", ["gtest", "catch2", "plain"])
def test_a_missing_shared_library_is_named(lab, kind):
    broken = lab.folder / "broken"
    broken.write_bytes(fixture(f"scripted_{kind}").read_bytes().replace(b"libgcc_s.so.1\0", b"libgone_.so.1\0"))
    broken.chmod(0o755)
    result = lab.call("run", broken)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "cannot load broken" in result.err
    assert "libgone_.so.1" in result.err


@pytest.mark.parametrize("text", ["\x7fELF for another machine", "#!/missing/interpreter\n"])
def test_a_file_that_cannot_be_executed_is_no_failed_case(lab, text):
    result = lab.call("run", lab.program("odd", text))
    assert result.code == 2
    assert "cannot load odd: it could not be started" in result.err


def test_a_report_that_cannot_be_saved_is_status_3(lab):
    result = lab.call("run", "--json", "/dev/full", lab.suite({"A.a": "pass"}))
    assert (result.code, result.err) == (3, "gpu-testd: cannot write /dev/full: No space left on device\n")


def test_it_works_from_a_folder_whose_name_has_a_space(lab):
    home = lab.folder / "my tools: new"
    if BINARY.parent.name == "bin":
        shutil.copytree(BINARY.parents[1] / "lib", home / "lib")
    (home / "bin").mkdir(parents=True)
    for name in ("gpu-testd", "gpu-testd-keeper", "libgpu-testd-probe.so", "libgpu-testd-follower.so"):
        if (BINARY.parent / name).exists():
            shutil.copy(BINARY.parent / name, home / "bin")
    command = [home / "bin/gpu-testd", "run", "--json", "-", lab.suite({"A.a": "gpu late"})]
    report = json.loads(subprocess.run(command, env=lab.env, capture_output=True).stdout)
    assert report["cases"][0]["status"] == "faulted"
    many = lab.suite({f"A.c{number}": "pass" for number in range(300)}, name="many")
    few_descriptors = ["prlimit", "--nofile=280", home / "bin/gpu-testd", "run", "--isolate", "case", many]
    assert subprocess.run(few_descriptors, env=lab.env, capture_output=True).returncode == 0


@pytest.mark.parametrize("name", ["test_a.py", "gpu-testd.toml"])
def test_a_report_whose_file_was_left_out_destroys_no_test(lab, name):
    (lab.folder / name).write_text("precious")
    assert lab.call("run", "--junit", name, lab.suite({"A.a": "pass"})).code == 2
    assert (lab.folder / name).read_text() == "precious"


def test_output_that_is_lost_is_an_error(lab):
    lab.run(lab.suite({"A.a": "pass"}))
    with open("/dev/full", "w") as full:
        assert lab.start("runs", stdout=full).wait(30) == 3


def test_of_namesakes_the_log_of_the_failure_is_shown(lab):
    lab.run(lab.suite({"A.a": "print good"}, name="one"), lab.suite({"A.a": "stderr bad;abort"}, name="other"))
    assert lab.call("show", "--log", "A.a").out == "bad"
