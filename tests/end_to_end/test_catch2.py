"""What is particular to Catch2."""

import pytest
from harness import fixture

versions = pytest.mark.parametrize("kind", ["catch2", "catch2_v2"])


@versions
def test_every_kind_of_case_gets_its_verdict(lab, kind):
    run = lab.run(fixture(f"{kind}_features"))
    assert run.problems == []
    assert run.verdicts == {
        "sections": "failed",
        "one byte - char": "passed",
        "one byte - double": "failed",
        "generator": "failed",
        "throws": "failed",
        "twin": "passed",
        "may fail": "passed",
        "should fail, and does": "passed",
        "should fail, but passes": "failed",
    }
    (failure,) = run["sections"]["failures"]
    assert (failure["expression"], failure["values"]) == ("answer == 42", "41 == 42")
    assert failure["message"] == "CHECK(answer == 42) failed: 41 == 42\nwith a <hint>\nin section bad"
    assert failure["file"].endswith("catch2_features.cpp")
    assert failure["line"] > 0
    assert run["generator"]["failures"][0]["expression"] == "value != 29999"
    assert run["throws"]["message"] == "unexpected exception: no luck"


@versions
def test_the_user_s_specs_select_cases_and_survive_reruns(lab, kind):
    run = lab.run(fixture(f"{kind}_features"), "--", "-s", "[types],[secret]", "--rng-seed", "7")
    assert run.verdicts == {"one byte - char": "passed", "one byte - double": "failed", "hidden": "failed"}
    assert run.attempts("hidden") == [("first", "failed"), ("explanation", "failed")]


@versions
def test_a_hidden_twin_is_not_run(lab, kind):
    run = lab.run("--filter", "twin", fixture(f"{kind}_features"))
    assert (run.verdicts, run.problems) == ({"twin": "passed"}, [])


ODD_NAMES = [
    *["a, b", "open [ bracket", "[tag]", "back\\slash", "ends\\", "star*", "star*s", "*star", "a*b", "*", "~tilde"],
    *['say "hi"', '"quoted"', "#hash", "exclude:me", "-dash", "a > b & <c>", "é ü", "two\nlines", "tab\there"],
    *["Case", "case", " spaced", "spaced ", "C:\\x41", "x" * 300],
]


