"""What is particular to GoogleTest."""

import subprocess

import pytest
from harness import fixture

linkages = pytest.mark.parametrize("kind", ["gtest", "gtest_stripped"])


def need_skips_in_set_up(lab, moment):
    if subprocess.run([lab.suite({moment: "skip", "A.a": "fail"}, name="trial")], capture_output=True).returncode:
        pytest.skip("this GoogleTest runs cases though their set-up skipped")


def test_every_kind_of_case_gets_its_verdict(lab):
    run = lab.run(fixture("gtest_features"))
    assert run.problems == []
    assert run.verdicts == {
        "AbortDeathTest.Dies": "passed",
        "AbortDeathTest.Survives": "failed",
        "Fixture.Passes": "passed",
        "Fixture.FailsInFourWays": "failed",
        "Fixture.FailsThenSkips": "failed",
        "Fixture.DISABLED_Fails": "skipped",
        "Typed/0.IsOneByte": "passed",
        "Typed/1.IsOneByte": "failed",
        "Words/Parameterised.StartsWithA/0": "passed",
        "Words/Parameterised.StartsWithA/1": "failed",
    }
    assert run["Fixture.DISABLED_Fails"]["message"] == "disabled"


def test_failures_have_their_place_expression_and_values(lab):
    failures = lab.run("--filter", "*FourWays", fixture("gtest_features"))["Fixture.FailsInFourWays"]["failures"]
    assert [(failure["expression"], failure["values"]) for failure in failures] == [
        ("values[0] == 42", "41 == 42"),
        ("(values[0]) < (7)", "41 vs 7"),
        ("values.empty()", "false"),
        ("values[0]", "41 (of type int)"),
    ]
    assert failures[0]["file"].endswith("gtest_features.cpp")
    assert [failure["line"] - failures[0]["line"] for failure in failures] == [0, 1, 2, 3]
    assert failures[0]["message"].endswith("50% = a&b")


def test_disabled_cases_run_when_asked_for(lab):
    run = lab.run("--filter", "*DISABLED*", fixture("gtest_features"), "--", "--gtest_also_run_disabled_tests")
    assert run.statuses == ["failed"]


@pytest.mark.parametrize("how", ["variable", "flag"])
def test_a_case_that_the_user_s_filter_excludes_stays_excluded(lab, how):
    suite = lab.suite({"A.a": "segv", "A.excluded": "record pids", "A.c": "pass"})
    if how == "variable":
        lab.env["GTEST_FILTER"] = "-*.excluded"
    run = lab.run(suite, *(["--", "--gtest_filter=-*.excluded"] if how == "flag" else []))
    assert (run.verdicts, lab.pids()) == ({"A.a": "crashed", "A.c": "passed"}, [])


def test_googletest_s_own_shards_are_honoured(lab):
    lab.env.update(GTEST_TOTAL_SHARDS="2", GTEST_SHARD_INDEX="1")
    run = lab.run(lab.suite({f"A.c{number}": "segv" if number == 1 else "pass" for number in range(6)}))
    assert run.verdicts == {"A.c1": "crashed", "A.c3": "passed", "A.c5": "passed"}


def test_fail_fast_hides_no_case_and_every_repetition_runs(lab):
    lab.env["GTEST_FAIL_FAST"] = "1"
    run = lab.run(lab.suite({"A.a": "fail no", "A.b": "record pids"}), "--", "--gtest_repeat=3", "--gtest_brief=1")
    assert (run.statuses, len(lab.pids())) == (["failed", "passed"], 3)


def test_a_shuffled_suite_gets_the_same_verdicts(lab):
    cases = {f"A.c{number}": "segv" if number % 5 == 0 else "sleep 20" for number in range(20)}
    run = lab.run(lab.suite(cases), "--", "--gtest_shuffle", jobs=3)
    assert run.verdicts == {name: "crashed" if actions == "segv" else "passed" for name, actions in cases.items()}


@linkages
def test_names_that_a_filter_cannot_spell_get_their_own_verdicts(lab, kind):
    names = ["T<a::b>.x", "A.a-b", "A.a_b", "A.a*", "A.ab", "A.a?", "A.a&b=c", "A.a\nb", "A.é", "A.twin", "A.twin"]
    for failing in (0, 1):
        cases = [(name, "fail no" if number % 2 == failing else "pass") for number, name in enumerate(names)]
        run = lab.run(lab.suite(cases, kind))
        assert run.problems == []
        assert [(case["name"], case["status"]) for case in run.report["cases"]] == [
            (name, "passed" if actions == "pass" else "failed") for name, actions in cases
        ]


def test_a_selection_too_long_for_one_argument_works(lab):
    cases = {f"Long.{'n' * 100}{number}": "segv" if number == 0 else "pass" for number in range(2000)}
    assert lab.run(lab.suite(cases)).statuses == ["crashed"] + ["passed"] * 1999


