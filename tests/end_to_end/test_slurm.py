"""Runs on a real Slurm of two nodes."""

import json
import signal

import pytest
from harness import PATIENCE, is_alive, wait_until
from served import Daemon
from slurm_cluster import Cluster, why_unavailable

pytestmark = pytest.mark.skipif(why_unavailable() is not None, reason=why_unavailable() or "")


@pytest.fixture(scope="module")
def shared_cluster():
    with Cluster() as started:
        yield started


@pytest.fixture
def cluster(shared_cluster, lab):
    lab.env.update(shared_cluster.env)
    yield shared_cluster
    lab.close()
    shared_cluster.call("scancel", "--user=root")


def start(lab, *arguments):
    return lab.start("run", "--slurm", "-j1", "--json", "slurm.json", *arguments)


def finish(lab, process):
    process.communicate(timeout=PATIENCE)
    assert not list(lab.folder.glob(".gpu-testd-*"))
    return json.loads((lab.folder / "slurm.json").read_text())


def verdicts(report):
    return [(case["suite"], case["name"], case["status"], case["message"]) for case in report["cases"]]


def meet_on_both_nodes(lab):
    """An action that ends once cases have reached it on both nodes."""
    lab.program("meet", '#!/bin/sh\ntouch "at-$SLURMD_NODENAME"\nuntil [ -e at-n1 -a -e at-n2 ]; do sleep 0.02; done\n')
    return "shell ./meet"


def test_verdicts_equal_a_local_run_s_and_tasks_keep_to_their_devices(lab, cluster):
    lab.fake_gpus(2)
    lab.env.update(GPU_TESTD_TOKEN="secret", CUDA_VISIBLE_DEVICES="1", SQUEUE_PARTITION="closed")
    look = f"{meet_on_both_nodes(lab)};getenv CUDA_VISIBLE_DEVICES;getenv GPU_TESTD_TOKEN;getenv SLURM_JOB_ACCOUNT"
    first = {"A.first": "pass", "A.fails": "fail no", "A.skips": "skip why", "A.crashes": "stderr %ff%00;segv"}
    second = {"Z.[odd] 'name'": "pass", "Z.faults": "gpu-unchecked trap", "Z.last": "pass"}
    one = lab.suite({name: f"{look};{actions}" for name, actions in first.items()}, name="one")
    two = lab.suite({name: f"{look};{actions}" for name, actions in second.items()}, "catch2", "two")

    outcome = lab.run("--slurm", "--slurm-tasks", 2, "--account", "physics", one, two)
    local = lab.run(one, two)
    assert (outcome.code, verdicts(outcome.report)) == (local.code, verdicts(local.report))
    assert outcome.statuses == ["passed", "failed", "skipped", "crashed", "passed", "faulted", "passed"]
    assert "\ufffd\0" in outcome.log("A.crashes")
    assert outcome.report["host"] == "n1,n2"
    assert outcome["A.fails"]["notes"][-1].startswith("it ran on the node n")
    assert outcome["A.first"]["attempts"][0]["child"] != outcome["Z.last"]["attempts"][0]["child"]
    for name in ("A.first", "Z.last"):
        assert "CUDA_VISIBLE_DEVICES=0\nGPU_TESTD_TOKEN=(unset)\nSLURM_JOB_ACCOUNT=physics\n" in outcome.log(name)
    assert not list(lab.folder.glob(".gpu-testd-*"))


def test_suites_are_listed_on_a_node_and_results_arrive_live(lab, cluster):
    inner = lab.suite(
        {"A.quick": "pass", "A.other": "pass", "B.waits": "shell until test -e go%3b do sleep 0.02%3b done"}
    )
    lab.program("needs_node", f'#!/bin/sh\ntest -n "$SLURM_JOB_GPUS" && exec {inner} "$@"\n')
    options = ["--partition", "second", "--time-limit", "7", "--slurm-option=--comment=hello"]
    process = start(lab, *options, "--framework", "gtest", "--filter", "*.[qw]*", "needs_node")

    wait_until(lambda: (shown := lab.report("show")).report and shown.statuses == ["passed"])
    assert cluster.jobs("%P %l %k %b %K") == ["second 7:00 hello gres:gpu:1 0"]
    (lab.folder / "go").touch()
    assert [case[1:3] for case in verdicts(finish(lab, process))] == [("A.quick", "passed"), ("B.waits", "passed")]


