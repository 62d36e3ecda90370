"""The verdict rules, under every framework."""

import shutil

import pytest
from harness import escape, fixture

GTESTS = ["gtest", "gtest_stripped"]
every_framework = pytest.mark.parametrize("kind", [*GTESTS, "catch2", "catch2_v2"])
skipping_frameworks = pytest.mark.parametrize("kind", [*GTESTS, "catch2"])


@every_framework
def test_passing_cases_share_one_process(lab, kind):
    run = lab.run(lab.suite({f"A.c{number}": "record pids" for number in range(50)}, kind))
    assert (run.code, run.report["status"], run.statuses) == (0, "passed", ["passed"] * 50)
    assert (len(lab.pids()), len(set(lab.pids()))) == (50, 1)


@every_framework
@pytest.mark.parametrize(
    ("death", "detail"), [("segv", {"signal": 11}), ("abort", {"signal": 6}), ("exit 0", {"exit_code": 0})]
)
def test_a_case_that_ends_the_process_is_crashed(lab, kind, death, detail):
    run = lab.run(lab.suite({"A.a": "pass", "A.b": f"print last words%0a;{death}", "A.c": "pass"}, kind))
    assert (run.statuses, run.problems, run.code) == (["passed", "crashed", "passed"], [], 1)
    if (kind, death) != ("catch2_v2", "exit 0"):  # There, v2's own destructors crash.
        assert detail.items() <= run["A.b"]["attempts"][-1].items()
    assert run.log("A.b") == "last words\n"


@every_framework
def test_a_hang_that_ignores_sigterm_is_timed_out(lab, kind):
    run = lab.run("--timeout", 0.5, lab.suite({"A.a": "pass", "A.b": "print x;ignore-term;hang", "A.c": "pass"}, kind))
    assert (run.statuses, run.problems) == (["passed", "timed_out", "passed"], [])
    assert run["A.b"]["message"] == "timed out after 500 ms"


@every_framework
def test_the_timeout_is_for_each_case(lab, kind):
    run = lab.run("--timeout", 1.5, lab.suite({f"A.c{number}": "sleep 400" for number in range(5)}, kind))
    assert (run.statuses, len(run.children)) == (["passed"] * 5, 1)


@skipping_frameworks
def test_a_skip_keeps_its_reason_and_a_crash_outranks_a_printed_skip(lab, kind):
    cases = {"A.a": "skip Failed to find 2 GPUs", "A.b": "print [  SKIPPED ] A.b%0a;segv"}
    run = lab.run(lab.suite(cases, kind))
    assert (run.statuses, run.problems) == (["skipped", "crashed"], [])
    assert run["A.a"]["message"] == "Failed to find 2 GPUs"
    assert {status for _, status in run.attempts("A.a")} == {"skipped"}


@skipping_frameworks
def test_skips_and_failures_are_told_apart(lab, kind):
    cases = {"A.a": "skip later", "A.b": "fail Skipped", "A.c": "skip", "B.a": "skip never", "B.b": "pass"}
    run = lab.run(lab.suite(cases, kind))
    assert (run.statuses, run.problems) == (["skipped", "failed", "skipped", "skipped", "passed"], [])
    assert [len(case["attempts"]) for case in run.report["cases"]] == [1, 2, 1, 1, 1]


@skipping_frameworks
def test_a_run_in_which_every_case_skips_is_the_machine_s_fault(lab, kind):
    run = lab.run(lab.suite({"A.a": "skip no GPU", "A.b": "skip no GPU"}, kind))
    assert (run.code, run.statuses, run.problems) == (3, ["skipped"] * 2, [])
    assert run.err == "gpu-testd: nothing ran: every case skipped (no GPU)\n"


@every_framework
@pytest.mark.parametrize("ending", ["abort", "exit 3", "hang"])
def test_trouble_on_the_way_out_is_one_teardown_problem(lab, kind, ending):
    run = lab.run("--timeout", 1, lab.suite({"A.a": "pass", "A.b": "pass", "@exit": ending}, kind))
    assert (run.statuses, run.problems, run.code) == (["passed"] * 2, ["teardown"], 1)


