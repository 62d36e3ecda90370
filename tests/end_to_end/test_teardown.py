"""What goes wrong after the last case is found, however the cases were arranged in processes."""

import pytest

SLOW = {f"A.c{number}": "sleep 100" for number in range(1, 9)}
endings = pytest.mark.parametrize(
    ("kind", "moment", "action"),
    [
        ("gtest", "@teardown", "fail left behind"),
        ("gtest", "A.@teardown", "fail left behind"),
        ("gtest_stripped", "@teardown", "fail left behind"),
        ("catch2", "@exit", "abort"),
        ("doctest", "@exit", "abort"),
    ],
)


@endings
def test_a_split_loses_no_check(lab, kind, moment, action):
    suite = lab.suite({"A.c0": "set dirty;sleep 100", **SLOW, moment: f"if dirty;{action}"}, kind)
    run = lab.run("--split", suite, jobs=3)
    assert (set(run.statuses), run.problems, run.code) == ({"passed"}, ["teardown"], 1)
    assert len(run.children) > 1


def test_a_child_that_is_cut_short_is_replayed(lab):
    # On a host with a card, a suite with no history starts in one child.
    lab.fake_gpus(1)
    cases = {"A.c0": "record pids;set dirty;sleep 100", **{f"A.c{number}": "sleep 100" for number in range(1, 24)}}
    run = lab.run("--split", lab.suite({**cases, "@teardown": "if dirty;fail left behind"}), jobs=4)
    assert (set(run.statuses), run.problems, len(lab.pids())) == ({"passed"}, ["teardown"], 2)


def test_each_child_of_a_split_runs_its_exit_handlers_and_each_case_runs_once(lab):
    cases = {name: f"record cases;{actions}" for name, actions in SLOW.items()}
    run = lab.run("--split", lab.suite({**cases, "@exit": "record exits"}, "catch2"), jobs=3)
    assert (run.code, len(run.children) > 1, len(lab.pids("cases"))) == (0, True, len(SLOW))
    assert set(lab.pids("cases")) <= set(lab.pids("exits"))


@endings
def test_a_merged_child_s_bad_end_is_traced_to_its_case(lab, kind, moment, action):
    cases = {f"A.c{number}": "set dirty" if number == 13 else "pass" for number in range(20)}
    run = lab.run(lab.discovered({**cases, moment: f"if dirty;{action}"}, kind))
    assert (set(run.statuses), run.problems) == ({"passed"}, ["teardown"])
    assert run.report["problems"][0]["message"].endswith("in a process that ran only A.c13")


def test_a_bad_end_that_only_merging_causes_does_not_count(lab):
    run = lab.run(lab.discovered({"A.a": "set one", "A.b": "if one;set both", "@teardown": "if both;fail no"}))
    assert (run.code, run.problems) == (0, [])
    assert "only when its cases are merged" in run.report["remarks"][0]


def test_a_bad_end_that_does_not_come_again_stands(lab):
    run = lab.run(lab.discovered({"A.a": "pass", "A.b": "pass", "@teardown": "once mark;fail no"}))
    assert (run.code, run.problems) == (1, ["teardown"])


@pytest.mark.parametrize("kind", ["gtest", "catch2"])
@pytest.mark.parametrize("action", ["fail no", "segv"])
def test_a_failure_that_is_excused_does_not_excuse_the_exit_code(lab, kind, action):
    run = lab.run(
        lab.discovered({"A.a": "set spoilt", "A.b": f"if spoilt;{action}", "@exit": "if spoilt;exit 1"}, kind)
    )
    assert (run.statuses, run.problems, run.code) == (["passed", "passed"], ["teardown"], 1)

    suite = lab.suite({"A.a": "set spoilt", "A.b": f"once mark;{action}", "@exit": "if spoilt;exit 1"}, kind)
    run = lab.run("--allow-flaky", suite)
    assert (run.statuses, run.problems, run.code) == (["passed", "flaky"], ["teardown"], 1)


def test_a_declared_fault_runs_apart_so_that_the_others_keep_one_process(lab):
    cases = {"A.a": "set dirty", "A.faults": "gpu-unchecked wild", "A.c": "if dirty;fail no"}
    run = lab.run("--expect-fault", "A.faults", lab.suite(cases))
    assert run.statuses == ["passed", "passed", "failed"]
