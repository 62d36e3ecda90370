"""A test cannot tell that gpu-testd is there."""

import pytest

frameworks = pytest.mark.parametrize("kind", ["gtest", "gtest_stripped", "catch2", "catch2_v2", "doctest"])


@pytest.mark.parametrize("action", ["setpgrp", "setsid"])
def test_a_case_may_lead_a_group_or_a_session_and_is_still_stopped(lab, action):
    run = lab.run("--timeout", 0.5, lab.suite({"A.a": action, "A.b": "hang", "A.c": "pass"}))
    assert (run.statuses, run.problems) == (["passed", "timed_out", "passed"], [])


@frameworks
def test_a_case_may_close_every_descriptor_and_use_the_numbers(lab, kind):
    cases = {"A.a": "print before;close-all;print after", "A.b": "print own;fail no", "A.c": "close-all;gpu late"}
    run = lab.run(lab.suite(cases, kind))
    assert (run.statuses, run.problems) == (["passed", "failed", "faulted"], [])
    assert (run.log("A.a"), run.log("A.b").startswith("own")) == ("beforeafter", True)
    assert (lab.folder / "own-file").read_bytes() == b""


@frameworks
def test_a_fork_may_exit(lab, kind):
    run = lab.run(lab.suite({"A.a": "cout text;fork-exit 3", "A.b": "pass"}, kind))
    assert (run.statuses, run.problems) == (["passed"] * 2, [])


def test_a_wrapper_may_set_asan_s_options(lab):
    suite = lab.suite({"A.a": "getenv ASAN_OPTIONS", "A.b": "gpu late"}, "gtest_asan")
    wrapper = lab.program("wrapper", f'#!/bin/sh\nASAN_OPTIONS=detect_leaks=0 exec {suite} "$@"\n')
    run = lab.run("--framework", "gtest", wrapper)
    assert (run.statuses, run.log("A.a")) == (["passed", "faulted"], "ASAN_OPTIONS=detect_leaks=0\n")


@pytest.mark.parametrize("name", ["LD_PRELOAD", "ASAN_OPTIONS", "GPU_TESTD_PROBE", "GTEST_DEATH_TEST_STYLE"])
def test_the_environment_is_the_caller_s(lab, name):
    lab.env.pop(name, None)
    assert lab.run(lab.suite({"A.a": f"getenv {name}"})).log("A.a") == f"{name}=(unset)\n"


def test_a_name_may_be_very_long(lab):
    assert lab.run(lab.suite({"A." + "x" * 100_000: "pass", "A.b": "pass"})).statuses == ["passed"] * 2
