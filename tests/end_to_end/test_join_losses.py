"""A joined run goes on when hosts die, fall silent or leave, and when the daemon restarts."""

import json
import signal

import pytest
from harness import is_alive, wait_until
from joined import AWAIT_GO, await_states, hosts_of, join, states
from served import Daemon

STALLS_ONCE = {"A.a": "pass", "A.stalls": "once ../stalled;record ../pids;hang", "A.c": "pass"}


@pytest.fixture
def daemon(lab):
    return Daemon(lab, "--lease", 2)


@pytest.mark.parametrize(("number", "state"), [(signal.SIGKILL, "lost"), (signal.SIGTERM, "left")])
def test_the_cases_of_a_host_that_goes_are_run_by_another(lab, daemon, number, state):
    first = join(lab, "first", STALLS_ONCE)
    wait_until(lab.pids)
    second = join(lab, "second", STALLS_ONCE)
    await_states(daemon, second="waiting")
    first.process.send_signal(number)
    outcome = second.finish()
    assert (outcome.code, outcome.statuses, hosts_of(outcome["A.stalls"])) == (0, ["passed"] * 3, ["second"])
    assert (states(daemon)["first"], "the host first " in outcome.out) == (state, True)
    assert first.finish().code == (-number if state == "lost" else 128 + number)


def test_a_run_whose_last_host_is_stopped_is_interrupted_and_can_be_taken_up(lab, daemon):
    first = join(lab, "first", STALLS_ONCE)
    wait_until(lab.pids)
    first.process.send_signal(signal.SIGINT)
    assert (first.finish().code, daemon.statuses()) == (130, ["interrupted"])
    outcome = join(lab, "second", STALLS_ONCE).finish()
    assert (outcome.code, outcome.statuses, daemon.statuses()) == (0, ["passed"] * 3, ["passed"])


def test_a_silent_host_s_late_answer_is_dropped_and_it_works_on(lab, daemon):
    cases = {
        "A.late": f"once ../stalled;record ../pids;{AWAIT_GO};fail too late",
        "A.hangs": "once ../hung;record ../pids;hang",
    }
    slow = join(lab, "slow", cases)
    wait_until(lab.pids)
    slow.process.send_signal(signal.SIGSTOP)
    other = join(lab, "other", cases)
    wait_until(lambda: len(lab.pids()) == 2)
    third = join(lab, "third", cases)
    wait_until(lambda: daemon.verdicts(1) == {"A.late": "passed"})
    third.process.send_signal(signal.SIGTERM)
    await_states(daemon, slow="lost", third="left")

    (lab.folder / "go").touch()
    slow.process.send_signal(signal.SIGCONT)
    await_states(daemon, slow="waiting")
    wait_until(lambda: not is_alive(lab.pids()[0]))
    other.process.send_signal(signal.SIGTERM)
    outcome = slow.finish()
    assert (outcome.code, outcome.problems) == (0, [])
    assert [hosts_of(case) for case in outcome.report["cases"]] == [["third"], ["slow"]]


def test_a_case_that_takes_down_two_hosts_is_blamed(lab, daemon):
    cases = {f"A.c{index}": "pass" for index in range(40)}
    cases["A.c25"] = "shell until test -e ../all%3b do sleep 0.02%3b done%3b kill -9 $(cat pid);hang"
    hosts = [join(lab, name, cases) for name in ("a", "b", "c")]
    wait_until(lambda: len(states(daemon)) == 3)
    (lab.folder / "all").touch()
    killed, _, outcome = sorted((host.finish() for host in hosts), key=lambda each: each.code)
    assert (killed.code, outcome.code, outcome.statuses) == (-9, 1, ["passed"] * 25 + ["crashed"] + ["passed"] * 14)
    assert "took down two hosts" in outcome["A.c25"]["message"]
    assert set(hosts_of(outcome["A.c25"])) == {name for name, state in states(daemon).items() if state == "lost"}


