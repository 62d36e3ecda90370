"""Benchmark programs under gpu-testd, and gputest's own alone."""

import sqlite3
import subprocess
import sys
import time

import pytest
from harness import ROOT, built, fixture, wait_until

gpu = pytest.mark.gpu


def figures(case):
    return {each["name"]: each["value"] for each in case["measurements"]}


def alone(lab, *arguments):
    command = [built("tests/kernels/bench_states"), *arguments]
    return subprocess.run(command, env=lab.env, capture_output=True, text=True, errors="replace", timeout=60)


def test_each_state_of_a_gputest_benchmark_is_a_case(lab):
    run = lab.run("--filter", "on_host *", built("tests/kernels/bench_states"))
    assert run.problems == []
    assert [(case["name"].partition("=")[2], case["status"], case["message"]) for case in run.report["cases"]] == [
        ("first", "passed", ""),
        ("skip", "skipped", "not today"),
        ("throw", "failed", 'gave up: 100% "\ufffd"'),
        ("check", "failed", "GPUTEST_CHECK(mode.size() == 42) failed: 5 == 42"),
        ("nothing", "failed", "no measurement: exec was not called"),
        ("crash", "crashed", "the process was killed by SIGABRT (Aborted)"),
        ("last", "passed", ""),
        ("stop", "skipped", "no licence"),
        ("stopped", "skipped", "no licence"),
    ]
    assert [bool(case["measurements"]) for case in run.report["cases"]] == [s == "passed" for s in run.statuses]
    case = run["on_host Mode=last"]
    headline = case["measurements"][0]
    assert (headline["name"], headline["unit"], headline["headline"]) == ("time", "s", True)
    assert 0.001 <= headline["low"] <= headline["value"] <= headline["high"]
    assert len(headline["samples"]) == figures(case)["samples"] > 0
    assert figures(case)["elements_per_second"] == pytest.approx(1000 / headline["value"], rel=1e-5)
    assert "time = " in run.out
    with sqlite3.connect(lab.store) as store:
        stored = store.execute("SELECT sum(length(samples)) FROM measurements").fetchone()[0]
    assert stored == 4 * sum(len(each["samples"]) for case in run.report["cases"] for each in case["measurements"])


def test_axes_combine_and_the_command_line_overrides_them(lab):
    program = built("tests/kernels/bench_states")
    run = lab.run(program, "--", "--filter", "axes*", "--axis", "In=int", "--axis=Ratio=1e-9,2.5", "--axis", "Size=3")
    assert {case["name"]: case["message"] for case in run.report["cases"]} == {
        "axes In=int Out=double N=-1 Size=2^3 Ratio=1e-09": "4 8 -1 8 1e-09",
        "axes In=int Out=double N=-1 Size=2^3 Ratio=2.5": "4 8 -1 8 2.5",
    }
    assert len(alone(lab, "--list", "--filter", "axes*").stdout.splitlines()) == 4


def test_alone_it_prints_a_table(lab):
    result = alone(lab, "--filter", "on_host*", "--axis", "Mode=first,throw,skip")
    heading, *rows = [line for line in result.stdout.splitlines() if "note:" not in line]
    assert (result.returncode, heading.split()[:3]) == (1, ["state", "time", "+/-"])
    assert [row.split()[3 if "first" in row else 2] for row in rows] == ["ms", "FAILED:", "skipped:"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--axis", "Colour=red"], "Colour=red"),
        (["--axis", "N=many"], "'many' is no value for the axis N"),
        (["--axis", "Size=64"], "up to 62"),
        (["--axis", "In=float"], "not compiled for the type float"),
        (["--precision", "0"], "above 0"),
        (["--min-samples"], "needs a value"),
        (["--filter", "nothing"], "no state matches"),
        (["--fast"], "unknown option"),
    ],
)
def test_a_wrong_call_of_a_benchmark_program_says_why(lab, arguments, words):
    result = alone(lab, *arguments)
    assert (result.returncode, words in result.stderr) == (2, True), result.stderr


def test_the_harness_s_logic_on_the_host(lab):
    assert lab.run("--filter", "Host.*", built("tests/kernels/bench_cases")).statuses == ["passed"] * 4


@gpu
@pytest.mark.parametrize("timer", ["activity records", "events"])
def test_the_harness_on_the_device(lab, timer):
    if timer == "events":
        lab.env["GPUTEST_CUPTI"] = ""
    run = lab.run("--filter", "Device*", "--timeout", 20, built("tests/kernels/bench_cases"))
    assert (run.code, set(run.statuses)) == (0, {"passed"}), run.out


