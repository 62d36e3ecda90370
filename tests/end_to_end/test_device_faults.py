"""Faults on the device. Each test runs against the stand-in for CUDA, and on a real GPU where there is one."""

import pytest

frameworks = pytest.mark.parametrize("framework", ["gtest", "catch2"])


@frameworks
def test_a_wild_store_faults_only_its_own_case(lab, device, framework):
    run = lab.run(lab.suite({"A.a": "gpu use", "A.b": "gpu wild", "A.c": "gpu use"}, framework + device))
    assert run.statuses == ["passed", "faulted", "passed"]
    fault = run["A.b"]["fault"]
    assert (fault["code"], fault["error"], fault["kind"]) == (700, "cudaErrorIllegalAddress", "illegal address")
    assert run["A.b"]["message"].startswith("illegal address")
    assert "--expect-fault" in run["A.b"]["message"]
    assert run.attempts("A.b") == [("first", "faulted"), ("explanation", "faulted")]
    assert (run.code, run.problems) == (1, [])


@frameworks
def test_a_fault_after_a_case_returns_is_that_case_s(lab, device, framework):
    run = lab.run(lab.suite({"A.a": "gpu late", "A.b": "gpu use"}, framework + device))
    assert run.statuses == ["faulted", "passed"]


def test_no_pass_is_taken_from_a_light_context(lab):
    run = lab.run(
        lab.discovered({"A.a": "gpu use", "A.b": "getenv CUDA_DEVICE_MAX_CONNECTIONS;once mark;gpu-unchecked wild"})
    )
    assert [(a["purpose"], a["status"], a["log"].strip().partition("=")[2]) for a in run["A.b"]["attempts"]] == [
        ("first", "faulted", "(unset)"),
        ("quick", "passed", "1"),
        ("alone", "passed", "(unset)"),
        ("alone", "passed", "(unset)"),
        ("replay", "passed", "(unset)"),
    ]


def test_a_silent_trap_is_faulted_with_its_kind(lab, device):
    run = lab.run(lab.suite({"A.a": "gpu-unchecked trap"}, "gtest" + device))
    assert run.statuses == ["faulted"]
    assert "trap" in run["A.a"]["message"]


@pytest.mark.parametrize("ending", ["pass", "exit 0", "skip no reason"])
def test_a_plain_program_is_drained_however_it_ends(lab, device, ending):
    assert lab.run(lab.suite({"main": f"gpu late;{ending}"}, "plain" + device)).statuses == ["faulted"]


def test_a_script_is_followed_through_exec(lab, device):
    program = lab.suite({"main": "gpu late"}, "plain" + device)
    assert lab.run(lab.program("wrapper", f"#!/bin/sh\nexec {program}\n")).statuses == ["faulted"]


@frameworks
@pytest.mark.parametrize("ending", ["exit 1", "abort"])
def test_a_case_that_gives_up_after_a_fault_is_faulted(lab, device, framework, ending):
    run = lab.run(lab.suite({"A.a": f"gpu-unchecked wild;{ending}", "A.b": "pass"}, framework + device))
    assert (run.statuses, run.problems) == (["faulted", "passed"], [])


def test_a_context_that_the_case_made_itself_is_drained(lab, device):
    assert lab.run(lab.suite({"A.a": "gpu own-context-late"}, "gtest" + device)).statuses == ["faulted"]


def test_an_error_that_is_not_sticky_is_no_fault(lab, device):
    run = lab.run(lab.suite({"A.a": "gpu-unchecked bad-launch", "A.b": "gpu use"}, "gtest" + device))
    assert (run.statuses, len(run.children)) == (["passed", "passed"], 1)


def test_the_probe_neither_initialises_cuda_nor_disturbs_it(lab, device):
    cases = {"A.a": "gpu load", "A.b": "gpu expect-uninitialised", "A.c": "gpu use", "A.d": "gpu expect-untouched"}
    run = lab.run(lab.suite(cases, "gtest" + device))
    assert (run.statuses, len(run.children)) == (["passed"] * 4, 1)
    first_attempts = [case["attempts"][0] for case in run.report["cases"]]
    assert [attempt["started_cuda"] for attempt in first_attempts] == [False, False, True, False]


def test_a_device_assert_gives_its_place_block_and_thread(lab, device):
    case = lab.run(lab.suite({"A.a": "gpu assert"}, "gtest" + device))["A.a"]
    failure = case["failures"][0]
    assert (case["status"], case["fault"]["kind"]) == ("faulted", "device assert")
    assert (failure["expression"], failure["block"], failure["thread"]) == ("threadIdx.x != 5", [1, 0, 0], [5, 0, 0])
    assert failure["file"].endswith("device.cu")
    assert failure["line"] > 0


def test_a_failed_c2h_check_is_a_failure_with_that_assertion(lab, device):
    run = lab.run(lab.suite({"a": "gpu c2h", "b": "gpu use"}, "catch2" + device))
    assert run.statuses == ["failed", "passed"]
    assert run["a"]["failures"][0] == {
        "file": "device.cu",
        "line": 31,
        "ranks": [],
        "message": "REQUIRE(threadIdx.x != 5) failed",
        "expression": "threadIdx.x != 5",
        "values": "",
        "block": [1, 0, 0],
        "thread": [5, 0, 0],
    }


