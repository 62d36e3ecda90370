"""The gputest library: the cases of tests/kernels, under gpu-testd and alone."""

import re
import subprocess

import pytest
from harness import PATIENCE, built

frameworks = pytest.mark.parametrize("framework", ["gtest", "catch2"])
gpu = pytest.mark.gpu

EVERY_TYPE = [
    ("value % 100 == answer", "41 == 42"),
    ("~0ULL - value < 7U", "18446744073709551574 < 7"),
    ("0.5F * value >= 100.25", "20.5 >= 100.25"),
    ("__half(1.5F) != __half(1.5F)", "1.5 != 1.5"),
    ("reinterpret_cast<int*>(0x10) == nullptr", "0x10 == 0x0"),
    ("colour::red == colour::green", "-1 == 2"),
    ("opaque{} == opaque{}", "? == ?"),
    ("__nv_bfloat16(2.0F), value, gputest::ulps(1)", "2 vs 41"),
]


def run_groups(lab, program, *groups):
    filters = [word for group in groups for start in ("", "Scenario: ") for word in ("--filter", f"{start}{group}.*")]
    run = lab.run(*filters, "--timeout", 30, built(f"tests/kernels/{program}"), jobs=4)
    assert run.problems == []
    assert run.verdicts
    return run


def alone(lab, program, *arguments):
    command = [built(f"tests/kernels/{program}"), *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": PATIENCE}
    return subprocess.run(command, env=lab.env, cwd=lab.folder, **options)


def select(framework, glob):
    return f"--gtest_filter={glob}" if framework == "gtest" else glob


def values(case):
    return [(failure["expression"], failure["values"]) for failure in case["failures"]]


def unexpected(run, status):
    return {case["name"]: case["message"] for case in run.report["cases"] if case["status"] != status}


@frameworks
def test_on_the_host_what_should_pass_does(lab, framework):
    run = run_groups(lab, f"{framework}_cases", "Host")
    assert unexpected(run, "passed") == {}
    assert alone(lab, f"{framework}_cases", select(framework, "*Host.*")).returncode == 0
    inner, outer = run["Host.RegionsAreMeasured"]["measurements"]
    assert (inner["name"], outer["name"], inner["unit"]) == ("inner", "outer part", "s")
    assert 0.005 <= inner["value"] <= outer["value"]


@frameworks
def test_on_the_host_failures_show_their_values_and_causes(lab, framework):
    run = run_groups(lab, f"{framework}_cases", "HostFails")
    assert unexpected(run, "failed") == {}
    assert values(run["HostFails.WithEveryType"]) == EVERY_TYPE
    assert values(run["HostFails.AndEndsAtARequire"]) == [("1 + 1 == 3", "2 == 3")]
    assert run["HostFails.AndEndsAtARequire"]["message"] == "GPUTEST_REQUIRE(1 + 1 == 3) failed: 2 == 3"
    for name, cause in {
        "DeathThatSurvives": "it survived$",
        "DeathThatThrows": "it survived, and threw an exception",
        "DeathThatExitsCleanly": "it died some other way: the child exited with code 0",
        "DeathWithABadPattern": "the pattern is no regular expression",
        "DeathWithOtherWords": "it died some other way: .*no output that matches wanted",
        "DeathThatIsNotReached": "the child never reached the statement",
    }.items():
        assert re.match(cause, run[f"HostFails.{name}"]["failures"][0]["values"])


def test_catch2_s_macros_are_its_own_on_the_host(lab):
    run = run_groups(lab, "catch2_cases", "HostFails")
    assert values(run["HostFails.Checks"]) == [("value == 42", "41 == 42"), ("!(value == 41)", "!(41 == 41)")]
    runtime, driver = run["HostFails.Results"]["failures"]
    assert (runtime["values"], driver["values"][-5:]) == ("cudaErrorInvalidValue", "(600)")


@frameworks
def test_without_a_gpu_cases_skip_and_expected_deaths_fail(lab, framework):
    lab.env["CUDA_VISIBLE_DEVICES"] = ""
    skipped = run_groups(lab, f"{framework}_cases", "Device")
    assert {(case["status"], case["message"][:6]) for case in skipped.report["cases"]} == {("skipped", "no GPU")}
    failed = run_groups(lab, f"{framework}_cases", "NoCuda")
    assert [case["failures"][0]["values"] for case in failed.report["cases"]] == ["CUDA failed to start"] * 2


@pytest.mark.parametrize(
    ("action", "status", "shown", "reaches_the_end"),
    [
        ("nothing", "passed", [], True),
        ("death", "passed", [], True),
        ("skip", "skipped", [], False),
        ("host-check", "failed", ["10 == 42"], True),
        ("host-require", "failed", ["12 == 42"], False),
        pytest.param("device-pass", "passed", [], True, marks=gpu),
        pytest.param("device-check", "failed", ["41 == 42"], True, marks=gpu),
        pytest.param("device-require", "failed", ["41 == 42"], True, marks=gpu),
    ],
)
def test_with_no_framework(lab, action, status, shown, reaches_the_end):
    case = lab.run(built("tests/kernels/no_framework"), "--", action)["no_framework"]
    assert (case["status"], [failure["values"] for failure in case["failures"]]) == (status, shown)
    bare = alone(lab, "no_framework", action)
    assert bare.returncode == {"passed": 0, "failed": 1, "skipped": 77}[status]
    assert all(f"values: {text}" in bare.stdout for text in shown)
    assert ("reached the end" in bare.stdout) == reaches_the_end


def test_a_region_alone_is_printed_and_is_an_nvtx_range(lab):
    lab.env["NVTX_INJECTION64_PATH"] = str(built("tests/kernels/libfake_profiler.so"))
    assert re.fullmatch(r"push whole\nwhole: \S+ s\npop\nreached the end\n", alone(lab, "no_framework").stdout)


@gpu
@frameworks
def test_on_the_device_what_should_pass_does(lab, framework):
    run = run_groups(lab, f"{framework}_cases", "Device", "Arrays")
    assert unexpected(run, "passed") == {}
    (kernel,) = run["Device.RegionsAreMeasured"]["measurements"]
    assert (kernel["name"], kernel["value"] >= 0.0049) == ("kernel", True)


@gpu
@frameworks
def test_a_case_that_does_not_use_cuda_creates_no_context(lab, framework):
    run = run_groups(lab, f"{framework}_cases", "Context")
    assert [(case["status"], case["attempts"][0]["device"]) for case in run.report["cases"]] == [("passed", None)] * 2


@gpu
@frameworks
def test_failed_checks_on_the_device_have_their_values_and_poison_nothing(lab, framework):
    run = run_groups(lab, f"{framework}_cases", "Fails")
    assert unexpected(run, "failed") == {}
    assert [case["name"] for case in run.report["cases"] if case["fault"]] == []

    typed = run["Fails.WithEveryTypeAndNeverWaits"]
    assert values(typed) == EVERY_TYPE
    assert {(str(f["block"]), str(f["thread"]), f["file"][-14:]) for f in typed["failures"]} == {
        ("[0, 1, 0]", "[5, 0, 0]", "check_cases.cu")
    }
    assert [failure["line"] - typed["failures"][0]["line"] for failure in typed["failures"]] == list(range(8))
    assert values(run["Fails.AndTheKernelGoesOn"]) == [("*target == answer", "0 == 42")]
    assert values(run["Fails.InAMillionThreads"]) == [("value == answer", "41 == 42")] * 8
    assert "and 999992 more" in run["Fails.InAMillionThreads"]["failures"][-1]["message"]
    assert sorted(values(run["Fails.InTwoUnitsAndOnTwoStreams"])) == [
        ("value == answer", "41 == 42"),
        ("value > 0", "-7 > 0"),
    ]
    assert len(run["Fails.OnEveryDevice"]["failures"]) == len(run.report["gpus"])
    assert values(run["Fails.ArraysThatDiffer"])[0][1] == "2 of 5 differ, by at most 27, first at 2 4"
    assert values(run["Fails.FaultThatSurvives"])[0][1] == "it survived"
    assert "it died some other way" in values(run["Fails.FaultThatSegfaults"])[0][1]
    assert "it faulted some other way: illegal address" in values(run["Fails.FaultOfAnotherKind"])[0][1]
    if framework == "catch2":
        assert values(run["Fails.Checks"]) == [("value == 42", "41 == 42"), ("value == 41", "41 == 41")]
        assert values(run["Fails.InASection"]) == [("threadIdx.x < 3", "3 < 3")]


@gpu
@frameworks
def test_a_failed_require_stops_the_kernel_and_its_record_survives(lab, framework):
    run = run_groups(lab, f"{framework}_cases", "Stops")
    assert unexpected(run, "failed") == {}
    case = run["Stops.AtARequire"]
    assert values(case) == [("value < 0", "41 < 0"), ("value == answer", "41 == 42")]
    assert case["failures"][1]["block"] == [1, 0, 0]
    assert "went on" not in run.log("Stops.AtARequire")
    if framework == "catch2":
        assert [run[f"Stops.{name}"]["message"] for name in ("Require", "RequireFalse", "Fail", "RequireDevice")] == [
            "REQUIRE(value % 2 == 0) failed: 1 == 0",
            "REQUIRE_FALSE(value > 0) failed: 41 > 0",
            'FAIL("100% wrong") failed',
            "REQUIRE_DEVICE(value == 0) failed: 41 == 0",
        ]


@gpu
@frameworks
@pytest.mark.parametrize("name", ["Fails.WithEveryTypeAndNeverWaits", "Stops.AtARequire"])
def test_alone_a_device_failure_fails_its_case_in_the_framework(lab, framework, name):
    report = (
        ["--gtest_output=xml:report.xml"] if framework == "gtest" else ["-r", "console", "-r", "junit::out=report.xml"]
    )
    bare = alone(lab, f"{framework}_cases", select(framework, name), *report)
    assert bare.returncode > 0
    assert "values: 41 == 42" in bare.stdout
    assert "<failure" in (lab.folder / "report.xml").read_text()


@gpu
@frameworks
def test_skips_say_what_is_lacking(lab, framework):
    run = run_groups(lab, f"{framework}_cases", "Skips")
    assert unexpected(run, "skipped") == {}
    assert re.fullmatch(r"needs 99 GPUs, and has \d+", run["Skips.ForDevices"]["message"])
    assert re.fullmatch(r"needs compute capability 99.5, and has \d+\.\d", run["Skips.ForComputeCapability"]["message"])
    assert re.fullmatch(r"needs 1073741824 MiB of GPU memory, and has \d+ MiB", run["Skips.ForMemory"]["message"])


@gpu
@frameworks
def test_each_launch_mode_is_a_case_that_passes(lab, framework):
    run = run_groups(lab, f"{framework}_launch_cases", "Launch")
    assert (unexpected(run, "passed"), len(run.verdicts)) == ({}, 12)


@gpu
def test_without_relocatable_code_the_device_mode_skips(lab):
    run = run_groups(lab, "gtest_launch_cases_without_rdc", "Launch")
    assert unexpected(run, "passed") == {
        name: "a launch from the device needs -rdc=true" for name in run.verdicts if name.endswith("_device")
    }


@pytest.mark.parametrize("has_gpu", [False, pytest.param(True, marks=gpu)])
def test_the_examples_pass(lab, has_gpu):
    if not has_gpu:
        lab.env["CUDA_VISIBLE_DEVICES"] = ""
    examples = [built(f"kernels/examples/{name}") for name in ("checks", "catch2_checks", "launch_modes")]
    run = lab.run(*examples, jobs=3)
    assert run.code == 0, run.out
    assert set(run.statuses) == ({"passed"} if has_gpu else {"passed", "skipped"})