def test_a_killed_node_loses_no_case_and_repeats_no_verdict(lab, cluster):
    step = "echo $1 >>steps; echo >>$SLURMD_NODENAME; [ $SLURMD_NODENAME = n2 -a $(cat n2 | wc -l) = 2 ] || exit 0"
    lab.program("step", f"#!/bin/sh\n{step}\ntouch stalled; sleep 100\n")
    meet = meet_on_both_nodes(lab)
    endings = ["pass", "pass", "fail no"] * 2
    suite = lab.suite({f"A.c{index}": f"{meet};shell ./step {index};{end}" for index, end in enumerate(endings)})
    process = start(lab, "--slurm-tasks", 2, "--isolate", "case", suite)

    wait_until(lambda: (lab.folder / "stalled").exists() and len(lab.report("show").statuses) == 4)
    cluster.kill("n2")
    # What the controller does by itself after SlurmdTimeout.
    cluster.call("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=killed")
    try:
        report = finish(lab, process)
    finally:
        cluster.start("n2", "slurmd", "-D", "-c", "-N", "n2")
        cluster.call("scontrol", "update", "NodeName=n2", "State=RESUME")
        cluster.wait_until_idle()
    assert [case["status"] for case in report["cases"]] == ["passed", "passed", "failed"] * 2
    assert (process.returncode, report["total"], report["problems"]) == (1, 6, [])
    assert len((lab.folder / "steps").read_text().split()) == 7


def test_a_case_that_slurm_s_signal_ends_is_run_again_and_not_blamed(lab, cluster):
    suite = lab.suite({"A.preempted": "once first-time;record pids;hang", "A.after": "pass"})
    process = start(lab, suite)
    wait_until(lab.pids)
    cluster.call("scancel", *cluster.jobs())
    report = finish(lab, process)
    assert [[attempt["status"] for attempt in case["attempts"]] for case in report["cases"]] == [["passed"]] * 2
    assert process.returncode == 0


def test_resubmission_is_bounded(lab, cluster):
    suite = lab.suite({"A.ends_its_job": "record pids;shell scancel $SLURM_ARRAY_JOB_ID;hang"})
    outcome = lab.run("--slurm", suite)
    assert (outcome.code, outcome.statuses, len(lab.pids())) == (3, ["not_run"], 4)
    assert "1 case got no verdict: 4 Slurm tasks in a row were lost" in outcome.err


def test_an_interrupted_run_cancels_its_running_and_queued_jobs(lab, cluster):
    process = start(lab, "--slurm-tasks", 3, lab.suite({f"A.c{index}": "record pids;hang" for index in range(3)}))
    wait_until(lambda: len(lab.pids()) == 2)
    assert sorted(cluster.jobs("%T")) == ["PENDING", "RUNNING", "RUNNING"]
    process.send_signal(signal.SIGINT)
    report = finish(lab, process)
    assert (process.returncode, [case["status"] for case in report["cases"]]) == (130, ["not_run"] * 3)
    assert cluster.jobs() == []
    wait_until(lambda: not any(map(is_alive, lab.pids())))


CTEST = """
add_test(up sh -c "echo up $SLURMD_NODENAME >>order")
add_test(use sh -c "echo use $SLURMD_NODENAME >>order")
add_test(down sh -c "echo down $SLURMD_NODENAME >>order")
add_test(picks sh -c "echo devices=$CUDA_VISIBLE_DEVICES.")
set_tests_properties(up PROPERTIES FIXTURES_SETUP data)
set_tests_properties(use PROPERTIES FIXTURES_REQUIRED data)
set_tests_properties(down PROPERTIES FIXTURES_CLEANUP data)
set_tests_properties(picks PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=1,0)
"""


def test_a_ctest_folder_keeps_its_fixtures_together_and_its_devices_within_slurm_s(lab, cluster):
    (lab.folder / "CTestTestfile.cmake").write_text(CTEST)
    outcome = lab.run("--slurm", "--slurm-tasks", 2, ".")
    assert (outcome.code, outcome.statuses) == (0, ["passed"] * 4)
    steps, nodes = zip(*map(str.split, (lab.folder / "order").read_text().splitlines()), strict=True)
    assert (steps, len(set(nodes))) == (("up", "use", "down"), 1)
    assert outcome.log("picks") == "devices=0.\n"


