"""The daemon's runs on one card, real or not."""

import pytest
from harness import is_alive, wait_until
from served import Daemon


def memory_share(daemon):
    device = daemon.get("devices")["items"][0]
    return device["memory_used_bytes"] / device["memory_bytes"]


def test_runs_that_do_not_fit_together_both_pass_and_then_take_turns(lab, card):
    daemon = Daemon(lab)
    suites = [lab.suite({"A.a": "gpu hold 60;sleep 700"}, card, name=name) for name in ("one", "other")]

    def attempts_of_both():
        runs = [daemon.post_run(suite) for suite in suites]
        assert [daemon.end(run)["status"] for run in runs] == ["passed", "passed"]
        return sorted(len(daemon.get(f"runs/{run}/cases/0")["attempts"]) for run in runs)

    assert attempts_of_both() == [1, 2]
    assert attempts_of_both() == [1, 1]


@pytest.mark.gpu
def test_a_killed_daemon_leaves_no_kernel_on_the_card(lab):
    daemon = Daemon(lab)
    assert memory_share(daemon) < 0.1
    daemon.post_run(lab.suite({"A.a": "gpu hold 80;gpu spin;record pids;hang"}, "gtest_gpu"))
    wait_until(lab.pids)
    wait_until(lambda: daemon.get("devices")["items"][0]["utilization"] > 0.9)
    assert (memory_share(daemon) > 0.8, daemon.get("devices")["items"][0]["processes"]) == (True, 1)
    daemon.process.kill()
    wait_until(lambda: not any(map(is_alive, lab.pids())))

    daemon = daemon.restarted()
    wait_until(lambda: memory_share(daemon) < 0.1)
    assert (daemon.statuses(), daemon.verdicts(1)) == (["interrupted"], {"A.a": "not_run"})
    assert daemon.end(daemon.post_run(lab.suite({"A.a": "gpu hold 80"}, "gtest_gpu")))["status"] == "passed"
