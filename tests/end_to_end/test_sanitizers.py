"""Diagnosis and whole runs under compute-sanitizer, and suites that were built with the host's sanitizers."""

import subprocess

import pytest


@pytest.fixture
def kind(lab, device):
    lab.use_sanitizer(real=bool(device))
    return "gtest" + device


def test_a_fault_gains_its_place(lab, kind):
    run = lab.run(
        lab.suite({"A.a": "gpu use", "A.wild": "gpu wild", "A.trap": "gpu trap", "A.b": "gpu use"}, kind), jobs=2
    )
    assert (run.statuses, run.problems) == (["passed", "faulted", "faulted", "passed"], [])
    case = run["A.wild"]
    fault = case["fault"]
    assert (fault["kind"], fault["address"], len(fault["block"]), len(fault["thread"])) == (
        "illegal address",
        "0x10",
        3,
        3,
    )
    assert "store(int" in fault["kernel"]
    assert (fault["file"].endswith("real_device.cu"), fault["line"] > 0) == (True, True)
    assert (case["failures"][0]["file"], case["failures"][0]["line"]) == (fault["file"], fault["line"])
    assert f"real_device.cu:{fault['line']}" in case["message"]
    # The diagnosis serves as the confirmation.
    assert run.attempts("A.wild") == [("first", "faulted"), ("diagnosis", "faulted")]
    assert "trap" in run["A.trap"]["fault"]["kernel"]


def test_a_late_fault_of_a_plain_program_gains_its_place(lab, kind):
    (case,) = lab.run(lab.suite({"main": "gpu late"}, kind.replace("gtest", "plain"))).report["cases"]
    assert (case["status"], case["fault"]["address"]) == ("faulted", "0x10")


def test_a_device_assert_needs_no_diagnosis(lab):
    lab.use_sanitizer()
    run = lab.run(lab.suite({"A.a": "gpu assert"}))
    fault = run["A.a"]["fault"]
    assert (fault["kernel"], fault["line"], fault["block"]) == ("void check()", 19, [1, 0, 0])
    assert run.attempts("A.a") == [("first", "faulted")]


@pytest.mark.parametrize("mode", ["", "unsupported", "dies"])
def test_a_clean_diagnosis_confirms_nothing(lab, mode):
    lab.use_sanitizer()
    lab.env["FAKE_SANITIZER"] = mode
    run = lab.run(lab.discovered({"A.a": "set spoilt", "A.b": "if spoilt;gpu wild"}))
    purposes = ["first", "diagnosis", "quick", "alone", "alone", "replay", "replay"]
    assert [purpose for purpose, _ in run.attempts("A.b")] == purposes
    assert (run.statuses, run.problems) == (["passed", "passed"], [])


def test_diagnosis_can_be_turned_off(lab):
    lab.use_sanitizer()
    run = lab.run("--no-diagnose", lab.suite({"A.a": "gpu wild"}))
    assert (run.attempts("A.a"), run["A.a"]["fault"]["kernel"]) == ([("first", "faulted")], "")


def test_a_clean_suite_shares_one_sanitized_child(lab, kind):
    run = lab.run("--sanitize", "memcheck", lab.suite({f"A.c{number}": "gpu use" for number in range(20)}, kind))
    assert (run.statuses, run.problems, len(run.children)) == (["passed"] * 20, [], 1)


def test_a_leak_and_a_fault_are_tied_to_their_cases(lab, kind):
    run = lab.run(
        "--sanitize",
        "memcheck",
        lab.suite({"A.a": "gpu use", "A.leak": "gpu leak", "A.wild": "gpu wild"}, kind),
        jobs=3,
    )
    assert (run.statuses, run.problems) == (["passed", "failed", "faulted"], [])
    assert run["A.leak"]["message"].replace(",", "").startswith("Leaked 1024 bytes")
    assert (run["A.wild"]["fault"]["kind"], run["A.wild"]["fault"]["address"]) == ("illegal address", "0x10")


def test_a_race_fails_its_case_though_all_exit_with_0(lab, kind):
    run = lab.run("--sanitize", "racecheck", lab.suite({"A.a": "gpu use", "A.race": "gpu race"}, kind), jobs=2)
    assert (run.statuses, run.problems, run.code) == (["passed", "failed"], [], 1)
    assert run["A.race"]["failures"][0]["file"].endswith("real_device.cu")
    assert "--sanitize racecheck" in run["A.race"]["reproduce"]


@pytest.mark.parametrize("tool", ["initcheck", "synccheck"])
def test_the_other_tools_pass_a_clean_suite(lab, kind, tool):
    run = lab.run("--sanitize", tool, lab.suite({"A.a": "gpu use"}, kind))
    assert (run.statuses, run.problems) == (["passed"], [])


