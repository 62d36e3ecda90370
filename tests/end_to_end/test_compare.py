"""The regression gate: `compare`, and `run --baseline`."""

import json
import subprocess

import pytest
from served import Daemon

SUFFIX = "/iterations:1/manual_time"


def program(lab, name, *benchmarks, actions="pass"):
    return lab.suite(dict.fromkeys(benchmarks, actions), "google_benchmarks", name)


def verdicts(outcome):
    return {each["name"].removesuffix(SUFFIX): each["verdict"] for each in outcome.report["comparisons"]}


def results_file(lab, name, *benchmarks):
    path = lab.folder / f"{name}.json"
    subprocess.run([program(lab, name, *benchmarks), f"--benchmark_out={path}"], check=True, capture_output=True)
    return path


def test_two_programs_give_every_kind_of_verdict(lab):
    base = program(lab, "base", "slow=100", "fast=100", "same=100", "gone=1")
    outcome = lab.report("compare", base, program(lab, "candidate", "slow=110", "fast=50", "same=101", "added=1"))
    assert verdicts(outcome) == {"slow": "slower", "fast": "faster", "same": "same", "gone": "missing", "added": "new"}
    assert (outcome.code, outcome.report["comparisons"][-1]["change"]) == (1, pytest.approx(0.1))
    assert outcome.out.splitlines()[1].split()[:7] == ["slower", "slow" + SUFFIX, "100", "us", "110", "us", "+10.0%"]
    assert outcome.out.splitlines()[-1] == "1 slower, 1 faster, 1 same, 1 missing, 1 new"


def test_a_speed_up_never_fails_and_the_minimum_effect_can_be_set(lab):
    base, candidate = program(lab, "base", "a=110"), program(lab, "candidate", "a=100")
    assert lab.call("compare", base, candidate).code == 0
    assert [lab.call("compare", "--min-effect", share, candidate, base).code for share in (0.05, 0.2)] == [1, 0]


def test_launches_are_interleaved(lab):
    sides = [program(lab, name, "a=1", actions=f"shell printf {name} >>order") for name in ("b", "c")]
    lab.call("compare", *sides)
    assert (lab.folder / "order").read_text() == "bccbbc"


@pytest.mark.parametrize("trouble", ["fail no", "segv", "exit 0"])
def test_a_failed_candidate_fails_the_gate_and_a_failed_base_does_not(lab, trouble):
    good, bad = program(lab, "good", "a=1"), program(lab, "bad", "a=1", actions=trouble)
    outcome = lab.report("compare", good, bad)
    (each,) = outcome.report["comparisons"]
    assert (outcome.code, each["failed"], each["change"]) == (1, True, None)
    assert lab.call("compare", bad, good).code == 0


def test_files_stored_runs_and_programs_mix(lab):
    file = results_file(lab, "old", "a=100", "b=100")
    candidate = program(lab, "new", "a=200", "b=104")
    lab.run(candidate)
    for side in (1, candidate, results_file(lab, "other", "a=200", "b=104")):
        assert verdicts(lab.report("compare", file, side)) == {"a": "slower", "b": "inconclusive"}
    assert verdicts(lab.report("compare", "--filter", "b*", file, 1)) == {"b": "inconclusive"}


def test_repeats_of_a_stored_run_are_launches(lab):
    for time in (100, 104):
        lab.run("--repeat", 3, program(lab, "suite", f"a={time}"))
    assert verdicts(lab.report("compare", 1, 2)) == {"a": "slower"}


def test_a_file_as_windows_saves_it_reads_the_same(lab):
    file = results_file(lab, "old", "a=100")
    saved = lab.folder / "saved file.JSON"
    saved.write_bytes(b"\xef\xbb\xbf\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))
    saved.chmod(0o755)
    assert lab.report("compare", file, saved).report["comparisons"][0]["change"] == 0


def test_nvbench_s_files_are_read_and_cards_are_not_mixed(lab):
    def write(name, card, seconds):
        summary = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "type": "float64", "value": seconds}]}
        states = [{"name": "Device=0 N=2^4", "is_skipped": False, "summaries": [summary]}]
        document = {"devices": [{"name": card}], "benchmarks": [{"name": "copy", "states": states}]}
        (lab.folder / name).write_text(json.dumps(document))
        return name

    base = write("base.json", "One", "1e-6")
    assert verdicts(lab.report("compare", base, write("same.json", "One", "2e-6"))) == {"copy N=2^4": "slower"}
    assert verdicts(lab.report("compare", base, write("other.json", "Two", "2e-6"))) == {"copy N=2^4": "inconclusive"}


def test_in_markdown_a_name_stays_text(lab):
    side = program(lab, "suite", "a|<b>`[x](y) #1=1")
    text = lab.call("compare", "--markdown", "-", side, side).out
    assert text.startswith("**Benchmarks: 1 same**\n")
    assert [line.count("|") for line in text.splitlines()[2:]] == [8, 8, 8]
    assert not set("<`[") & set(text)