@gpu
def test_a_deadlock_an_empty_launcher_and_a_fault_each_cost_one_state(lab):
    run = lab.run("--filter", "on_device *", built("tests/kernels/bench_states"), built("kernels/examples/copy_bench"))
    assert (run.statuses, run.problems) == (["passed", "failed", "failed", "faulted", "passed"], []), run.out
    assert "gputest::synchronizes" in run["on_device Mode=deadlock"]["message"]
    assert run["on_device Mode=empty"]["message"].startswith("no measurement")
    last = figures(run["on_device Mode=last"])
    assert last["time"] == pytest.approx(20.8e-6, abs=0.8e-6)
    assert {"hot_time", "launch_time", "sm_clock", "memory_clock", "spread", "bandwidth_share"} <= last.keys()
    assert "foreign_processes" not in last


@gpu
def test_the_example_reaches_a_likely_share_of_peak_bandwidth(lab):
    run = lab.run(built("kernels/examples/copy_bench"))
    assert run.statuses == ["passed"] * 6
    assert 0.5 < figures(run["copy T=float4 Elements=2^24"])["bandwidth_share"] < 1.05


@pytest.mark.parametrize("repetitions", [1, 3])
def test_each_google_benchmark_is_a_case_whose_trouble_is_its_own(lab, repetitions):
    cases = {"a[1].*=2.5": "pass", "error=1": "fail bad input", "dies=1": "segv", "quits=1": "exit 0", "zero=0": "pass"}
    options = ["--", f"--benchmark_repetitions={repetitions}"] if repetitions > 1 else []
    run = lab.run(lab.suite({**cases, "late=1": "gpu late"}, "google_benchmarks"), *options)
    assert (run.statuses, run.problems) == (["passed", "failed", "crashed", "failed", "failed", "faulted"], [])
    good, error, _, quits, zero, _ = run.report["cases"]
    assert (good["name"], figures(good)["widgets"]) == ("a[1].*/iterations:1/manual_time", 7)
    assert (figures(good)["time"], len(good["measurements"][0]["samples"])) == (pytest.approx(2.5e-6), repetitions)
    assert error["message"] == "bad input"
    assert [case["message"][:14] for case in (quits, zero)] == ["no measurement"] * 2


def test_a_program_that_links_googletest_and_a_benchmark_library_is_what_it_has_cases_of(lab):
    benchmark = lab.suite({"a=1": "pass"}, "google_benchmarks_with_gtest", "benchmark")
    tests = lab.suite({"A.a": "pass"}, "gtest_with_google_benchmarks", "tests")
    assert lab.run(benchmark, tests).verdicts == {"a/iterations:1/manual_time": "passed", "A.a": "passed"}


def test_google_benchmarks_share_a_process_and_keep_their_own_times_and_logs(lab):
    cases = {f"state{number}={number + 1}": f"print from {number}." for number in range(600)}
    chatter = {"@start": "print starting%0a", "@exit": "print ending%0a"}
    run = lab.run(lab.suite({**chatter, **cases}, "google_benchmarks"))
    assert (run.statuses, run.problems, len(run.children)) == (["passed"] * 600, [], 1)
    assert [round(figures(case)["time"] * 1e6) for case in run.report["cases"]] == list(range(1, 601))
    assert run.log("state7/iterations:1/manual_time").startswith("from 7.")

    cases["state2=3"] = "hang"
    run = lab.run("--timeout", 1, lab.suite(cases, "google_benchmarks"))
    assert (run.statuses, run.problems) == (["passed"] * 2 + ["timed_out"] + ["passed"] * 597, [])
    assert [round(figures(case)["time"] * 1e6) for case in run.report["cases"][3:]] == list(range(4, 601))
    assert len(run.children) < 8


def test_a_google_benchmark_that_earlier_ones_spoil_fails(lab):
    cases = {"first=1": "set spoilt", **{f"state{number}=1": "pass" for number in range(400)}}
    run = lab.run(lab.suite({**cases, "victim=1": "if spoilt;fail no", "last=1": "pass"}, "google_benchmarks"))
    assert (run.statuses.count("passed"), run.problems) == (402, [])
    assert run.attempts("victim/iterations:1/manual_time") == [("first", "failed")]


def test_a_filter_that_google_benchmark_refuses_is_a_problem(lab):
    run = lab.run(lab.suite({"a=1": "pass"}, "google_benchmarks"), "--", "--benchmark_filter=(")
    assert (run.statuses, run.problems) == ([], ["listing"])


def nvbench(lab):
    return lab.program("nvbench", f'#!/bin/sh\nexec {sys.executable} {ROOT}/tests/fixtures/fake_nvbench.py "$@"\n')


