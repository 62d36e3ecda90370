"""History in real git checkouts: its order, the ranges that it names, and what partial runs may be the base of."""

import json
import subprocess

import pytest
from harness import BINARY, PATIENCE
from served import Daemon
from test_history import marks, measure, record


class Checkout:
    """Each commit has the script of a suite, and is known by a name."""

    def __init__(self, lab):
        self.lab = lab
        self.hashes = {}
        lab.env["GPU_TESTD_TOKEN"] = "a-token-for-this-test-only"
        lab.folder /= "sorting"
        lab.folder.mkdir()
        lab.env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "PATH": f"{BINARY.parent}:{lab.env['PATH']}"}
        for who in ("AUTHOR", "COMMITTER"):
            lab.env |= {f"GIT_{who}_NAME": "A", f"GIT_{who}_EMAIL": "a@example.org"}
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        return self.shell(["git", *map(str, words)]).strip()

    def shell(self, words):
        return subprocess.check_output(words, cwd=self.lab.folder, env=self.lab.env, text=True, timeout=PATIENCE)

    def commit(self, name, action=None):
        if action:
            self.lab.suite({"A.a": action, "A.b": "pass"}, name="build/suite")
            self.git("add", "build")
        self.git("commit", "-q", "--allow-empty", "-m", name)
        self.hashes[name] = self.git("rev-parse", "HEAD")

    def line(self, count, first_bad):
        for number in range(1, count + 1):
            self.commit(f"c{number}", "pass" if number < first_bad else "fail no")

    def run(self, name, *options, branch="main"):
        self.git("checkout", "-q", self.hashes[name])
        return self.lab.run("--branch", branch, *options, "build/suite").report

    def mark(self, report):
        names = {digest: name for name, digest in self.hashes.items()}
        standing, bad, good = marks(report)["A.a"]
        return standing, names[bad], names[good]


@pytest.fixture
def checkout(lab):
    return Checkout(lab)


@pytest.mark.parametrize("order", ["1234156", "6521436", "12314156"])
def test_retries_and_late_pipelines_move_no_first_bad_commit(lab, checkout, order):
    checkout.line(6, first_bad=3)
    for number in order:
        checkout.run(f"c{number}")
    assert checkout.mark(lab.report("show").report) == ("recurring", "c3", "c2")
    runs = lab.report("runs").report["items"]
    assert [run["commit"] for run in runs if run["new_failures"]] == [checkout.hashes["c3"]]
    assert lab.report("health").report["flakiest"] == []
    outcomes = lab.report("history", "A.a").report["items"]
    assert [each["commit"] for each in outcomes] == [checkout.hashes[f"c{n}"] for n in sorted(order, reverse=True)]


def test_a_retry_of_a_commit_that_git_does_not_know_keeps_its_place(lab):
    for number in "1234156":
        run = lab.run("--commit", f"c{number}", lab.suite({"A.a": "pass" if number < "3" else "fail no"}))
    assert marks(run.report) == {"A.a": ("recurring", "c3", "c2")}


def test_a_branch_is_measured_against_the_commit_that_it_left(lab, checkout):
    for name, action in [("m1", "pass"), ("m2", "fail no"), ("m3", "pass")]:
        checkout.commit(name, action)
    checkout.git("checkout", "-q", checkout.hashes["m2"])
    checkout.commit("t1")
    ids = {name: checkout.run(name)["id"] for name in ("m1", "m2", "m3")}
    assert checkout.mark(checkout.run("t1", branch="topic")) == ("recurring", "m2", "m1")
    assert lab.report("changes").report["base"] == ids["m2"]


def test_the_command_for_a_range_finds_its_culprit_and_narrows_it(lab, checkout):
    (lab.folder / "tests").mkdir()
    for number in range(1, 10):
        lab.program("tests/A.a", f"#!/bin/sh\nexit {int(number >= 5)}\n")
        checkout.git("add", "tests")
        checkout.commit(f"c{number}")
    lab.folder /= "tests"
    for name in ("c2", "c9"):
        checkout.git("checkout", "-q", checkout.hashes[name])
        run = lab.run("--db", "../../other.db", "--branch", "main", lab.folder / "A.a")
    (failure,) = run.report["marked_failures"]
    assert failure["untested"] == 6
    shown = lab.call("show", "--db", "../../other.db").out
    assert "6 commits between" in shown
    lab.folder = lab.folder.parent
    found = checkout.shell(["sh", "-c", shown.splitlines()[-1]])
    assert f"{checkout.hashes['c5']} is the first bad commit" in found
    report = lab.report("show", 2, "--db", "../other.db").report
    assert checkout.mark(report) == ("recurring", "c5", "c4")
    assert [(each["untested"], each["bisect"]) for each in report["marked_failures"]] == [(0, "")]