def test_a_daemon_sends_its_runs_to_slurm_and_cancels_them_there(lab, cluster):
    daemon = Daemon(lab, "--slurm", "--partition", "second")
    suite = lab.suite(
        {"A.a": "getenv SLURMD_NODENAME;getenv GPU_TESTD_SETTING_0;shell test $KEY = a-secret-value", "A.b": "fail no"}
    )
    outcome = lab.report("submit", "--env", "KEY=a-secret-value", suite)
    assert (outcome.code, outcome.statuses) == (1, ["passed", "failed"])
    assert outcome.log("A.a") == "SLURMD_NODENAME=n2\nGPU_TESTD_SETTING_0=(unset)\nstatus 0\n"
    assert lab.report("submit", "--rerun-failed", suite).verdicts == {"A.b": "failed"}

    run = daemon.post_run(lab.suite({"A.hangs": "record pids;hang"}))
    wait_until(lab.pids)
    assert lab.call("cancel", run).code == 0
    assert daemon.end(run)["status"] == "cancelled"
    wait_until(lambda: not cluster.jobs() and not any(map(is_alive, lab.pids())))


def test_tasks_end_when_their_run_has_died(lab, cluster):
    lab.env["GPU_TESTD_SPOOL_PATIENCE"] = "2"
    process = start(lab, lab.suite({"A.hangs": "record pids;hang"}))
    wait_until(lab.pids)
    process.kill()
    wait_until(lambda: not cluster.jobs() and not any(map(is_alive, lab.pids())))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--slurm", "--partition", "nowhere"], "sbatch: error: invalid partition specified: nowhere"),
        (["--slurm", "--slurm-option=--gres=gpu:9"], "Requested node configuration is not available"),
        (["--slurm", "--slurm-option=--array=1-5"], "cannot be --array"),
        (["--slurm", "--slurm-option", "high"], "such as --qos=high"),
        (["--slurm", "--slurm-tasks", "1001"], "at most 1000"),
        (["--partition", "main"], "need --slurm"),
    ],
)
def test_a_rejected_submission_says_why(lab, cluster, options, words):
    outcome = lab.call("run", *options, lab.suite({"A.a": "pass"}))
    assert outcome.code == 2
    assert words in outcome.err
    assert not list(lab.folder.glob(".gpu-testd-*"))


def test_a_host_without_slurm_is_told_so(lab):
    lab.env["PATH"] = str(lab.folder)
    outcome = lab.call("run", "--slurm", lab.suite({"A.a": "pass"}))
    assert outcome.code == 3
    assert "Slurm's sbatch could not be started" in outcome.err


def test_an_array_that_is_too_long_for_the_cluster_is_shortened(lab, cluster):
    assert lab.run("--slurm", "--slurm-tasks", 12, lab.suite({"A.a": "pass"})).statuses == ["passed"]


def test_serial_tests_take_turns_across_nodes(lab, cluster):
    lab.program("alone", "#!/bin/sh\nmkdir busy && sleep 1 && rmdir busy\n")
    tests = [f"add_test(t{n} ./alone)\nset_tests_properties(t{n} PROPERTIES RUN_SERIAL ON)\n" for n in range(3)]
    (lab.folder / "CTestTestfile.cmake").write_text("".join(tests))
    assert lab.run("--slurm", "--slurm-tasks", 2, ".").statuses == ["passed"] * 3


def test_the_ranks_of_srun_give_one_verdict_a_case(lab, cluster):
    suite = lab.suite({"A.a": "pass", "A.b": "on 1 gpu late", "A.c": "pass"})
    run = lab.run("--launcher", "srun --overcommit -n 2", suite)
    assert (run.statuses, run.problems, run["A.b"]["fault"]["rank"]) == (["passed", "faulted", "passed"], [], 1)


def test_a_pipe_is_told_why_slurm_holds_a_job(lab, cluster):
    process = start(lab, "--slurm-option=--hold", lab.suite({"A.a": "pass"}))
    assert process.stderr.readline() == b"gpu-testd: waiting for Slurm: JobHeldUser\n"
    cluster.call("scontrol", "release", *cluster.jobs())
    assert finish(lab, process)["status"] == "passed"