def test_each_nvbench_state_is_a_case_whose_trouble_is_its_own(lab):
    run = lab.run("--framework", "nvbench", nvbench(lab))
    assert run.problems == []
    assert run.statuses[1::2] == ["passed", "skipped", "failed", "crashed", "failed"]
    # nvbench cannot be told to run "1,2" alone, so a death beside it is not known to be its own.
    assert run.statuses[::2] == ["passed", "skipped", "failed", "not_run", "failed"]
    assert figures(run["work Mode=ok Size=2^4 Shape=1,2"])["time"] == 1e-6
    assert figures(run["work Mode=ok Size=2^4 Shape=3"]) == {"time": 3e-6, "samples": 9}
    assert run["work Mode=throw Size=2^4 Shape=1,2"]["message"] == "Unexpected error: gave up"
    assert run["work Mode=silent Size=2^4 Shape=1,2"]["message"].startswith("no measurement")


@pytest.mark.parametrize(("option", "words"), [("--lgc", "the card's settings"), ("-b", "--filter")])
def test_some_options_never_reach_nvbench(lab, option, words):
    result = lab.call("run", "--framework", "nvbench", nvbench(lab), "--", option, "0")
    assert (result.code, words in result.err) == (2, True)


@pytest.mark.parametrize("kind", ["catch2", "catch2_v2"])
def test_catch2_s_benchmarks_are_measurements(lab, kind):
    quick = ["--benchmark-samples", 5, "--benchmark-resamples", 100, "--benchmark-warmup-time", 1]
    run = lab.run(fixture(f"{kind}_features"), "--", "[timing]", *quick)
    (each,) = run["timing"]["measurements"]
    assert (each["name"], each["unit"], each["headline"]) == ("a nap", "s", True)
    assert 0.001 <= each["low"] <= each["value"] <= each["high"]


def test_a_benchmark_has_no_company_in_its_run(lab):
    tests = lab.suite({"A.a": "sleep 100"}, name="tests")
    run = lab.run(lab.suite({"a=1": "sleep 100", "b=1": "sleep 100"}, "google_benchmarks"), tests, jobs=4)
    spans = sorted((a["started_s"], a["duration_s"]) for case in run.report["cases"] for a in case["attempts"])
    assert [start + took <= spans[n + 1][0] for n, (start, took) in enumerate(spans[:-1])] == [True, True]


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [
        ("google_benchmarks", "google_benchmarks", True),
        ("google_benchmarks", "plain", True),
        ("plain", "google_benchmarks", True),
        ("plain", "plain", False),
    ],
)
def test_a_benchmark_has_its_card_to_itself_against_other_processes(lab, first, second, waits):
    lab.fake_gpus(1)
    holder = lab.start("run", lab.suite({"a=1": "record pids;hang"}, first, "first"))
    wait_until(lab.pids)
    time.sleep(0.3)
    other = lab.start("run", lab.suite({"a=1": "record ran"}, second, "second"))
    if waits:
        time.sleep(0.5)
        assert lab.pids("ran") == []
        holder.kill()
    assert (other.wait(30), len(lab.pids("ran"))) == (0, 1)


def test_a_foreign_process_is_recorded_and_makes_a_comparison_inconclusive(lab):
    lab.fake_gpus(1)
    lab.run(lab.suite({"a=1": "gpu use"}, "google_benchmarks"))
    lab.env["FAKE_GPU_PROCESSES"] = "1"
    (case,) = lab.run(lab.suite({"a=9": "gpu use"}, "google_benchmarks")).report["cases"]
    assert (figures(case)["foreign_processes"], case["notes"]) == (1, ["another process was using the GPU"])
    compared = lab.report("compare", 1, 2)
    assert (compared.code, compared.report["comparisons"][0]["verdict"]) == (0, "inconclusive")


@gpu
def test_a_real_foreign_process_is_seen(lab):
    command = [lab.suite({"main": "gpu use;record pids;hang"}, "plain_gpu")]
    lab.started.append(subprocess.Popen(command, cwd=lab.folder))
    wait_until(lab.pids)
    run = lab.run("--filter", "on_device Mode=first", built("tests/kernels/bench_states"))
    assert figures(run["on_device Mode=first"])["foreign_processes"] == 1


@gpu
def test_real_benchmarks_form_trends(lab):
    programs = [built("tests/kernels/bench_states"), fixture("catch2_features")]
    for number in range(6):
        lab.run("--commit", f"c{number}", "--filter", "on_device Mode=last", programs[0])
        lab.run("--commit", f"c{number}", programs[1], "--", "[timing]")
    trends = {each["series"]["name"]: each for each in lab.report("trend", "*").report["items"]}
    assert trends.keys() == {"on_device Mode=last", "timing / a nap"}
    for trend in trends.values():
        assert [point["commit"] for point in trend["points"]] == [f"c{number}" for number in range(6)]
    kernel = trends["on_device Mode=last"]
    assert (kernel["series"]["gpu"].startswith("NVIDIA"), kernel["steps"]) == (True, [])