@every_framework
def test_in_a_whole_binary_a_failure_stands_though_it_passes_in_its_own_process(lab, kind):
    suite = lab.suite({"A.spoils": "set dirty", "A.victim": "if dirty;fail dirty", "A.c": "pass"}, kind)
    for _ in range(2):
        run = lab.run(suite, jobs=2)
        assert (run.statuses, run.code) == (["passed", "failed", "passed"], 1)
        assert run.attempts("A.victim") == [("first", "failed"), ("explanation", "passed")]
        assert run["A.victim"]["notes"] == ["it passes in its own process, so look at the cases before it: A.spoils"]


@every_framework
def test_a_whole_binary_keeps_its_order_and_one_process_however_many_lanes_are_free(lab, kind):
    steps = {f"A.c{number}": f"record pids;sleep 30;needs {number};set {number + 1}" for number in range(8)}
    run = lab.run(lab.suite({"A.first": "set 0", **steps}, kind), jobs=4)
    assert (set(run.statuses), len(set(lab.pids()))) == ({"passed"}, 1)


def test_the_summary_says_when_a_split_would_have_saved_much(lab):
    suite = lab.suite({f"A.c{number}": "sleep 250" for number in range(8)})
    assert "note: suite ran one case at a time. If its cases are independent, --split" in lab.run(suite, jobs=8).out
    run = lab.run("--split", suite, jobs=8)
    assert (run.code, run.report["remarks"], run.overlap("A.c0", "A.c7")) == (0, [], True)


def test_reruns_go_by_cause_and_the_others_say_so(lab):
    cases = {"A.first": "pass", **{f"A.c{number}": "fail no" for number in range(30)}}
    for target, rerun in ((lab.suite(cases), "explanation"), (lab.discovered(cases), "alone")):
        run = lab.run(target)
        assert (run.statuses.count("failed"), len(run.children)) == (30, 2)
        assert run.attempts("A.c0") == [("first", "failed"), (rerun, "failed")]
        assert "not rerun" in run["A.c29"]["notes"][0]
        assert "A.c0" in run["A.c29"]["notes"][0]


@every_framework
def test_retries_save_a_case_wherever_it_stood(lab, kind):
    def twice(mark):
        return f"shell mkdir {mark}1 || mkdir {mark}2 || touch {mark}-over;lacks {mark}-over;fail bad luck"

    cases = {"A.a": twice("a"), "A.b": "pass", "A.c": twice("c"), "A.d": "fail always"}
    run = lab.run("--retries", 2, lab.suite(cases, kind))
    assert run.statuses == ["flaky", "passed", "flaky", "failed"]
    assert run.attempts("A.d") == [("first", "failed"), ("retry", "failed"), ("retry", "failed")]
    run = lab.run("--allow-flaky", lab.suite({"A.a": "once mark;segv", "A.b": "pass"}, kind))
    assert (run.statuses, run.code) == (["flaky", "passed"], 0)


@every_framework
def test_a_merged_failure_that_comes_again_in_its_own_process_stands(lab, kind):
    run = lab.run(lab.discovered({"A.a": "fail first", "A.b": "throw second"}, kind))
    assert run.attempts("A.a") == [("first", "failed")]
    assert run.attempts("A.b") == [("first", "failed"), ("alone", "failed")]
    assert "second" in run["A.b"]["message"]


@every_framework
def test_a_merged_failure_that_never_comes_again_is_flaky(lab, kind):
    run = lab.run(lab.discovered({"A.a": "pass", "A.b": "once mark;fail bad luck"}, kind))
    assert (run.statuses, run.code) == (["passed", "flaky"], 1)
    assert run.attempts("A.b") == [("first", "failed"), ("alone", "passed"), ("alone", "passed"), ("replay", "passed")]
    assert "bad luck" in run["A.b"]["message"]


@every_framework
@pytest.mark.parametrize(("action", "status"), [("fail dirty", "failed"), ("segv", "crashed")])
def test_a_case_that_only_merging_breaks_passes_and_is_not_merged_again(lab, kind, action, status):
    build = lab.discovered({"A.leaks": "set dirty", "A.victim": f"if dirty;{action}", "A.c": "pass"}, kind)
    run = lab.run(build)
    assert (run.statuses, run.problems, run.code) == (["passed"] * 3, [], 0)
    assert run.attempts("A.victim") == [("first", status), *[("alone", "passed")] * 2, *[("replay", status)] * 2]
    assert "A.leaks" in run["A.victim"]["notes"][0]
    assert lab.run(build).attempts("A.victim") == [("first", "passed")]