def test_one_finding_among_many_cases_costs_few_children(lab):
    lab.use_sanitizer()
    cases = {f"A.c{number}": "gpu leak" if number == 37 else "gpu use" for number in range(64)}
    run = lab.run("--sanitize", "memcheck", lab.suite({"@start": "record pids", **cases}))
    assert [name for name, status in run.verdicts.items() if status != "passed"] == ["A.c37"]
    assert len(lab.pids()) <= 14


def test_a_finding_that_no_case_shows_alone_is_a_problem(lab):
    lab.use_sanitizer()
    run = lab.run("--sanitize", "memcheck", lab.suite({"A.a": "set spoilt", "A.b": "if spoilt;gpu leak"}))
    assert (run.statuses, run.problems, run.code) == (["passed", "passed"], ["sanitizer"], 1)


def test_a_crash_does_not_hide_an_earlier_leak(lab):
    lab.use_sanitizer()
    run = lab.run(
        "--sanitize", "memcheck", "--timeout", 1, lab.suite({"A.a": "gpu leak", "A.b": "hang", "A.c": "segv"})
    )
    assert (run.statuses, run.problems) == (["failed", "timed_out", "crashed"], [])


@pytest.mark.parametrize("mode", ["dies", "unsupported"])
@pytest.mark.parametrize("suite_kind", ["gtest", "plain"])
def test_a_sanitizer_that_checked_nothing_is_a_problem(lab, mode, suite_kind):
    lab.use_sanitizer()
    lab.env["FAKE_SANITIZER"] = mode
    run = lab.run("--sanitize", "memcheck", lab.suite({"A.a": "gpu use", "A.b": "gpu use"}, suite_kind))
    assert (run.problems, run.code) == (["sanitizer"], 1)


def test_a_plain_program_keeps_its_end_under_the_sanitizer(lab):
    lab.use_sanitizer()
    programs = [
        lab.suite({"main": action}, "plain", name=action[:4]) for action in ("segv", "exit 3", "skip why", "pass")
    ]
    assert lab.run("--sanitize", "memcheck", *programs).statuses == ["crashed", "failed", "skipped", "passed"]


def test_suppressions_and_declared_faults(lab):
    lab.use_sanitizer()
    (lab.folder / "known.xml").write_text("leak")
    suite = lab.suite({"A.a": "gpu leak", "A.traps": "gpu-unchecked trap"})
    run = lab.run("--sanitize", "memcheck", "--suppressions", "known.xml", "--expect-fault", "*traps", suite)
    assert (run.statuses, run.code) == (["passed", "passed"], 0)
    assert lab.run("--sanitize", "memcheck", "--suppressions", "missing.xml", suite).code == 2


def test_sanitizing_needs_the_sanitizer(lab):
    run = lab.run("--sanitize", "memcheck", lab.suite({"A.a": "pass"}))
    assert (run.code, "compute-sanitizer" in run.err) == (3, True)


@pytest.mark.parametrize(
    ("build", "action", "words"), [("asan", "overflow 1", "overflow"), ("tsan", "data-race", "data race")]
)
def test_a_host_sanitizers_report_fails_its_case(lab, build, action, words):
    suite = lab.suite({"A.a": "pass", "A.b": action, "A.c": "gpu late", "A.d": "pass"}, "gtest_" + build)
    if subprocess.run([suite, "--gtest_list_tests"], capture_output=True).returncode != 0:
        pytest.skip("this kernel's address space does not suit that sanitizer")
    run = lab.run(suite)
    assert (run.statuses, run.problems) == (["passed", "failed", "faulted", "passed"], [])
    assert words in run["A.b"]["message"]
    crash = lab.run(lab.suite({"A.a": "abort"}, "gtest_" + build))["A.a"]
    assert not [failure for failure in crash["failures"] if "libsanitizer" in failure["file"]]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("sum.cu:7:12: runtime error: signed integer overflow", "failed"),
        pytest.param("." * 5000 + "sum.cu:7:12: runtime error: signed integer overflow", "failed", id="after dots"),
        ("SUMMARY: ThreadSanitizer: data race sum.cu:7 in sum", "failed"),
        ("sum.lua:7:12: runtime error: division by zero", "passed"),
        ("sum.lua:7:12: runtime error: division by zero\nsum.cu:7:12: runtime error: shift exponent 40", "failed"),
        ("SUMMARY: 12 passed\nSUMMARY: MySanitizer: fine\nSUMMARY: LeakSanitizer: 4 byte(s) leaked", "failed"),
    ],
)
def test_a_report_counts_in_the_middle_of_a_long_log_and_a_likeness_does_not(lab, line, status):
    run = lab.run(lab.program("noisy", f"#!/bin/sh\nseq 100000; echo '{line}'; seq 100000\n"))
    assert (run.statuses, len(run.log("noisy")) < 140_000) == ([status], True)
