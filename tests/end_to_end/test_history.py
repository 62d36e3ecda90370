"""What runs say together: marks on failures, a case's record, a project's health, changes, and trends."""

import json
import subprocess

import pytest
from harness import BINARY, PATIENCE


def record(lab, cases, *options, commit="", branch="main", suite="suite"):
    """Stores a run quickly. Each case is a status, or a status and its seconds."""
    body = ""
    for name, outcome in cases.items():
        status, seconds = outcome if isinstance(outcome, tuple) else (outcome, 0.001)
        word, _, message = status.partition(" ")
        inner = {"passed": "", "skipped": f'<skipped message="{message}"/>'}.get(word, f'<failure type="{word}"/>')
        body += f'<testcase name="{name}" time="{seconds}">{inner}</testcase>'
    document = f'<testsuite name="{suite}">{body}</testsuite>'.encode()
    assert lab.call("import", "--commit", commit, "--branch", branch, *options, "-", input=document).code == 0


def marks(report):
    return {
        each["name"]: (each["standing"], each["first_bad"]["commit"], each["last_good"] and each["last_good"]["commit"])
        for each in report["marked_failures"]
    }


def latest_marks(lab):
    return marks(lab.report("show").report)


def test_a_failure_is_new_and_then_recurs_with_its_first_bad_and_last_good_commit(lab):
    outcomes = ["pass", "pass", "fail no", "skip later", "segv"]
    runs = [lab.run("--commit", f"c{n}", lab.suite({"A.a": each, "A.b": "pass"})) for n, each in enumerate(outcomes)]
    assert [marks(run.report) for run in runs] == [
        {},
        {},
        {"A.a": ("new", "c2", "c1")},
        {},
        {"A.a": ("recurring", "c2", "c1")},
    ]
    assert [run["new_failures"] for run in lab.report("runs").report["items"]] == [0, 0, 1, 0, 0]
    assert lab.call("show").out.splitlines()[-1] == "recurring  c2 (run 3)  c1 (run 2)  suite  A.a"


def test_a_case_is_known_by_project_suite_and_name_and_not_by_path(lab):
    lab.run("--commit", "good", lab.suite({"A.a": "pass"}, name="one/suite"))
    moved = lab.suite({"A.a": "fail no"}, name="two/suite")
    assert marks(lab.run("--commit", "bad", moved).report) == {"A.a": ("new", "bad", "good")}
    assert marks(lab.run("--commit", "bad", "--project", "other", moved).report) == {"A.a": ("new", "bad", None)}
    assert marks(lab.run("--commit", "bad", lab.suite({"A.a": "fail no"}, name="else")).report) == {
        "A.a": ("new", "bad", None)
    }
    found = lab.report("history", "A.a", "--suite", "suite").report
    assert (found["project"], [each["status"] for each in found["items"]]) == (lab.folder.name, ["failed", "passed"])
    assert [other["suite"] for other in lab.report("history", "A.*").report["others"]] == ["suite"]


def test_the_project_is_the_checkout_even_from_a_folder_within_it(lab):
    subprocess.run(["git", "init", "-q", lab.folder / "sorting"], check=True)
    suite = lab.suite({"A.a": "pass"}, name="sorting/build/suite")
    assert lab.run(suite).report["project"] == "sorting"
    lab.folder = suite.parent
    assert lab.run(suite).report["project"] == "sorting"


def test_a_branch_is_measured_against_main_and_never_against_another_topic(lab):
    record(lab, {"a": "passed", "b": "passed"}, commit="m1")
    record(lab, {"a": "passed", "b": "failed"}, commit="m2")
    record(lab, {"a": "failed", "b": "passed"}, commit="x1", branch="x")
    record(lab, {"a": "failed", "b": "failed"}, commit="y1", branch="y")
    assert latest_marks(lab) == {"a": ("new", "y1", "m2"), "b": ("recurring", "m2", "m1")}
    record(lab, {"a": "failed", "b": "failed"}, commit="m3")
    assert latest_marks(lab) == {"a": ("new", "m3", "m2"), "b": ("recurring", "m2", "m1")}