@linkages
@pytest.mark.parametrize("trouble", ["fail no data", "throw no data", "segv", "hang"])
def test_cases_whose_set_up_went_wrong_are_not_run(lab, kind, trouble):
    cases = {"A.a": "pass", "B.@setup": trouble, "B.a": "pass", "B.b": "pass", "C.a": "pass"}
    run = lab.run("--timeout", 1, lab.suite(cases, kind))
    assert (run.statuses, run.code) == (["passed", "not_run", "not_run", "passed"], 1)
    assert run.problems == ["setup"]
    assert run["B.a"]["message"].startswith("its set-up failed: ")


@linkages
@pytest.mark.parametrize("trouble", ["fail no data", "exit 0"])
def test_no_case_runs_if_the_environment_went_wrong(lab, kind, trouble):
    run = lab.run(lab.suite({"@setup": trouble, "A.a": "pass", "B.a": "pass"}, kind))
    assert (run.statuses, run.problems, run.code) == (["not_run"] * 2, ["setup"], 1)


@linkages
@pytest.mark.parametrize("moment", ["@setup", "A.@setup"])
def test_a_skip_in_set_up_skips_its_cases_with_its_reason(lab, kind, moment):
    need_skips_in_set_up(lab, moment)
    run = lab.run(lab.suite({moment: "skip no GPU", "A.a": "fail no", "A.b": "fail no"}, kind))
    assert [(case["status"], case["message"]) for case in run.report["cases"]] == [("skipped", "no GPU")] * 2
    assert run.problems == []


@linkages
@pytest.mark.parametrize("moment", ["@teardown", "A.@teardown"])
@pytest.mark.parametrize("trouble", ["fail no", "abort"])
def test_trouble_in_teardown_blames_no_case(lab, kind, moment, trouble):
    run = lab.run(lab.suite({"A.a": "pass", moment: trouble, "B.a": "pass"}, kind))
    assert (run.statuses, len(run.problems), run.code) == (["passed"] * 2, 1, 1)
    assert run.problems[0] in ("teardown", "between")


@pytest.mark.parametrize(
    ("actions", "status", "problems"),
    [("fail no data", "not_run", ["setup"]), ("skip no GPU", "skipped", [])],
)
@pytest.mark.parametrize("moment", ["@setup", "A.@setup"])
def test_set_up_is_judged_without_the_probe_too(lab, moment, actions, status, problems):
    if status == "skipped":
        need_skips_in_set_up(lab, moment)
    suite = lab.suite({moment: actions, "A.a": "pass"})
    wrapper = lab.program("wrapper", f'#!/bin/sh\nunset LD_PRELOAD\nexec {suite} "$@"\n')
    run = lab.run("--framework", "gtest", wrapper)
    assert (run.statuses, run.problems) == ([status], problems)


def test_a_flag_file_counts_as_the_command_line_does(lab):
    (lab.folder / "flags").write_text("--gtest_fail_fast\n--gtest_repeat=3\n--gtest_also_run_disabled_tests\n")
    suite = lab.suite({"A.a": "fail no", "A.b": "record runs", "A.DISABLED_c": "fail no"})
    run = lab.run(suite, "--", "--gtest_flagfile=flags")
    assert (run.statuses, run.problems) == (["failed", "passed", "failed"], [])
    assert len((lab.folder / "runs").read_text().split()) == 3


def test_a_death_test_whose_name_no_filter_can_spell_passes(lab):
    dies = "death stderr as expected%3babort"
    run = lab.run(lab.suite({"DeathTest/std::string.dies": dies, "DeathTest/int.dies": dies}))
    assert (run.statuses, run.problems) == (["passed"] * 2, [])


@pytest.mark.parametrize("kind", ["gtest", "gtest_stripped"])
def test_a_case_that_fails_in_a_later_repetition_is_blamed(lab, kind):
    suite = lab.suite({"A.a": "if x;fail again", "A.skips": "skip later", "A.z": "set x"}, kind)
    run = lab.run(suite, "--", "--gtest_repeat=2")
    assert (run.statuses, run.problems) == (["failed", "skipped", "passed"], [])
    assert lab.call("run", suite, "--", "--gtest_repeat=-1").code == 2


def test_a_target_that_runs_nothing_is_not_green_beside_another(lab):
    suites = [lab.suite({"A.a": "pass"}), lab.suite({"B.a": "pass"}, name="other")]
    run = lab.run(*suites, "--", "--gtest_filter=A.*")
    assert (run.verdicts, run.problems, run.code) == ({"A.a": "passed"}, ["selection"], 1)
    assert lab.run("--filter", "A.*", *suites).code == 0