def test_the_daemon_may_restart_and_no_case_runs_twice(lab, daemon):
    cases = {f"A.c{index}": f"record ../pids;{AWAIT_GO if index > 2 else 'pass'}" for index in range(8)}
    hosts = [join(lab, name, cases) for name in ("one", "two")]
    wait_until(lambda: len(lab.pids()) >= 4 and len(states(daemon)) == 2)
    before = daemon.verdicts(1)
    daemon.process.kill()
    (lab.folder / "go").touch()
    daemon = daemon.restarted()
    outcomes = [host.finish() for host in hosts]
    assert [(each.code, each.statuses) for each in outcomes] == [(0, ["passed"] * 8)] * 2
    assert (len(lab.pids()), before.items() <= daemon.verdicts(1).items()) == (8, True)


def test_a_host_gives_up_on_a_daemon_that_stays_away(lab, daemon):
    host = join(lab, "one", {"A.hangs": "record ../pids;hang"}, "--reconnect", 0.3)
    wait_until(lab.pids)
    daemon.process.kill()
    outcome = host.finish()
    assert (outcome.code, "the daemon" in outcome.err, is_alive(lab.pids()[0])) == (3, True, False)


def test_ctrl_c_ends_a_host_that_waits_for_a_lost_daemon(lab, daemon):
    host = join(lab, "one", {"A.hangs": "record ../pids;hang"})
    wait_until(lab.pids)
    daemon.process.kill()
    assert any(b"lost the daemon" in line for line in host.process.stderr)
    host.process.send_signal(signal.SIGINT)
    assert host.process.wait(10) == 130


def test_a_run_that_all_hosts_have_deserted_ends(lab):
    daemon = Daemon(lab, "--lease", 0.1)
    assert speak(daemon, "join", OFFER)["run"] == 1
    run = daemon.end(1)
    assert (run["status"], run["counts"]["not_run"], run["message"]) == ("interrupted", 2, "all its hosts were lost")


OFFER = {
    "request": {"join": "key"},
    "arrival": {"machine": {"host": "box", "project": "p"}},
    "proposal": {"matched": 2, "suites": [{"name": "s", "cases": [{"name": "a"}, {"name": "b"}]}]},
}


def speak(daemon, route, message, status=200):
    answer = daemon.request("POST", f"hosts/{'t' * 32}/{route}", json.dumps(message))
    assert answer.status == status, answer.body
    return answer.json


def test_every_message_may_come_twice_and_none_decides_another_s_case(lab):
    daemon = Daemon(lab)
    assert speak(daemon, "bulletins", {}, 404)
    assert speak(daemon, "join", OFFER) == speak(daemon, "join", OFFER)
    first = speak(daemon, "bulletins", {"serial": 1})
    assert (first, first["lot"]) == (speak(daemon, "bulletins", {"serial": 1}), 1)
    assert [case["name"] for case in first["assignment"]["suites"][0]["cases"]] == ["a"]

    def result(index, status, **attempt):
        return {"index": index, "name": "forged", "status": status, "attempts": [{"status": status, **attempt}]}

    speak(daemon, "bulletins", {"serial": 2, "lot": 1, "results": [result(0, "passed", duration_s=-1)]}, 400)
    done = {"serial": 2, "lot": 1, "results": [result(0, "failed"), result(1, "passed"), result(9, "passed")]}
    second = speak(daemon, "bulletins", done)
    daemon.process.kill()
    daemon = daemon.restarted()
    assert (speak(daemon, "bulletins", done), daemon.verdicts(1)) == (second, {"a": "failed"})
    end = speak(daemon, "bulletins", {"serial": 3, "lot": 2, "results": [result(1, "passed")]})["end"]
    assert (end["status"], end["counts"]["failed"], end["counts"]["passed"]) == ("failed", 1, 1)
    assert daemon.refusal("POST", "runs/1/rerun")[0] == 409