def test_each_model_of_gpu_has_its_own_history(lab):
    lab.fake_gpus(1)
    for commit, gpus, action in [("c1", 1, "pass"), ("c2", 1, "fail no"), ("c2", 0, "pass"), ("c3", 1, "fail no")]:
        lab.env["FAKE_GPUS"] = str(gpus)
        run = lab.run("--commit", commit, lab.suite({"A.a": action}))
    assert marks(run.report) == {"A.a": ("recurring", "c2", "c1")}
    found = lab.report("history", "A.a", "--gpu", run.report["gpus"][0]["name"]).report
    assert ([each["run"] for each in found["items"]], found["flakes"]) == ([4, 2, 1], 0)


def test_flakiness_is_told_from_breakage(lab):
    rows = {"steady": "......", "mended": ".F....", "broken": "...FFF", "wavers": ".F.F.F", "retried": "..~..."}
    for number in range(6):
        cases = {name: {".": "passed", "F": "failed", "~": "flaky"}[row[number]] for name, row in rows.items()}
        record(lab, cases, commit=f"c{number}")
    assert latest_marks(lab) == {"broken": ("recurring", "c3", "c2"), "wavers": ("flaky", "c5", "c4")}
    health = lab.report("health")
    assert [(each["name"], each["flakes"], each["runs"]) for each in health.report["flakiest"]] == [
        ("wavers", 2, 6),
        ("retried", 1, 6),
    ]
    assert ["33%", "2", "6", ".F.F.F", "suite", "wavers"] in map(str.split, health.out.splitlines())
    assert lab.report("history", "wavers").report["flake_rate"] == pytest.approx(1 / 3)
    assert lab.report("health", "--runs", 2).report["flakiest"] == []


def test_a_case_is_not_slow_for_starting_cuda(lab, card, device):
    cases = {"A.first": "gpu use" + ("" if device else ";sleep 250"), "A.second": "gpu use;sleep 200"}
    lab.run(lab.suite(cases, card))
    assert [each["name"] for each in lab.report("health").report["slowest"]] == ["A.second", "A.first"]


@pytest.mark.parametrize("isolation", ["auto", "case"])
def test_a_slow_case_leads_though_it_started_cuda(lab, card, isolation):
    lab.run("--isolate", isolation, lab.suite({"A.slow": "gpu use;sleep 800", "A.quick": "gpu use;sleep 50"}, card))
    assert [each["name"] for each in lab.report("health").report["slowest"]] == ["A.slow", "A.quick"]


def test_the_slowest_go_by_their_median_and_skips_by_their_reason(lab):
    skips = {"x": "skipped two cards", "y": "skipped no driver", "z": "skipped two cards"}
    for spike in (0.1, 90, 0.1):
        record(lab, {"spiky": ("passed", spike), "slow": ("passed", 2), "quick": "passed", **skips})
    health = lab.report("health", "--limit", 2).report
    assert [(each["name"], each["duration_s"], each["longest_s"]) for each in health["slowest"]] == [
        ("slow", 2, 2),
        ("spiky", 0.1, 90),
    ]
    assert [(each["reason"], [case["name"] for case in each["cases"]]) for each in health["skips"]] == [
        ("two cards", ["x", "z"]),
        ("no driver", ["y"]),
    ]


def test_every_kind_of_change_between_two_runs(lab):
    steps = {
        "broke": ("passed", "crashed"),
        "fixed": ("failed", "passed"),
        "still_failing": ("failed", "faulted"),
        "stopped_running": ("failed", "skipped"),
        "started_running": ("skipped", "passed"),
        "added": (None, "passed"),
        "removed": ("passed", None),
        "slower": ("passed", ("passed", 1)),
        "faster": (("passed", 1), "passed"),
        "same": ("passed", ("passed", 0.01)),
    }
    for side in (0, 1):
        record(lab, {name: step[side] for name, step in reversed(steps.items()) if step[side]})
    changes = lab.report("changes").report
    assert [(each["change"], each["name"]) for each in changes["items"]] == [
        (name, name) for name in steps if name != "same"
    ]
    assert (changes["base"], set(changes["counts"].values())) == (1, {1})
    assert lab.report("changes", 1, 2).report == lab.report("changes", 2).report == changes
    assert lab.call("changes", 2, 2, "--limit", 1).out.startswith("From run 2 to run 2: 2 still_failing\n")


def test_runs_are_filtered(lab):
    record(lab, {"a": "passed"}, "--tag", "nightly", "--tag", "x", commit="abc123")
    record(lab, {"a": "failed"}, commit="abd456", branch="topic")
    record(lab, {"a": "passed"}, "--project", "other", commit="fff")
    expected = {
        "--tag=nightly": [1],
        "--branch=topic": [2],
        "--commit=ab": [2, 1],
        "--status=passed": [3, 1],
        "--project=other": [3],
        "--gpu=H100": [],
    }
    assert {
        option: [run["id"] for run in lab.report("runs", option).report["items"]] for option in expected
    } == expected


