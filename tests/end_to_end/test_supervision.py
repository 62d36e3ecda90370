"""Children, their descendants, their lanes, and the signals that reach the driver."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest
from harness import BINARY, escape, is_alive, process_state, wait_until

MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def test_a_process_left_behind_is_killed_and_is_a_problem(lab):
    run = lab.run(lab.suite({"A.a": "escape pids", "A.b": "pass"}))
    assert (run.statuses, run.problems, run.code) == (["passed"] * 2, ["leftover"], 1)
    assert [is_alive(pid) for pid in lab.pids()] == [False]


def test_a_process_that_ends_within_the_grace_period_is_no_problem(lab):
    run = lab.run(lab.program("brief", "#!/bin/sh\nsleep 0.1 &\n"))
    assert (run.statuses, run.problems) == (["passed"], [])


def test_a_timeout_kills_every_descendant(lab):
    run = lab.run("--timeout", 0.5, lab.suite({"A.a": "escape pids;record pids;hang"}))
    assert (run.statuses, run.problems) == (["timed_out"], [])
    assert [is_alive(pid) for pid in lab.pids()] == [False, False]


def start_hanging(lab):
    cases = {"A.a": "pass", "A.b": "escape pids;ignore-term;record pids;hang", "A.c": "record never"}
    driver = lab.start("run", "-j", 1, lab.suite(cases))
    wait_until(lambda: len(lab.pids()) == 2)
    return driver


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_results_and_leaves_nothing(lab, number):
    driver = start_hanging(lab)
    driver.send_signal(number)
    assert driver.wait(30) == 128 + number
    assert not any(map(is_alive, lab.pids()))
    shown = lab.report("show")
    assert (shown.report["status"], shown.statuses) == ("interrupted", ["passed", "not_run", "not_run"])
    assert (shown.problems, lab.pids("never")) == ([], [])


def test_a_suite_whose_listing_was_interrupted_is_not_called_empty(lab):
    slow = lab.suite({"@start": "record pids;hang", "A.a": "pass"}, name="slow")
    driver = lab.start("run", "-j", 1, lab.suite({"B.a": "pass"}), slow)
    wait_until(lab.pids)
    driver.send_signal(signal.SIGINT)
    assert driver.wait(30) == 128 + signal.SIGINT
    shown = lab.report("show")
    assert (shown.statuses, shown.problems) == (["not_run"], [])


def test_a_driver_that_is_killed_outright_leaves_nothing_either(lab):
    driver = start_hanging(lab)
    wait_until(lambda: lab.report("show").statuses == ["passed"])
    assert lab.report("show").report["status"] == "running"
    driver.kill()
    driver.wait()
    wait_until(lambda: not any(map(is_alive, lab.pids())))
    shown = lab.report("show")
    assert (shown.report["status"], shown.statuses) == ("interrupted", ["passed", "not_run", "not_run"])


def test_a_keeper_that_is_killed_leaves_nothing(lab):
    driver = lab.start("run", lab.program("forks", "#!/bin/sh\nsleep 60 &\necho $! $PPID > pids\nwait\n"))
    descendant, keeper = wait_until(lab.pids)
    os.kill(keeper, signal.SIGKILL)
    assert driver.wait(30) == 1
    wait_until(lambda: not is_alive(descendant))


@pytest.mark.parametrize("is_whole", [False, True])
def test_a_reader_that_pauses_makes_no_case_time_out(lab, is_whole):
    suite = lab.suite({f"A.c{number}{'x' * 2000}": "flood 1" for number in range(100)})
    (lab.folder / "CTestTestfile.cmake").write_text(
        f"add_test(all {suite})\nset_tests_properties(all PROPERTIES TIMEOUT 3)\n"
    )
    driver = lab.start("run", *(["."] if is_whole else ["--timeout", 2, suite]))
    time.sleep(3.5)
    assert b"100 passed" in driver.communicate(timeout=30)[0]


def test_a_low_limit_on_open_files_is_named(lab):
    run = lab.call(
        "run", lab.suite({"A.a": "pass"}), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    )
    assert run.code == 3
    assert "raise `ulimit -n` to 256" in run.err


def test_a_store_whose_folder_cannot_be_made_names_the_cause(lab):
    (lab.folder / "file").touch()
    run = lab.call("run", "--db", "file/folder/store.db", lab.suite({"A.a": "pass"}))
    assert "cannot make the folder of the store" in run.err
    assert "Not a directory" in run.err


def test_ctrl_z_stops_the_children_and_the_clocks(lab):
    driver = lab.start("run", "--timeout", 2, lab.suite({"A.a": "record pids;sleep 1000"}))
    (child,) = wait_until(lab.pids)
    driver.send_signal(signal.SIGTSTP)
    wait_until(lambda: process_state(child) == "T" and process_state(driver.pid) == "T")
    time.sleep(2.2)
    driver.send_signal(signal.SIGCONT)
    assert driver.wait(30) == 0
    assert lab.report("show")["A.a"]["duration_s"] < 2


def test_a_child_has_no_input_no_blocked_signal_and_no_secret(lab):
    lab.env.update(GPU_TESTD_TOKEN="hunter2", OTHER="kept")
    script = "#!/bin/sh\ncat\nenv\nexec grep -E '^Sig(Blk|Ign)' /proc/self/status\n"
    log = lab.run(lab.program("look", script), input=b"typed").log("look")
    assert "OTHER=kept" in log
    assert "typed" not in log
    assert "hunter2" not in log
    assert [int(line.split()[1], 16) & 0x7FFFFFFF for line in log.splitlines()[-2:]] == [0, 0]


@pytest.mark.parametrize("kind", ["gtest", "catch2", "plain"])
def test_programs_that_a_suite_starts_do_not_get_the_probe(lab, kind):
    lab.env["LD_PRELOAD"] = "libm.so.6"
    log = lab.run(lab.suite({"A.a": "shell env"}, kind)).report["cases"][0]["attempts"][0]["log"]
    assert "LD_PRELOAD=libm.so.6\n" in log
    assert "GPU_TESTD_PROBE" not in log
    assert "GTEST_STREAM" not in log


def test_a_case_that_signals_its_whole_group_ends_only_itself(lab):
    run = lab.run(lab.suite({"A.a": "shell kill -TERM 0", "A.b": "pass"}))
    assert run.statuses == ["crashed", "passed"]


def test_logs_are_raw_bytes(lab):
    raw = bytes(range(256))
    lab.run(lab.suite({"A.a": f"print {escape(raw)}"}))
    assert lab.raw("show", "--log", "A.a").stdout == raw


def test_a_flood_keeps_its_head_and_tail_in_little_memory(lab):
    # A process's peak starts at the size of its parent, so the driver gets a small one.
    command = [sys.executable, "-c", MEASURE, BINARY, "run", lab.suite({"A.a": "print head;flood 300;print tail"})]
    status, peak_kib = map(int, subprocess.check_output(command, cwd=lab.folder, env=lab.env).split())
    log = lab.report("show").log("A.a")
    omitted = 300 * 2**20 + len("headtail") - 2 * 65536
    assert log == "head" + "x" * (65536 - 4) + f"\n[... {omitted} bytes omitted ...]\n" + "x" * (65536 - 4) + "tail"
    assert status == 0
    assert peak_kib < 150 * 1024


def test_a_case_that_prints_for_ever_still_times_out(lab):
    assert lab.run("--timeout", 0.5, lab.program("chatter", "#!/bin/sh\nexec yes\n")).statuses == ["timed_out"]


def test_a_closed_pipe_does_not_end_the_run(lab):
    suite = lab.suite({f"A.c{number}": "pass" for number in range(5000)})
    subprocess.run(f"{BINARY} run {suite} | true", shell=True, env=lab.env, check=True)
    assert lab.report("show").statuses == ["passed"] * 5000


@pytest.mark.parametrize("kind", ["gtest", "catch2"])
def test_slow_cases_spread_over_lanes_and_each_runs_once(lab, kind):
    suite = lab.suite({f"A.c{number}": f"record pids;print {number};sleep 200" for number in range(16)}, kind)
    for _has_history in (False, True):
        (lab.folder / "pids").unlink(missing_ok=True)
        run = lab.run("--split", suite, jobs=4)
        assert (run.statuses, run.problems, len(lab.pids())) == (["passed"] * 16, [], 16)
        assert [run.log(f"A.c{number}") for number in range(16)] == [str(number) for number in range(16)]
        spans = [(a["started_s"], a["started_s"] + a["duration_s"]) for c in run.report["cases"] for a in c["attempts"]]
        assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) == 4


def test_a_child_that_hands_cases_over_does_not_hide_its_teardown(lab):
    cases = {"A.a": "sleep 300", "A.@teardown": "fail no", **{f"B.c{number}": "sleep 300" for number in range(3)}}
    run = lab.run(lab.suite(cases), jobs=4)
    assert (run.statuses, run.problems) == (["passed"] * 4, ["teardown"])


def visible_devices(lab, jobs):
    suites = [lab.suite({f"A.c{n}": "getenv CUDA_VISIBLE_DEVICES;sleep 300"}, name=f"s{n}") for n in range(jobs)]
    run = lab.run(*suites, jobs=jobs)
    return run, sorted(run.log(f"A.c{n}").strip().partition("=")[2] for n in range(jobs))


def test_lanes_spread_over_every_gpu(lab):
    lab.fake_gpus(3)
    run, seen = visible_devices(lab, 3)
    assert [devices.split(",")[0] for devices in seen] == ["GPU-fake-0", "GPU-fake-1", "GPU-fake-2"]
    assert [len(devices.split(",")) for devices in seen] == [3, 3, 3]
    assert run.report["driver"] == "999.1"


@pytest.mark.parametrize(
    ("visible", "expected", "cards"),
    [
        ("1", ["1", "1"], ["Imitation 1"]),
        ("GPU-fake-2", ["GPU-fake-2"] * 2, ["Imitation 2"]),
        ("", ["", ""], []),
        ("3,1", ["1,3", "3,1"], ["Imitation 3", "Imitation 1"]),
        ("2,-1,0", ["2,-1,0"] * 2, ["Imitation 2"]),
    ],
)
def test_children_get_only_the_caller_s_devices(lab, visible, expected, cards):
    lab.fake_gpus(4)
    lab.env["CUDA_VISIBLE_DEVICES"] = visible
    run, seen = visible_devices(lab, 2)
    assert (seen, [gpu["name"] for gpu in run.report["gpus"]]) == (expected, cards)