@versions
@pytest.mark.parametrize("failing", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("isolation", ["auto", "case"])
def test_every_name_gets_its_own_verdict(lab, kind, failing, isolation):
    cases = [(name, "fail no" if number % 2 in failing else "pass") for number, name in enumerate(ODD_NAMES)]
    run = lab.run("--isolate", isolation, lab.suite(cases, kind))
    assert run.problems == []
    assert [(case["name"], case["status"]) for case in run.report["cases"]] == [
        (name, "passed" if actions == "pass" else "failed") for name, actions in cases
    ]


@versions
def test_names_and_messages_need_not_be_text(lab, kind):
    cases = [("first", "pass"), (b"bell\x07 feed\x0c latin\xe9", "fail %01%0c%ff]]>"), ("last", "pass")]
    run = lab.run(lab.suite(cases, kind))
    assert (run.statuses, run.problems) == (["passed", "failed", "passed"], [])


def test_in_v2_a_case_behind_a_twin_that_crashes_is_not_run_and_says_why(lab):
    run = lab.run(lab.suite({"twin": "segv", "Twin": "pass"}, "catch2_v2"))
    assert (run.verdicts, run.problems) == ({"twin": "crashed", "Twin": "not_run"}, ["selection"])
    assert "cannot be selected apart from twin" in run["Twin"]["message"]


@pytest.mark.parametrize(("kind", "order"), [("catch2", 1), ("catch2", -1), ("catch2_v2", -1)])
def test_a_twin_s_crash_is_its_own(lab, kind, order):
    run = lab.run(lab.suite([("twin", "segv"), ("Twin", "pass")][::order], kind))
    assert (run.verdicts, run.problems) == ({"twin": "crashed", "Twin": "passed"}, [])


def test_the_command_that_reproduces_a_failure_pins_the_seed(lab):
    assert "--rng-seed" in lab.run(lab.suite({"a": "fail no"}, "catch2"))["a"]["reproduce"]


@versions
def test_cases_after_catch2_s_own_abort_still_run(lab, kind):
    run = lab.run(lab.suite({"a": "fail no", "b": "pass"}, kind), "--", "--abort")
    assert (run.statuses, run.problems) == (["failed", "passed"], [])


def test_a_large_suite_resumes_after_crashes_and_runs_each_case_once(lab):
    crashes = {701, 2222}
    cases = {f"case {number}": "segv" if number in crashes else "pass" for number in range(4000)}
    run = lab.run(lab.suite(cases, "catch2"), jobs=2)
    assert run.statuses == ["crashed" if number in crashes else "passed" for number in range(4000)]
    assert (run.problems, sum(len(case["attempts"]) for case in run.report["cases"])) == ([], 4001)


def test_a_case_is_not_taken_for_a_namesake_that_was_left_out(lab):
    run = lab.run("--filter", "namesake", fixture("catch2_features"), "--", "[device]~[slow]")
    assert (run.verdicts, run.problems) == ({"namesake": "failed"}, [])


def test_listed_namesakes_get_their_own_verdicts_beside_one_that_is_left_out(lab):
    run = lab.run(fixture("catch2_features"), "--", "namesake[device]")
    assert (run.statuses, run.problems) == (["passed", "failed"], [])


@versions
def test_an_exception_in_a_benchmark_fails_its_case_alone(lab, kind):
    run = lab.run(fixture(f"{kind}_features"), "--", "[broken],may fail", "--benchmark-no-analysis")
    assert (run.statuses, run.problems) == (["passed", "failed", "failed", "passed"], [])


@versions
@pytest.mark.parametrize(
    ("arguments", "verdicts"),
    [
        (["-si", "[secret],may fail"], {"hidden": "failed", "may fail": "passed"}),
        (["hidden,may fail", "--order", "rand", "--rng-seed", "time"], {"hidden": "failed", "may fail": "passed"}),
    ],
)
def test_the_user_s_options_hold_in_every_child(lab, kind, arguments, verdicts):
    run = lab.run("--isolate", "case", fixture(f"{kind}_features"), "--", *arguments)
    assert (run.verdicts, run.problems) == (verdicts, [])


@versions
def test_a_case_that_throws_is_left_out_with_nothrow(lab, kind):
    run = lab.run(fixture(f"{kind}_features"), "--", "--nothrow")
    assert ("throws" in run.verdicts, "not_run" in run.statuses, run.problems) == (False, False, [])


@pytest.mark.parametrize(
    "variables",
    [
        {"TESTBRIDGE_TEST_ONLY": "c,d"},
        {"TEST_TOTAL_SHARDS": "2", "TEST_SHARD_INDEX": "1", "TEST_SHARD_STATUS_FILE": "s"},
    ],
)
def test_bazel_s_variables_narrow_the_listing_and_not_the_reruns(lab, variables):
    lab.env.update(variables, BAZEL_TEST="1")
    run = lab.run(lab.suite({"a": "pass", "b": "pass", "c": "segv", "d": "pass"}, "catch2"))
    assert (run.verdicts, run.problems) == ({"c": "crashed", "d": "passed"}, [])


def test_a_locale_that_groups_digits_loses_no_case(lab):
    lab.env["FIXTURE_MAIN"] = "groups digits"
    run = lab.run("--filter", "sections", "--filter", "twin", fixture("catch2_features"))
    assert (run.verdicts, run.problems) == ({"sections": "failed", "twin": "passed"}, [])
    assert run["sections"]["failures"][0]["line"] > 9


def test_a_failure_in_a_second_session_is_not_lost(lab):
    lab.env["FIXTURE_MAIN"] = "runs twice"
    assert lab.run(lab.suite({"first": "pass"}, "catch2")).code == 0
    run = lab.run(lab.suite({"first": "fail no", "second": "if seen;fail again", "third": "set seen"}, "catch2"))
    assert any("second failed then" in problem["message"] for problem in run.report["problems"])


def test_what_a_v2_main_prints_is_no_part_of_a_name(lab):
    lab.env["FIXTURE_MAIN"] = "prints its seed"
    assert lab.run(lab.suite({"a": "pass", "b": "pass"}, "catch2_v2")).verdicts == {"a": "passed", "b": "passed"}