def measure(lab, gpu, seconds, *options):
    summary = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "type": "float64", "value": str(seconds)}]}
    document = {
        "meta": {"argv": ["./build/copy_bench"]},
        "devices": [{"name": gpu}],
        "benchmarks": [{"name": "copy", "states": [{"name": "Device=0 Size=2^4", "summaries": [summary]}]}],
    }
    assert lab.call("import", *options, "-", input=json.dumps(document).encode()).code == 0


def test_a_benchmark_has_a_series_for_each_model_and_its_step_is_found(lab):
    for number, seconds in enumerate([1, 1.004, 0.997, 1.001, 1.2, 1.203, 1.198, 1.2]):
        measure(lab, "H100", seconds, "--commit", f"c{number}", "--branch", "main")
        measure(lab, "A100", 2, "--commit", f"c{number}", "--branch", "main")
    measure(lab, "H100", 9, "--branch", "topic")
    shown = lab.report("trend", "copy*")
    h100, a100 = shown.report["items"]
    assert [(each["series"]["gpu"], each["series"]["suite"], len(each["points"])) for each in (h100, a100)] == [
        ("H100", "copy_bench", 8),
        ("A100", "copy_bench", 8),
    ]
    (step,) = h100["steps"]
    assert (step["commit"], step["previous_commit"], step["change"]) == ("c4", "c3", pytest.approx(0.2, abs=0.005))
    assert (a100["steps"], "c4 (run 9)" in shown.out) == ([], True)
    (topic,) = lab.report("trend", "copy Size=2^4", "--branch", "topic", "--gpu", "H100").report["items"]
    assert [point["value"] for point in topic["points"]] == [9]
    assert [each["value"] for each in lab.report("trend").report["items"]] == [1.2, 2]
    assert [each["recent"] for each in lab.report("trend", "--branch", "topic").report["items"]] == [[9]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["history", "nothing"], "no case named nothing"),
        (["history", "a", "--project", "typo"], "no project typo, only two, one"),
        (["trend", "nothing"], "no benchmark named nothing"),
        (["changes", 1], "no earlier run"),
        (["changes", 1, 2], "different projects"),
        (["changes", 1, 9], "no run 9"),
    ],
)
def test_a_question_with_no_answer_names_the_cause(lab, arguments, cause):
    assert (lab.call(*arguments).code, lab.store.exists()) == (2, False)
    for project in ("one", "two"):
        record(lab, {"a": "passed"}, "--project", project)
    result = lab.call(*arguments)
    assert (result.code, cause in result.err) == (2, True)


def test_names_stay_text_in_the_terminal(lab):
    name = "A.\x1b[2J"
    for action in ("exit 0", "exit 1"):
        lab.run("--project", name, "--branch", name, "--commit", name, lab.program(name, f"#!/bin/sh\n{action}\n"))
    for command in (["runs"], ["show"], ["history", "*"], ["health"], ["changes"]):
        out = lab.call(*command).out
        assert ("\\x1b" in out, "\x1b" in out) == (True, False)


def test_a_daemon_gives_the_answers_that_its_store_does(lab):
    for number, status in enumerate(["passed", "flaky", "failed"]):
        measure(lab, "H100", 1 + number)
        record(lab, {"a b&amp;c": status, "s": "skipped why"}, "--tag", "t", commit=f"c{number}")
    daemon = lab.start("serve", "--listen", "127.0.0.1:0")
    url = daemon.stdout.readline().decode().split()[-1]
    for command in (
        ["runs", "--tag", "t"],
        ["show"],
        ["export", 2],
        ["history", "a b&c"],
        ["health"],
        ["changes"],
        ["trend"],
        ["trend", "copy*"],
    ):
        here, there = lab.report(*command), lab.report(*command, "--server", url)
        assert (there.code, there.report, there.out) == (0, here.report, here.out)
    record(lab, {"a b&amp;c": "failed"}, "--server", url, commit="c3")
    assert latest_marks(lab) == {"a b&c": ("recurring", "c2", "c0")}