@pytest.mark.parametrize(
    ("contents", "words"), [("", "not the JSON of"), ('{"benchmarks": [{}]}', "not the JSON of"), ("[1]", "benchmarks")]
)
def test_a_side_that_cannot_be_read_is_a_wrong_call(lab, contents, words):
    (lab.folder / "bad.json").write_text(contents)
    good = results_file(lab, "good", "a=1")
    for arguments, expected in [
        (["bad.json"], words),
        (["7"], "no run 7"),
        (["missing.json"], "cannot read missing.json"),
        ([good, "--json", good], "an input"),
        ([good, "--filter", "z"], "nothing matched"),
    ]:
        result = lab.call("compare", good, *arguments)
        assert (result.code, expected in result.err, result.err.count("\n")) == (2, True, 1), result.err


def test_a_candidate_with_no_time_at_all_does_not_pass(lab):
    result = lab.call("compare", results_file(lab, "good", "a=1"), lab.suite({"A.a": "pass"}))
    assert (result.code, "no measurement" in result.err) == (3, True)


def test_a_baseline_is_the_history_at_the_merge_base_on_the_same_model(lab):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        subprocess.run(["git", *identity, *arguments], cwd=lab.folder, check=True, capture_output=True)

    def run(time, *options):
        return lab.run(*options, program(lab, "suite", f"a={time}"))

    assert run(100, "--baseline", "main").code == 2
    source = lab.folder / "source"
    source.write_text("one")
    git("init", "-b", "main")
    git("add", "source")
    git("commit", "-m", "one")
    assert "nothing was compared" in run(100, "--baseline", "main").err
    for _ in range(7):
        run(100)
    source.write_text("an experiment")
    assert run(500).report["modified"]
    git("checkout", ".")
    git("commit", "--allow-empty", "-m", "never measured")
    git("branch", "topic")
    git("commit", "--allow-empty", "-m", "after the merge base")
    run(900)
    git("checkout", "topic")
    git("commit", "--allow-empty", "-m", "change")

    slower = run(110, "--baseline", "main")
    assert (slower.code, slower.report["status"], slower.problems) == (1, "failed", ["regression"])
    assert "+10.0%" in slower.report["problems"][0]["message"]
    assert [run(time, "--baseline", "main").code for time in (100, 50)] == [0, 0]
    lab.fake_gpus(1)
    assert "nothing was compared" in run(110, "--baseline", "main").err


def test_run_numbers_are_those_of_the_daemon_that_is_named(lab):
    daemon = Daemon(lab, "--db", lab.folder / "central.db")
    for time in (1, 9):
        lab.run(program(lab, "bench", "copy=1"))
        daemon.end(daemon.post_run(program(lab, "bench", f"copy={time}")))
    assert [lab.call("compare", *options, 1, 2).code for options in ([], ["--db", lab.store])] == [1, 0]


def test_a_host_with_no_store_gets_the_verdicts_of_the_daemon(lab):
    def run(time, throws):
        states = {f"copy={time}": "pass", "both=1": "fail no"} | {
            f"{name}=1": "fail no" if name == throws else "pass" for name in ("base", "candidate")
        }
        lab.run(lab.suite(states, "google_benchmarks", "bench"), lab.suite({"A.a": "fail no", "A.b": "pass"}))

    for _ in range(7):
        run(1, "base")
    run(1.1, "candidate")
    here = lab.report("compare", 7, 8)
    assert {
        each["name"].removesuffix(SUFFIX): (each["verdict"], each["failed"]) for each in here.report["comparisons"]
    } == {
        "copy": ("slower", False),
        "both": ("inconclusive", True),
        "base": ("inconclusive", False),
        "candidate": ("inconclusive", True),
    }
    daemon = Daemon(lab)
    assert daemon.get("compare?base=7&candidate=8") == here.report
    lab.env |= {"XDG_STATE_HOME": str(lab.folder / "elsewhere"), "GPU_TESTD_TOKEN": daemon.token}
    there = lab.report("compare", 7, 8, "--server", daemon.url)
    assert (there.code, there.report) == (1, here.report)
    program = lab.report("compare", 7, "bench", "--filter", "copy*", "--server", daemon.url)
    assert [each["verdict"] for each in program.report["comparisons"]] == ["slower"]


def test_benchmarks_that_throw_on_both_sides_are_compared_and_tests_are_not(lab):
    for _ in range(2):
        lab.run(program(lab, "bench", "copy=1", actions="fail no"), lab.suite({"A.a": "fail no"}))
    outcome = lab.report("compare", 1, 2)
    assert (outcome.code, verdicts(outcome)) == (1, {"copy": "inconclusive"})
    assert outcome.report["comparisons"][0]["failed"]
