"""Settings that live in the repository: gpu-testd.toml's options and profiles, CMake's presets, and --build."""

import json
import shlex
import subprocess

import pytest
from served import Daemon

SUITE = '[[suite]]\npath = "build/suite"\nenv = { MODE = "declared" }\n'


def settle(lab, text, cases=None):
    lab.suite(cases or {"A.a": "getenv MODE", "A.once": "once tried;fail no"}, name="build/suite")
    (lab.folder / "gpu-testd.toml").write_text(text)


def test_flags_outrank_a_profile_which_outranks_the_run_table(lab):
    settle(
        lab,
        SUITE
        + '[run]\nretries = 1\nallow-flaky = true\ntag = ["a", "b"]\n'
        + "[profile.CI]\nAllow_Flaky = false\ntimeout = 2.5\n",
    )

    def request(*options):
        found = lab.report("run", *options).report["request"]
        return found["retries"], found["allow_flaky"], found["timeout_s"], found["tags"]

    assert request() == (1, True, None, ["a", "b"])
    assert request("--profile", "ci") == (1, False, 2.5, ["a", "b"])
    assert request("--profile", "ci", "--retries", 3, "--tag", "c", "--timeout", 9) == (3, False, 9, ["c"])


def test_the_nearest_file_serves_from_a_folder_below_and_for_a_named_target(lab):
    settle(lab, SUITE + '[run]\njunit = "out.xml"\nexclude = "*.once"\n')
    for target in ([], ["suite"]):
        run = lab.report("run", "--directory", "build", *target)
        assert (run.verdicts, run.log("A.a")) == ({"A.a": "passed"}, "MODE=declared\n")
        (lab.folder / "out.xml").unlink()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('server = "http://127.0.0.1:1"', "may not choose where a token is sent"),
        ('report-to = "http://127.0.0.1:1"', "may not choose where a token is sent"),
        ("retrys = 1", "there is no option --retrys"),
        ('split = "yes"', "split takes true or false"),
        ("retries = -1", "--retries takes a whole number"),
        ('isolate = "all"', "isolate takes one of auto, case"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_line(lab, line, complaint):
    settle(lab, f"[run]\n{line}\n{SUITE}")
    run = lab.call("run")
    assert (run.code, "gpu-testd.toml:2: " in run.err, complaint in run.err) == (2, True, True), run.err


@pytest.mark.parametrize(("line", "hint"), [("jobs = 0.5", ""), ('jobs = "2"', ", with no quotes")])
def test_a_count_must_be_a_whole_number(lab, line, hint):
    settle(lab, f"{SUITE}{line}")
    assert lab.call("run").err.endswith(f"gpu-testd.toml:4: expected a whole number from 1 to 1024{hint}\n")


def test_a_long_number_keeps_its_digits(lab):
    settle(lab, f"{SUITE}[run]\ntag = 20270108061500123")
    assert lab.run().report["tags"] == ["20270108061500123"]


@pytest.mark.parametrize(("key", "overlaps"), [("", True), ("jobs = 1", False)])
def test_a_suite_can_limit_its_children(lab, key, overlaps):
    settle(lab, f"{SUITE}split = true\n{key}\n", {"A.a": "sleep 200", "A.b": "sleep 200"})
    assert lab.run(jobs=2).overlap("A.a", "A.b") == overlaps


def test_suites_with_one_lock_take_turns(lab):
    lab.suite({"B.b": "sleep 200"}, name="other")
    settle(lab, f'{SUITE}locks = "port"\n[[suite]]\npath = "other"\nlocks = ["port"]\n', {"A.a": "sleep 200"})
    assert not lab.run(jobs=2).overlap("A.a", "B.b")


def test_the_file_travels_with_an_upload_and_the_command_that_reproduces_works_here(lab):
    quarantine = '[[quarantine]]\ncases = "A.bad"\nreason = "known"\n'
    settle(lab, SUITE + quarantine + '[run]\nupload = "build"\n', {"A.a": "getenv MODE", "A.bad": "fail no"})
    (lab.folder / "build/suite").unlink()
    subprocess.run(["cp", lab.suite({}, name="real").resolve(), lab.folder / "build/suite"], check=True)
    Daemon(lab)
    lab.env["DATA_KEY"] = "value"
    for target in ([], ["build/suite"]):
        run = lab.report("submit", "--env", "DATA_KEY", "--repeat", 2, *target)
        assert (run.code, run.log("A.a"), run["A.bad"]["quarantined"]) == (0, "MODE=declared\n", True), run.err
        words = shlex.split(run["A.bad"]["reproduce"])
        assert "--env DATA_KEY --repeat 2" in run["A.bad"]["reproduce"]
        assert lab.report(*words[1:]).verdicts == {"A.bad": "failed"}
    assert lab.report("submit", "--rerun-failed").verdicts == {"A.bad": "failed"}


PROJECT = """
cmake_minimum_required(VERSION 4.4)
project(sample NONE)
enable_testing()
add_custom_target(program ALL COMMAND cp ${CMAKE_SOURCE_DIR}/check.sh program)
add_test(NAME quick COMMAND sh program)
add_test(NAME slow COMMAND false)
"""


def test_a_build_also_comes_before_a_rerun_and_before_a_target_outside_the_build_folder(lab):
    (lab.folder / "CMakeLists.txt").write_text(PROJECT)
    subprocess.run(["cmake", "-B", "out"], cwd=lab.folder, env=lab.env, check=True, capture_output=True)
    (lab.folder / "gpu-testd.toml").write_text('[[suite]]\npath = "out"\n[run]\nbuild = true\n')
    (lab.folder / "check.sh").write_text("false\n")
    assert lab.run("-R", "quick").verdicts == {"quick": "failed"}
    (lab.folder / "check.sh").write_text("true\n")
    assert lab.run("--rerun-failed").verdicts == {"quick": "passed"}
    (lab.folder / "check.sh").write_text("false\n")
    assert lab.run(lab.program("outside", "#!/bin/sh\nsh out/program\n")).statuses == ["failed"]


def test_a_preset_chooses_as_it_does_for_ctest_and_a_build_comes_first(lab):
    (lab.folder / "CMakeLists.txt").write_text(PROJECT)
    (lab.folder / "check.sh").write_text('test "$MODE" = "out-ci"\n')
    base = {"name": "base", "hidden": True, "binaryDir": "${sourceDir}/out/${presetName}", "environment": {"A": "out"}}
    tests = [
        {"name": "common", "hidden": True, "configurePreset": "dev", "filter": {"exclude": {"name": "slow"}}},
        {"name": "ci", "inherits": "common", "environment": {"MODE": "$env{A}-${presetName}"}},
        {"name": "odd", "inherits": "common", "filter": {"include": {"index": {"start": 1}}}},
    ]
    presets = {"version": 6, "configurePresets": [base, {"name": "dev", "inherits": "base"}], "testPresets": tests}
    (lab.folder / "CMakePresets.json").write_text(json.dumps(presets))
    subprocess.run(["cmake", "--preset", "dev"], cwd=lab.folder, env=lab.env, check=True, capture_output=True)
    assert lab.run("--preset", "ci").verdicts == {"quick": "failed"}
    assert lab.run("--preset", "ci", "--build").verdicts == {"quick": "passed"}
    subprocess.run(["ctest", "--preset", "ci"], cwd=lab.folder, env=lab.env, check=True, capture_output=True)

    assert "filter/include/index, which gpu-testd cannot honour" in lab.run("--preset", "odd").err
    (lab.folder / "check.sh").unlink()
    broken = lab.run("--preset", "ci", "--build")
    assert (broken.code, broken.report, "cannot build" in broken.err) == (2, None, True)