@pytest.mark.parametrize("seconds_later", [0, 1])
def test_a_range_longer_than_a_run_carries_has_a_command_and_no_count(lab, checkout, seconds_later):
    lab.env["GIT_COMMITTER_DATE"] = "1700000000 +0000"
    checkout.commit("first", "pass")
    checkout.commit("good")
    lab.env["GIT_COMMITTER_DATE"] = f"{1700000000 + seconds_later} +0000"
    checkout.run("good", branch="")
    checkout.git("checkout", "-q", "main")
    checkout.shell(["sh", "-c", "seq 260 | xargs -n1 git commit -q --allow-empty -m"])
    checkout.commit("bad", "fail no")
    report = checkout.run("bad")
    (failure,) = report["marked_failures"]
    assert (checkout.mark(report), failure["untested"]) == (("new", "bad", "good"), None)
    assert failure["bisect"].startswith("git bisect start ")


def test_a_daemon_with_no_checkout_orders_the_reports_of_shallow_clones(lab, checkout):
    checkout.line(4, first_bad=3)
    origin, daemon = lab.folder, Daemon(lab)
    for name in ("c4", "c2", "c3", "c1"):
        lab.folder = origin
        checkout.git("tag", name, checkout.hashes[name])
        checkout.git("clone", "-q", "--depth=1", "--branch", name, f"file://{origin}", origin.parent / name)
        lab.folder = origin.parent / name
        run = lab.run("--db", "own.db", "--project", "p", "--branch", "main", "--report-to", daemon.url, "build/suite")
        assert len(run.report["commits"]) == 1
    assert checkout.mark(daemon.get("runs/1/export")) == ("recurring", "c3", "c2")


def test_an_upload_brings_its_place_in_history(lab, checkout):
    checkout.commit("c0")
    for number, code in enumerate((0, 1, 1), 1):
        (lab.folder / "build").mkdir(exist_ok=True)
        lab.program("build/check", f"#!/bin/sh\nexit {code}\n")
        checkout.git("add", "build")
        checkout.commit(f"c{number}")
    daemon = Daemon(lab)
    for name in ("c3", "c1", "c2"):
        checkout.git("checkout", "-q", checkout.hashes[name])
        lab.call("submit", "--server", daemon.url, "--upload", "build", "build/check")
    assert marks(daemon.get("runs/1/export")) == {"check": ("recurring", checkout.hashes["c2"], checkout.hashes["c1"])}


def test_a_step_stays_at_its_commit_when_an_older_job_runs_again(lab, checkout):
    checkout.line(12, first_bad=99)
    for number in [*range(1, 9), 3, *range(10, 13)]:
        measure(lab, "H100", 1.2 if number >= 8 else 1, "--commit", checkout.hashes[f"c{number}"])
    (step,) = lab.report("trend", "copy*").report["items"][0]["steps"]
    assert (step["previous_commit"], step["commit"], step["untested"]) == (
        checkout.hashes["c7"],
        checkout.hashes["c8"],
        0,
    )


def test_the_commit_of_a_doubtful_point_stays_in_the_range_of_a_step(lab, checkout):
    checkout.line(9, first_bad=99)
    for number in range(1, 10):
        checkout.git("checkout", "-q", "-f", checkout.hashes[f"c{number}"])
        if number == 5:
            lab.suite({"A.a": "pass"}, name="build/suite")
        measure(lab, "H100", 1.2 if number >= 5 else 1)
    assert [run["id"] for run in lab.report("runs").report["items"] if run["modified"]] == [5]
    (step,) = lab.report("trend", "copy*").report["items"][0]["steps"]
    assert (step["previous_commit"], step["commit"], step["untested"]) == (
        checkout.hashes["c4"],
        checkout.hashes["c6"],
        1,
    )