def test_a_declared_fault_passes_only_if_it_happens(lab, device):
    cases = {"E.has": "gpu-unchecked assert", "E.survives": "gpu use", "E.dies": "segv", "Other.a": "gpu use"}
    run = lab.run("--expect-fault", "E.*", lab.suite(cases, "gtest" + device))
    assert run.statuses == ["passed", "failed", "crashed", "passed"]


def test_a_death_test_can_use_cuda_after_its_parent_has(lab, device):
    suite = lab.suite(
        {"A.a": "gpu use;death gpu use%3bgpu-unchecked wild%3bstderr as expected%3babort"}, "gtest" + device
    )
    run = lab.run(suite)
    assert (run.statuses, run.problems) == (["passed"], [])


@pytest.mark.parametrize(("style", "starts"), [("", 3), ("fast", 2)])
def test_merged_death_tests_are_threadsafe_unless_the_user_chose(lab, style, starts):
    # Each process that starts the program records itself: the listing, the run, and a threadsafe death test's child.
    cases = {"@start": "record pids", "A.a": "pass", "A.b": "death stderr as expected%3babort"}
    lab.env.update({"GTEST_DEATH_TEST_STYLE": style} if style else {})
    assert (lab.run(lab.discovered(cases)).code, len(lab.pids())) == (0, starts)


@pytest.mark.parametrize("error", [810, 911])
def test_every_sticky_error_is_a_fault(lab, error):
    assert lab.run(lab.suite({"A.a": f"gpu-unchecked error {error}"}))["A.a"]["fault"]["code"] == error


def test_work_that_never_ends_gets_a_note_and_a_new_child(lab, device):
    run = lab.run("--timeout", 2, lab.suite({"A.a": "gpu spin", "A.b": "gpu use"}, "gtest" + device))
    assert (run.statuses, run.problems, len(run.children)) == (["passed", "passed"], [], 2)
    assert "did not end" in run["A.a"]["notes"][0]


def test_a_plain_program_with_endless_work_keeps_its_exit_code(lab):
    run = lab.run("--timeout", 2, lab.suite({"main": "gpu spin;skip no data"}, "plain"))
    assert (run["suite"]["status"], run["suite"]["message"]) == ("skipped", "no data")


def test_faults_in_set_up_and_teardown_blame_no_case(lab, device):
    cases = {"A.@setup": "gpu-unchecked wild", "A.a": "pass", "B.a": "gpu use", "@teardown": "gpu late"}
    run = lab.run(lab.suite(cases, "gtest" + device))
    assert run.statuses == ["not_run", "passed"]
    assert run.problems == ["setup", "teardown"]


def test_core_dump_variables_do_not_reach_children(lab, device):
    lab.env.update(CUDA_ENABLE_COREDUMP_ON_EXCEPTION="1", CUDA_COREDUMP_FILE="dump")
    run = lab.run(lab.suite({"A.a": "getenv CUDA_COREDUMP_FILE;gpu late"}, "gtest" + device))
    assert (run.statuses, run.log("A.a")) == (["faulted"], "CUDA_COREDUMP_FILE=(unset)\n")


def test_starting_cuda_is_not_mistaken_for_slow_cases(lab, device):
    cases = {"A.first": "gpu use;sleep 150", **{f"A.c{number}": "gpu use" for number in range(50)}}
    suite = lab.suite(cases, "gtest" + device)
    assert [len(lab.run(suite, jobs=8).children) for _ in ("no history", "history")] == [1, 1]


@pytest.mark.parametrize("busy", [True, False])
def test_slow_cases_share_a_card_only_if_they_leave_it_idle(lab, device, busy):
    if not device:
        lab.fake_gpus(1)
        lab.env.update({"FAKE_GPUS_BUSY": "1"} if busy else {})
    lab.env["CUDA_VISIBLE_DEVICES"] = "0"
    actions = "gpu chatter" if busy and device else "gpu use;sleep 100"
    run = lab.run(lab.discovered({f"A.c{number}": actions for number in range(60)}, "gtest" + device), jobs=4)
    assert (run.code, len(run.children) == 1) == (0, busy)


@pytest.mark.gpu
def test_the_card_and_its_driver_are_recorded(lab):
    report = lab.run(lab.suite({"A.a": "gpu use"}, "gtest_gpu")).report
    assert report["gpus"][0]["uuid"].startswith("GPU-")
    assert report["gpus"][0]["name"].startswith("NVIDIA")
    assert report["driver"]
    assert report["cases"][0]["attempts"][0]["device"] == 0


def test_a_program_is_followed_through_exec(lab, device):
    program = lab.suite({"main": "gpu late"}, "plain" + device)
    assert lab.run("/usr/bin/env", "--", program).statuses == ["faulted"]