def test_a_flaky_case_is_found_among_many_that_broke_twice(lab):
    for number, (many, one) in enumerate(zip(".FF.FF...", ".......~.", strict=True)):
        cases = {f"c{each}": "failed" if many == "F" else "passed" for each in range(160)}
        record(lab, cases | {"wavers": "flaky" if one == "~" else "passed"}, commit=f"c{number}")
    assert [each["name"] for each in lab.report("health").report["flakiest"]] == ["wavers"]


def test_a_list_that_is_cut_says_so(lab):
    for _ in range(2):
        record(lab, {"a": "flaky", "b": "flaky", "x": "skipped one", "y": "skipped two"})
    for command, times in ((["runs"], 1), (["history", "a"], 1), (["health"], 2)):
        assert lab.call(*command, "--limit", 1).out.count("There are more") == times
        assert "There are more" not in lab.call(*command, "--limit", 2).out


def test_history_around_an_old_run_has_that_run(lab):
    for _ in range(8):
        record(lab, {"a": "passed"})
    found = lab.report("history", "a", "--around", 4, "--limit", 3).report
    assert ([each["run"] for each in found["items"]], found["has_newer"], found["next"]) == ([5, 4, 3], True, "3")


def test_unrelated_failures_at_one_place_have_causes_of_their_own(lab, write):
    cases = {"A.a": "fail x;segv", "A.b": "fail y", "A.c": "gpu wild", "A.d": "fail z", "A.e": "segv"}
    write("import json\n" + "".join(f"def test_{name}():\n    json.loads('{name}')\n" for name in "xy"))
    run = lab.run(lab.suite(cases), lab.suite({"B.e": "segv"}, name="other"), "test_a.py")
    causes = {each["name"]: each["cause"] for each in run.report["marked_failures"]}
    assert causes.pop("A.d") == causes["A.b"]
    assert causes.pop("A.e") == causes["A.a"]
    assert len(set(causes.values())) == len(causes) == 6


def test_a_cached_case_shows_the_run_that_vouches_for_it_in_every_form(lab):
    record(lab, {"other": "passed"})
    first = lab.run(lab.suite({"A.a": "pass"})).report
    cached = {"suite": "suite", "status": "passed", "cached_from": 1}
    cases = [
        cached | {"name": "A.a", "cached_from_uid": first["uid"]},
        cached | {"name": "A.b", "cached_from_uid": "far"},
    ]
    lab.call("import", "-", input=json.dumps(first | {"uid": "new", "cases": cases}).encode())
    shown = lab.report("show")
    assert ([case["cached_from"] for case in shown.report["cases"]], shown.report["cached"]) == ([2, None], 2)
    assert "cached     suite  A.a  (passed in run 2)" in shown.out
    assert "2 passed (2 cached)" in shown.out
    assert '<property name="cached_from" value="2"' in lab.call("export", "--junit", "-").out
    assert "| 1 | run 2 |" in lab.call("export", "--markdown", "-").out
    assert [each["run"] for each in lab.report("history", "A.a").report["items"]] == [2]


def test_show_says_where_the_time_went(lab):
    lab.run(lab.suite({"@setup": "sleep 1500", "A.a": "pass"}))
    assert "went to set-up outside any case" in lab.call("show").out


def test_the_stored_command_of_a_fault_reproduces_it(lab, card):
    lab.run(lab.suite({"A.a": "gpu use", "A.b c": "gpu wild", "A.d": "gpu use"}, card))
    command = lab.report("show")["A.b c"]["reproduce"]
    env = lab.env | {"PATH": f"{BINARY.parent}:{lab.env['PATH']}"}
    assert subprocess.run(command, shell=True, cwd="/", env=env, capture_output=True, timeout=PATIENCE).returncode == 1
    again = lab.report("show")
    assert (again.report["id"], again.verdicts, again["A.b c"]["fault"]["code"]) == (2, {"A.b c": "faulted"}, 700)


def test_on_a_host_with_two_models_a_case_keeps_its_past_when_it_gets_the_other(lab):
    lab.fake_gpus(2)
    first = lab.suite({"B.a": "gpu use;sleep 200"}, name="first")
    lab.run("--commit", "c1", first, lab.suite({"A.a": "gpu use;sleep 200"}), jobs=2)
    assert marks(lab.run("--commit", "c2", lab.suite({"A.a": "gpu use;fail no"})).report) == {
        "A.a": ("new", "c2", "c1")
    }
    assert {each["gpu"] for each in lab.report("history", "A.a").report["items"]} == {"Imitation 0", "Imitation 1"}