def test_a_baseline_is_found_where_git_has_no_merge_base(lab, checkout):
    def bench(seconds, *options):
        return lab.run("--project", "p", *options, lab.suite({f"copy={seconds}": "pass"}, "google_benchmarks", "bench"))

    checkout.commit("m1")
    bench(1)
    checkout.commit("m2")
    bench(2)
    checkout.git("checkout", "-q", "-b", "topic", checkout.hashes["m1"])
    checkout.commit("t1")
    checkout.git("branch", "-q", "-D", "main")
    run = bench(2, "--baseline", "origin/main")
    assert (run.problems, checkout.hashes["m1"][:8] in run.report["message"]) == (["regression"], True)


def test_a_baseline_comes_from_a_checkout_of_another_name_unless_the_own_has_it(lab, checkout):
    def bench(seconds, *options):
        return lab.run(*options, lab.suite({f"copy={seconds}": "pass"}, "google_benchmarks", "bench"))

    for number in range(7):
        checkout.commit(f"m{number}")
        bench(1)
    lab.folder = lab.folder.rename(lab.folder.with_name("renamed"))
    checkout.git("checkout", "-q", "-b", "topic")
    checkout.commit("t1")
    assert bench(1.1, "--baseline", "main").problems == ["regression"]
    bench(3, "--commit", checkout.hashes["m6"])
    assert bench(3, "--baseline", "main").report["message"].endswith(": 1 same")


@pytest.mark.parametrize("order", [["a", "ab", "b", "a"], ["ab", "b", "a"], ["b", "ba", "a", "b"]])
def test_programs_of_one_name_have_their_own_histories_alone_and_together(lab, order):
    lab.suite({"A.a": "fail no", "A.b": "pass"}, name="a/tests")
    lab.suite({"A.a": "pass", "A.b": "fail no"}, name="b/tests")
    for folders in order:
        run = lab.run(*[f"./{folder}/tests" for folder in folders])
        assert {case["suite"] for case in run.report["cases"]} == (
            {"tests"} if len(folders) == 1 else {"a/tests", "b/tests"}
        )
    for folder, status in (("a", "failed"), ("b", "passed")):
        runs = [number for number, folders in enumerate(order, 1) if folder in folders]
        past = lab.report("history", "A.a", "--suite", f"{folder}/tests").report
        assert [(each["run"], each["status"]) for each in past["items"]] == [(each, status) for each in runs[::-1]]
    assert lab.report("changes").report["counts"]["still_failing"] == 1
    past = Daemon(lab).get(f"history?name=A.a&suite=tests&around={order.index('b') + 1}")
    assert {each["status"] for each in past["items"]} == {"passed"}
    assert [lab.run("--rerun-failed", f"{each}/tests").verdicts for each in "ab"] == [
        {"A.a": "failed"},
        {"A.b": "failed"},
    ]


def test_a_benchmark_that_ran_beside_a_namesake_is_the_baseline_for_itself_alone(lab, checkout):
    def program(folder, seconds):
        return lab.suite({f"copy={seconds}": "pass"}, "google_benchmarks", f"{folder}/bench")

    checkout.commit("m1")
    lab.run(program("a", 1), program("b", 4))
    checkout.git("checkout", "-q", "-b", "topic")
    checkout.commit("t1")
    assert [lab.run("--baseline", "main", program(each, 2)).problems for each in "ab"] == [["regression"], []]
    assert {each["suite"] for each in Daemon(lab).get("benchmarks?suite=bench")["items"]} == {"a/bench", "b/bench"}


def test_an_import_in_a_checkout_with_changes_is_marked_unless_it_is_of_another_commit(lab, checkout):
    checkout.line(2, first_bad=9)
    lab.suite({"A.a": "fail no"}, name="build/suite")
    for commit in ("", checkout.hashes["c1"]):
        record(lab, {"a": "passed"}, commit=commit)
    assert [run["modified"] for run in lab.report("runs").report["items"]] == [False, True]