def test_a_merged_case_that_goes_wrong_another_way_in_the_replay_is_flaky(lab):
    cases = {"A.a": "set x", "A.once": "once mark;set y", "A.b": "if x;fail wrong value;if y;segv"}
    assert lab.run(lab.discovered(cases)).verdicts["A.b"] == "flaky"


def test_no_verdict_depends_on_the_place_that_a_stack_gives(lab):
    cases = {"A.a": "set x", "A.once": "once mark;set runtime", "A.b": "if x;set-once runtime;abort"}
    run = lab.run(lab.discovered(cases))
    assert (run.verdicts["A.b"], run.code) == ("passed", 0)
    assert [attempt["status"] for attempt in run["A.b"]["attempts"]].count("crashed") == 3


def test_what_was_learned_about_merging_does_not_hide_a_crash_in_the_whole_binary(lab):
    cases = {"A.a": "set x", "A.b": "if x;segv"}
    assert lab.run(lab.discovered(cases)).code == 0
    assert lab.run(lab.suite(cases)).statuses == ["passed", "crashed"]


def test_cases_that_each_start_a_runtime_that_starts_once_are_soon_merged_no_more(lab):
    run = lab.run(lab.discovered({f"A.c{number}": "set-once runtime" for number in range(20)}))
    assert (run.statuses, run.code) == (["passed"] * 20, 0)
    assert sum(len(case["attempts"]) > 1 for case in run.report["cases"]) == 2


def test_a_set_up_that_only_merging_breaks_is_no_problem(lab):
    cases = {"A.a": "set dirty", "B.@setup": "if dirty;fail no", "B.a": "pass", "B.b": "pass"}
    run = lab.run(lab.discovered(cases))
    assert (run.statuses, run.problems, run.code) == (["passed"] * 3, [], 0)


@every_framework
def test_isolating_cases_gives_each_its_own_process(lab, kind):
    run = lab.run("--isolate", "case", lab.suite({"A.a": "record pids", "A.b": "record pids"}, kind))
    assert (run.statuses, len(set(lab.pids()))) == (["passed"] * 2, 2)


@every_framework
def test_stray_output_adds_hides_and_passes_nothing(lab, kind):
    noise = escape(
        "Ghost.\n  Case\nghost\n[       OK ] A.b (0 ms)\n[  PASSED  ] 2 tests.\nevent=TestEnd&passed=1\n"
        '<TestCase name="ghost"><OverallResult success="true"/></TestCase>\nno line end'
    )
    cases = {
        "@start": f"print {noise}",
        "A.a": f"print {noise};stderr {noise};cout {noise};forge {noise}",
        "A.b": f"print {noise};cout {noise};fail {noise}",
        "@exit": f"print {noise}",
    }
    run = lab.run(lab.suite(cases, kind))
    assert (run.verdicts, run.problems) == ({"A.a": "passed", "A.b": "failed"}, [])


@every_framework
def test_each_case_gets_its_own_output_and_no_other(lab, kind):
    cases = {f"A.c{number}": f"print out {number};stderr err {number};cout cpp {number}" for number in range(300)}
    run = lab.run(lab.suite({"@start": "print before", **cases}, kind))
    for number in range(300):
        log = run.log(f"A.c{number}")
        for part in (f"out {number}", f"err {number}", f"cpp {number}"):
            assert part in log
            log = log.replace(part, "")
        assert log.strip() == ""


@pytest.mark.parametrize("kind", [*GTESTS, "catch2", "catch2_v2"])
@pytest.mark.parametrize("obstacle", ["set-gid", "wrapper"])
def test_without_the_probe_a_crash_is_traced_to_its_case(lab, kind, obstacle):
    cases = {"A.a": "record pids", "A.b": "record pids;fail no", "A.c": "record pids;segv", "A.d": "hang"}
    suite = lab.suite(cases, kind)
    options = []
    if obstacle == "set-gid":
        # The copy stays beside the original's libraries only by its absolute search path.
        suite.unlink()
        shutil.copy(fixture(f"scripted_{kind}"), suite)
        suite.chmod(0o2755)
    else:
        options = ["--framework", {"gtest_stripped": "gtest", "catch2_v2": "catch2-v2"}.get(kind, kind)]
        suite = lab.program("wrapper", f'#!/bin/sh\nunset LD_PRELOAD\nexec {suite} "$@"\n')
    run = lab.run("--timeout", 1, *options, suite)
    assert (run.statuses, run.problems) == (["passed", "failed", "crashed", "timed_out"], [])
    assert len(set(lab.pids())) == 1 + 3
    assert "late faults went unchecked" in run["A.a"]["notes"][0]
    assert run["A.b"]["failures"][0]["line"] > 0


