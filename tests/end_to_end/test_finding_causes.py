"""What helps to find a cause: stacks, `debug`, live and shortened output, and running failures again."""

import re
import shlex
import subprocess

import pytest
from harness import BINARY, wait_until
from served import Daemon


@pytest.mark.parametrize("kind", ["gtest", "catch2", "doctest", "plain"])
@pytest.mark.parametrize(("action", "status"), [("segv", "crashed"), ("abort", "crashed"), ("hang", "timed_out")])
def test_a_crash_or_a_hang_has_a_stack_whose_first_own_frame_is_its_place(lab, kind, action, status):
    run = lab.run("--timeout", 0.5, lab.suite({"main" if kind == "plain" else "A.a": action}, kind))
    (case,) = run.report["cases"]
    place = case["failures"][0]
    assert (case["status"], place["file"].endswith("fixtures/script.cpp")) == (status, True), run.out
    assert f"script.cpp:{place['line']}" in case["attempts"][0]["stack"]
    assert "script::perform" in run.out


def test_a_stack_that_has_overflowed_is_read_too(lab):
    assert "recurse" in lab.run(lab.suite({"A.a": "recurse"}))["A.a"]["attempts"][0]["stack"]


@pytest.mark.parametrize("body", ["ctypes.string_at(0)", "time.sleep(60)"])
def test_python_has_its_frames_too_in_a_fork_as_well(lab, write, body):
    module = write(f"def helper(): {body}\ndef test_one(): helper()\ndef test_two(): helper()")
    for case in lab.run("--timeout", 1, module).report["cases"]:
        assert (case["failures"][0]["file"], case["failures"][0]["line"]) == (str(lab.folder / module), 7)
        assert "\ntest_" in case["attempts"][0]["stack"] and "_PyEval_" in case["attempts"][0]["stack"]


@pytest.mark.parametrize("kind", ["gtest", "catch2", "doctest"])
def test_debug_runs_one_case_in_its_folder_with_its_variables(lab, kind):
    cases = {"A.one": "getenv MODE;getenv LD_PRELOAD;record pids", "A.two": "record pids;segv"}
    folder = lab.discovered(cases, kind, properties="ENVIRONMENT MODE=own")
    direct = lab.call("debug", "--with", "none", "*one", folder)
    assert (direct.code, "MODE=own\nLD_PRELOAD=(unset)" in direct.out, len(lab.pids())) == (0, True, 1)
    line = lab.call("debug", "--print", "--with", "env -u OTHER", "A.two", folder).out
    assert subprocess.run(line, shell=True, cwd="/", env=lab.env, capture_output=True).returncode in (-11, 139)
    assert " gdb --args " in lab.call("debug", "--print", "A.two", folder).out
    refused = lab.call("debug", "--with", "gdb -ex 'run", "A.two", folder)
    assert (refused.code, "a ' is not closed" in refused.err) == (2, True)
    assert "2 cases fit A.*" in lab.call("debug", "A.*", folder).err


@pytest.mark.gpu
def test_cuda_gdb_stops_in_the_kernel_that_faults(lab):
    suite = lab.suite({"A.one": "gpu trap", "A.two": "gpu wild"}, "gtest_gpu")
    session = lab.call("debug", "--with", "cuda-gdb", "A.two", suite, input=b"run\nbacktrace\nkill\n")
    assert re.search(r"CUDA Exception: .*Illegal Address.*#0 .*<<<", session.out + session.err, re.DOTALL), session.out
    assert "A.one" not in session.out


def test_pdb_gets_the_terminal_under_debug_and_run_points_there(lab, write):
    module = write("@pytest.mark.parametrize('n', [41, 2])\ndef test_p(n): breakpoint()")
    run = lab.run(module)
    assert (run.statuses, "use gpu-testd debug CASE" in run.out) == (["failed"] * 2, True)
    assert "use gpu-testd debug CASE" in lab.run(module, "--", "--pdb").out
    lab.run("--filter", "*test_p[41]", module)
    session = lab.call("debug", "*test_p[41]", input=b"p n + 1\nc\n")
    assert (session.code, "(Pdb) 42" in session.out, "1 passed" in session.out) == (0, True, True)


def test_verbose_shows_output_while_its_case_runs_and_quiet_only_what_went_wrong(lab):
    driver = lab.start("run", "-v", lab.suite({"A.a": "print so far%0a;hang"}))
    wait_until(lambda: driver.stdout.readline() == b"    | so far\n")
    run = lab.run("-q", lab.suite({"A.a": "pass", "A.b": "fail no", "A.c": "skip later"}))
    assert ["A.a" in run.out.split("note:")[0], "A.b" in run.out, "A.c" in run.out] == [False, True, False]


def test_a_shortened_log_keeps_the_assertion_and_the_tests_own_frame(lab, write):
    calls = "".join(f"def f{n}():\n    f{n + 1}()\n" for n in range(30))
    run = lab.run(write(f"{calls}def f30(): assert 1 == 2\ndef test_deep():\n    f0()  # here"))
    assert ">       f0()  # here" in run.out and "assert 1 == 2" in run.out
    assert "for all of the log: gpu-testd show --log test_a.py::test_deep" in run.out


def test_the_command_that_reproduces_works_from_any_folder_with_the_same_seed(lab):
    (lab.folder / "data").touch()
    run = lab.run(lab.suite({"A.a": "lacks data;return", "A.b": "fail no"}), "--", "--gtest_shuffle")
    words = shlex.split(run["A.b"]["reproduce"])
    assert words[-1].startswith("--gtest_random_seed=") and words[words.index("--directory") + 1] == str(lab.folder)
    assert subprocess.run([BINARY, *words[1:]], cwd="/", env=lab.env, capture_output=True).returncode == 1


def test_failures_of_a_daemons_run_are_run_here_and_nothing_to_rerun_passes(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "once tried;fail no"})
    daemon = Daemon(lab, "--db", lab.folder / "daemon.db")
    assert daemon.end(daemon.post_run(suite))["status"] == "failed"
    assert lab.run("--rerun-failed", "--from-run", 1, suite).verdicts == {"A.b": "passed"}
    daemon.end(daemon.post_run(suite))
    for options in (["--from-run", 2], ["--rerun-failed"]):
        run = lab.call("run", *options, suite)
        assert (run.code, "nothing to rerun" in run.err) == (0, True)