def test_a_rerun_is_filed_under_the_code_that_runs_now(lab, checkout):
    checkout.commit("bad", "fail no")
    daemon = Daemon(lab)
    lab.call("submit", "--commit", checkout.hashes["bad"], "build/suite")
    checkout.commit("mended", "pass")
    again = daemon.end(daemon.request("POST", "runs/1/rerun").json["id"])
    assert (again["status"], again["commit"]) == ("passed", checkout.hashes["mended"])


def test_build_does_not_follow_a_program_s_link_into_another_build_folder(lab):
    (lab.folder / "other").mkdir()
    (lab.folder / "other/CMakeCache.txt").touch()
    (lab.folder / "check").symlink_to(lab.program("other/check", "#!/bin/sh\n"))
    assert "--build needs a target in a configured" in lab.call("run", "--build", "./check").err
    assert "cannot build" in lab.call("run", "--build", "other/check").err


def test_a_partial_run_is_no_base_for_cases_that_it_did_not_have(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "fail no", "A.c": "skip later"})
    lab.run(suite)
    lab.run("--rerun-failed")
    lab.run("--filter", "A.a", suite)
    lab.run("--shard", "1/3", suite)
    lab.run(lab.suite({"B.a": "skip never"}, name="other"), lab.suite({"C.a": "pass"}, name="third"))
    assert [each["reason"] for each in lab.report("health").report["skips"]] == ["later", "never"]
    lab.run(lab.suite({"A.a": "pass", "A.b": "fail no", "A.c": "skip later", "A.d": "pass"}))
    changes = lab.report("changes").report
    assert (changes["base"], [(each["change"], each["name"]) for each in changes["items"]]) == (
        1,
        [("still_failing", "A.b"), ("added", "A.d")],
    )
    named = lab.report("changes", 3, 6)
    assert (named.report["items"], named.report["uncompared"], "Not compared: 3 cases" in named.out) == ([], 3, True)


def test_a_case_of_pytest_has_one_history_however_its_target_is_spelt(lab, write):
    for name in "ab":
        write(f"def test_{name}():\n    assert {name == 'b'}\n", f"tests/test_{name}.py")
    runs = [lab.run(target) for target in (".", "tests", "tests/test_a.py")]
    assert [run.report["cases"][0]["suite"] for run in runs] == [lab.folder.name, "tests", "test_a.py"]
    assert [run.report["marked_failures"][0]["first_bad"]["run"] for run in runs] == [1, 1, 1]
    past = lab.report("history", "tests/test_a.py::test_a", "--suite", "test_a.py").report
    assert ([each["run"] for each in past["items"]], past["others"]) == ([3, 2, 1], [])
    changes = lab.report("changes").report
    assert ([each["change"] for each in changes["items"]], changes["uncompared"]) == (["still_failing"], 1)
    assert lab.run("--rerun-failed", "tests").verdicts == {"tests/test_a.py::test_a": "failed"}


def test_each_case_of_a_joined_run_is_filed_under_its_own_model(lab):
    def shard(key, number, model, status):
        request = {"shard": {"index": number, "count": 2, "key": key}}
        case = {"suite": "s", "name": model, "status": status, "attempts": [{"status": status}]}
        run = {"status": status, "project": "p", "commit": key, "gpus": [{"name": model}], "request": request}
        assert lab.call("import", "-", input=json.dumps(run | {"cases": [case]}).encode()).code == 0

    for key, models, status in [("c1", ["H100", "A100"], "passed"), ("c2", ["A100", "H100"], "failed")]:
        for number, model in enumerate(models, 1):
            shard(key, number, model, status)
    assert marks(lab.report("show").report) == {model: ("new", "c2", "c1") for model in ("H100", "A100")}
    for model, other in (("H100", "A100"), ("A100", "H100")):
        assert [each["gpu"] for each in lab.report("history", model, "--gpu", model).report["items"]] == [model] * 2
        assert lab.report("history", model, "--gpu", other).report["items"] == []
        assert len(lab.report("runs", "--gpu", model).report["items"]) == 2


def test_a_queued_run_has_its_branch(lab, checkout):
    checkout.commit("c1", "hang")
    daemon = Daemon(lab, "--max-runs", 1)
    for _ in range(2):
        lab.call("submit", "--detach", "build/suite")
    assert [daemon.get("runs/2")[key] for key in ("status", "branch")] == ["queued", "main"]