@pytest.mark.parametrize(
    ("actions", "status", "message"),
    [
        ("pass", "passed", ""),
        ("print a%0a;skip needs two GPUs", "skipped", "needs two GPUs"),
        ("fail 41 is not 42", "failed", "exited with code 1: 41 is not 42"),
        ("segv", "crashed", "the process was killed by SIGSEGV (Segmentation fault)"),
        ("hang", "timed_out", "timed out after 1.00 s"),
    ],
)
def test_a_plain_program_is_one_case(lab, actions, status, message):
    run = lab.run("--timeout", 1, lab.suite({"main": actions}, "plain"))
    assert (run.verdicts, run["suite"]["message"], run.problems) == ({"suite": status}, message, [])


def test_an_unknown_program_is_run_once_with_no_guessed_flags(lab):
    run = lab.run(lab.program("tool", '#!/bin/sh\necho "$# $*" >> calls\n'), "--", "given", "two words")
    assert (run.statuses, (lab.folder / "calls").read_text()) == (["passed"], "2 given two words\n")


def test_the_framework_can_be_overridden(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "fail no"})
    assert lab.run("--framework", "plain", suite).verdicts == {"suite": "failed"}
    wrapper = lab.program("wrapper", f'#!/bin/sh\n{suite} "$@"\n')
    run = lab.run("--framework", "gtest", wrapper)
    assert (run.statuses, run["A.a"]["notes"]) == (["passed", "failed"], [])


def test_a_suite_built_with_asan_works_and_its_reports_count(lab):
    run = lab.run(lab.suite({"A.a": "pass", "A.b": "use-after-free", "A.c": "gpu late", "A.d": "pass"}, "gtest_asan"))
    assert (run.statuses, run.problems) == (["passed", "crashed", "faulted", "passed"], [])
    assert "AddressSanitizer: heap-use-after-free" in run["A.b"]["message"]


@every_framework
@pytest.mark.parametrize(("trouble", "words"), [("stderr no config;exit 1", "no config"), ("segv", "SIGSEGV")])
def test_a_listing_that_fails_is_a_problem_and_other_suites_run(lab, kind, trouble, words):
    run = lab.run(lab.suite({"@start": trouble, "A.a": "pass"}, kind), lab.suite({"B.a": "pass"}, name="other"))
    assert (run.verdicts, run.problems, run.code) == ({"B.a": "passed"}, ["listing"], 1)
    assert words in run.report["problems"][0]["message"]


def test_a_listing_that_hangs_is_a_problem(lab):
    run = lab.run("--timeout", 1, lab.suite({"@start": "hang"}))
    assert (run.problems, run.code) == (["listing"], 1)
    assert "timed out" in run.report["problems"][0]["message"]


@pytest.mark.parametrize("kind", ["gtest", "catch2"])
def test_a_merged_failure_gives_way_to_the_skip_that_the_case_has_in_its_own_process(lab, kind):
    run = lab.run(lab.discovered({"A.a": "set ready", "A.d": "needs ready;fail no"}, kind))
    assert (run.statuses, run["A.d"]["runs_alone"]) == (["passed", "skipped"], True)


@pytest.mark.parametrize("kind", ["gtest", "catch2", "catch2_v2", "doctest"])
def test_without_the_probe_a_whole_binary_still_has_one_process(lab, kind):
    suite = lab.suite({"A.a": "record pids;set dirty", "A.b": "pass", "A.c": "if dirty;fail no"}, kind)
    wrapper = lab.program("wrapper", f'#!/bin/sh\nunset LD_PRELOAD\nexec {suite} "$@"\n')
    run = lab.run("--framework", kind.replace("_", "-"), wrapper)
    assert (run.statuses, run.problems) == (["passed", "passed", "failed"], [])

    lab.suite({"A.a": "set dirty", "A.b": "if dirty;segv"}, kind)
    assert lab.run("--framework", kind.replace("_", "-"), wrapper).problems == ["between"]


@every_framework
def test_cases_that_a_filter_cannot_tell_apart_stay_in_their_unit(lab, kind):
    run = lab.run(lab.suite([("A.x-y", "set dirty"), ("A.x:y", "pass"), ("A.X-Y", "if dirty;fail no")], kind))
    assert run.statuses == ["passed", "passed", "failed"]
