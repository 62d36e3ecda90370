"""What goes wrong after the last case is found, however the cases were spread over children."""

import pytest

SLOW = {f"A.c{number}": "sleep 100" for number in range(1, 9)}


@pytest.mark.parametrize(
    ("kind", "moment", "action"),
    [
        ("gtest", "@teardown", "fail left behind"),
        ("gtest", "A.@teardown", "fail left behind"),
        ("gtest_stripped", "@teardown", "fail left behind"),
        ("catch2", "@exit", "abort"),
        ("doctest", "@exit", "abort"),
    ],
)
def test_a_child_that_hands_cases_over_hides_nothing(lab, kind, moment, action):
    run = lab.run(lab.suite({"A.c0": "set dirty;sleep 100", **SLOW, moment: f"if dirty;{action}"}, kind), jobs=3)
    assert (set(run.statuses), run.problems, run.code) == ({"passed"}, ["teardown"], 1)
    assert len(run.children) > 1 or kind == "gtest_stripped"


def test_with_no_teardown_to_miss_each_case_runs_once_and_exit_handlers_run(lab):
    cases = {name: f"record cases;{actions}" for name, actions in SLOW.items()}
    run = lab.run(lab.suite({**cases, "@exit": "record exits"}, "catch2"), jobs=3)
    assert (run.code, len(run.children) > 1, len(lab.pids("cases"))) == (0, True, len(SLOW))
    assert set(lab.pids("cases")) <= set(lab.pids("exits"))


@pytest.mark.parametrize("kind", ["gtest", "catch2"])
def test_a_failure_that_is_overturned_does_not_excuse_the_exit_code(lab, kind):
    cases = {"A.a": "set spoilt", "A.b": "if spoilt;fail no", "@exit": "if spoilt;exit 1"}
    run = lab.run(lab.suite(cases, kind))
    assert (run.statuses, run.problems, run.code) == (["passed", "passed"], ["teardown"], 1)
