"""A failure is shown and stored at once, though its reruns are yet to come."""

import contextlib
import json

import pytest
from harness import wait_until
from served import Daemon

HELD = "shell until test -e go%3b do sleep 0.02%3b done"
CASES = {"A.a": "set dirty", "A.b": "if dirty;fail no", "A.c": HELD}


@pytest.mark.parametrize("arrange", ["suite", "discovered"])
def test_it_is_in_the_terminal_and_the_store_and_outlives_a_kill(lab, arrange):
    driver = lab.start("run", "-j", 1, getattr(lab, arrange)(CASES))
    assert [driver.stdout.readline().split()[0] for _ in range(2)] == [b"passed", b"failed"]
    shown = wait_until(lambda: (run := lab.report("show")).report["counts"]["failed"] and run)
    assert (shown.report["status"], shown["A.b"]["confirming"]) == ("running", True)
    driver.kill()
    driver.wait()
    run = lab.report("show")
    assert (run.statuses, run["A.b"]["confirming"]) == (["passed", "failed", "not_run"], False)


def test_the_verdict_takes_its_place_in_the_api(lab):
    daemon = Daemon(lab)
    run = daemon.post_run(lab.discovered(CASES), jobs=1)
    with contextlib.closing(daemon.send("GET", f"runs/{run}/events")) as connection:
        lines = (line.decode().strip() for line in connection.getresponse())
        last_id = next(line for line in lines if line.startswith("id: 2"))
        assert (last_id, next(lines)) == ("id: 2-2", "event: confirming")
        assert daemon.verdicts(run) == {"A.a": "passed", "A.b": "failed"}
        assert [failure["confirming"] for failure in daemon.get(f"runs/{run}/failures")["items"]] == [True]
        (lab.folder / "go").touch()
        verdicts = [json.loads(next(lines)[6:]) for line in lines if line == "event: case"]
    assert sorted((case["name"], case["status"]) for case in verdicts) == [("A.b", "passed"), ("A.c", "passed")]

    ended = daemon.end(run)
    assert (ended["status"], ended["counts"]["passed"], ended["new_failures"]) == ("passed", 3, 0)
    assert (len(daemon.get(f"runs/{run}/cases")["items"]), daemon.get(f"runs/{run}/failures")["items"]) == (3, [])
    resumed = [
        json.loads(event["data"]) for event in daemon.events(run, Last_Event_ID="2-2") if event["event"] == "case"
    ]
    assert [case["name"] for case in resumed] == ["A.b", "A.c"]
