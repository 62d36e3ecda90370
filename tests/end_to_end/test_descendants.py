"""Faults in the processes that a test starts."""

import pytest


@pytest.fixture
def late(lab, device):
    """A program whose kernel faults after `main` has returned."""
    return lab.suite({"main": "gpu late"}, "plain" + device, "solver")


def script(lab, text):
    return lab.program("test.sh", f"#!/bin/sh\n{text}\n")


@pytest.mark.parametrize("line", ["{}; true", "sh -c '{}; true' | cat", "{} & wait", "exec {}"])
def test_a_late_fault_anywhere_under_a_script_fails_it(lab, late, line):
    run = lab.run(script(lab, line.format(late)))
    assert (run.statuses, run["test.sh"]["fault"]["kind"]) == (["faulted"], "illegal address")
    assert line.startswith("exec") or run["test.sh"]["message"].startswith("solver on device 0: illegal address")


@pytest.mark.parametrize("actions", ["gpu-unchecked wild", "gpu-unchecked wild;abort"])
def test_a_script_answers_for_a_fault_that_it_ignores(lab, device, actions):
    program = lab.suite({"main": actions}, "plain" + device)
    assert lab.run(script(lab, f"{program}; true")).statuses == ["faulted"]


def test_a_script_can_declare_the_fault_of_its_program(lab, late):
    assert lab.run("--expect-fault", "*", script(lab, f"{late}; true")).statuses == ["passed"]


def test_a_healthy_script_passes_and_is_seen_to_use_the_card(lab, device):
    program = lab.suite({"main": "gpu use"}, "plain" + device)
    run = lab.run(script(lab, f"{program} && {program} && env"))
    assert (run.statuses, run["test.sh"]["attempts"][0]["device"]) == (["passed"], 0)
    assert "LD_PRELOAD" not in run.log("test.sh")


def test_a_case_answers_only_for_work_that_its_process_left_unfinished(lab, device, late):
    meant = lab.suite({"main": "gpu-unchecked wild"}, "plain" + device, "meant")
    run = lab.run(lab.suite({"A.meant": f"shell {meant}", "A.late": f"shell {late}", "A.next": "pass"}))
    assert (run.statuses, run.problems) == (["passed", "faulted", "passed"], [])


def test_the_death_tests_of_a_scripts_program_are_no_faults(lab, device):
    program = lab.suite({"A.a": "death gpu-unchecked wild%3bstderr as expected%3babort"}, "gtest" + device)
    for style in ("fast", "threadsafe"):
        assert lab.run(script(lab, f"{program} --gtest_death_test_style={style}")).statuses == ["passed"]


def test_a_kernel_that_never_ends_holds_up_no_script(lab, device):
    program = lab.suite({"main": "gpu spin"}, "plain" + device, "spinner")
    run = lab.run(script(lab, f"{program}; true"))
    assert run["test.sh"]["notes"] == ["the work of spinner on the device did not end, so it went unchecked"]


def test_a_script_that_cannot_be_followed_says_so(lab):
    lab.env["CUDA_INJECTION64_PATH"] = "/opt/profiler.so"
    run = lab.run(script(lab, "echo $CUDA_INJECTION64_PATH"))
    assert run.log("test.sh") == "/opt/profiler.so\n"
    assert run["test.sh"]["notes"] == ["CUDA_INJECTION64_PATH is taken, so the programs that it started went unchecked"]
