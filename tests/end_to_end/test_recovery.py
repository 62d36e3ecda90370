"""What is left when the daemon is stopped or killed. KILLS=100 in the environment runs the long form."""

import contextlib
import http.client
import itertools
import json
import os
import random
import resource
import select
import signal
import socket
import socketserver
import sqlite3
import threading
import time

import pytest
from harness import is_alive, wait_until
from served import HANGING, Daemon, held, started
from test_store import query


def integrity(lab):
    with contextlib.closing(sqlite3.connect(lab.store)) as database:
        return database.execute("PRAGMA integrity_check").fetchall()


def test_after_a_kill_the_cut_run_is_interrupted_and_the_queue_goes_on(lab):
    daemon = Daemon(lab, "--max-runs", 1)
    cut = lab.start("submit", "-j", 1, lab.suite(HANGING))
    wait_until(lambda: len(lab.pids()) == 2 and daemon.verdicts(1))
    queued = lab.start(
        "submit", "--env", "WORD=kept-on-disk", lab.program("check", '#!/bin/sh\ntest "$WORD" = kept-on-disk\n')
    )
    wait_until(lambda: daemon.metric("gpu_testd_watchers") == 2)
    daemon.process.kill()
    wait_until(lambda: not any(map(is_alive, lab.pids())))
    assert [run["status"] for run in lab.report("runs", "--db", lab.store).report["items"]] == ["queued", "interrupted"]

    daemon = daemon.restarted()
    assert (cut.wait(30), queued.wait(30)) == (3, 0)
    assert daemon.verdicts(1) == {"A.a": "passed", "A.b": "not_run", "A.c": "not_run"}
    shown = cut.stdout.read().decode()
    assert [shown.count(name) for name in HANGING] == [1, 1, 1]


def test_submit_gives_up_on_a_daemon_that_stays_away(lab):
    daemon = Daemon(lab)
    client = lab.start("submit", "--reconnect", 0.1, held(lab))
    wait_until(lambda: daemon.metric("gpu_testd_watchers") == 1)
    daemon.process.kill()
    assert (client.wait(30), b"before run 1 was over" in client.stderr.read()) == (3, True)


def test_a_client_gives_up_on_a_relay_that_cuts_every_stream_short(lab):
    daemon = Daemon(lab)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", daemon.port)) as upstream:
                room = 700
                while room > 0:
                    (source, *_), _, _ = select.select([self.request, upstream], [], [])
                    if not (part := source.recv(room if source is upstream else 65536)):
                        return
                    room -= len(part) if source is upstream else 0
                    (self.request if source is upstream else upstream).sendall(part)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02]).start()
        url = f"http://127.0.0.1:{relay.server_address[1]}"
        try:
            result = lab.call("submit", "--reconnect", 0.3, "--server", url, lab.suite({"A.a": "pass"}))
        finally:
            relay.shutdown()
    assert (result.code, "before run 1 was over" in result.err) == (3, True)


def test_sigterm_lets_a_run_finish_and_leaves_the_queue_for_the_next_start(lab):
    daemon = Daemon(lab, "--max-runs", 1)
    client = lab.start("submit", held(lab, "one"))
    wait_until(lambda: started(lab) and daemon.metric("gpu_testd_watchers") == 1)
    daemon.post_run(held(lab, "two"))
    daemon.process.terminate()
    assert b"waiting" in daemon.process.stderr.readline()
    (lab.folder / "go").touch()
    assert (client.wait(30), daemon.process.wait(30), started(lab)) == (0, 0, ["one"])
    assert daemon.restarted().end(2)["status"] == "passed"


@pytest.mark.parametrize(
    ("number", "drain", "twice"), [(signal.SIGINT, 600, 0), (signal.SIGTERM, 0.1, 0), (signal.SIGTERM, 600, 1)]
)
def test_a_run_is_interrupted_by_sigint_by_a_second_signal_and_after_the_drain(lab, number, drain, twice):
    daemon = Daemon(lab, "--drain", drain)
    client = lab.start("submit", "-j", 1, lab.suite({"A.a": "record pids;hang"}))
    wait_until(lambda: lab.pids() and daemon.metric("gpu_testd_watchers") == 1)
    daemon.process.send_signal(number)
    if twice:
        daemon.process.stderr.readline()
        daemon.process.send_signal(number)
    assert (daemon.process.wait(30), client.wait(30)) == (0, 128 + number)
    assert not any(map(is_alive, lab.pids()))


def test_a_run_that_has_waited_long_goes_before_a_higher_priority(lab):
    daemon = Daemon(lab, "--max-runs", 1)
    for name, priority in (("first", 100), ("old", 0), ("urgent", 30)):
        daemon.post_run(held(lab, name), priority=priority)
    wait_until(lambda: started(lab))
    daemon.process.kill()
    with contextlib.closing(sqlite3.connect(lab.store)) as database, database:
        database.execute("UPDATE runs SET created_at = created_at - 3600000 WHERE id = 2")
    assert [run["id"] for run in daemon.restarted().get("queue")["items"]] == [2, 3]


def test_a_full_disk_ends_the_run_with_status_3_and_leaves_the_store_whole(lab):
    lab.run(lab.suite({"A.a": "pass"}))
    limit = lab.store.stat().st_size + 400_000
    daemon = Daemon(lab, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    noisy = [lab.program(f"noisy{number}", "#!/bin/sh\nhead -c 100000 /dev/urandom\nexit 1\n") for number in range(12)]
    assert lab.call("submit", *noisy).code == 3
    daemon.process.kill()
    assert (daemon.restarted().verdicts(1), integrity(lab)) == ({"A.a": "passed"}, [("ok",)])


def test_random_kills_lose_nothing_that_was_acknowledged(lab):
    chance = random.Random(6)
    cases = {f"A.c{number}": "sleep 2" if number % 10 else "fail no" for number in range(30)}
    request = json.dumps({"targets": [str(lab.suite(cases))], "jobs": 1})
    keys = (f"key-{number}" for number in itertools.count())
    acknowledged, seen, unanswered = {}, {}, []

    def submit(daemon, key):
        unanswered.append(key)
        acknowledged[key] = daemon.request("POST", "runs", request, Idempotency_Key=key).json["id"]
        unanswered.remove(key)

    def use(daemon):
        with contextlib.suppress(OSError, http.client.HTTPException, json.JSONDecodeError):
            while True:
                submit(daemon, unanswered.pop() if unanswered else next(keys))
                # It keeps the queue short, but seldom empty.
                while len(open_runs := daemon.get("queue")["items"]) > 3:
                    run = open_runs[0]["id"]
                    seen.setdefault(run, {}).update(daemon.verdicts(run))

    daemon = Daemon(lab, "--max-runs", 2)
    for _ in range(int(os.environ.get("KILLS", 5))):
        user = threading.Thread(target=use, args=[daemon])
        user.start()
        time.sleep(chance.uniform(0, chance.choice([0.02, 0.4])))
        daemon.process.kill()
        user.join()
        daemon = daemon.restarted()
        assert integrity(lab) == [("ok",)]

    for key in [*unanswered, next(keys)]:
        submit(daemon, key)
    assert sorted(acknowledged.values()) == list(range(1, daemon.get("runs")["items"][0]["id"] + 1))
    for key, number in acknowledged.items():
        run, verdicts = daemon.end(number), daemon.verdicts(number)
        assert daemon.request("POST", "runs", request, Idempotency_Key=key).json == {"id": number}
        assert run["status"] in ("failed", "interrupted")
        assert len(verdicts) == run["total"] == sum(run["counts"].values())
        assert seen.get(number, {}).items() <= verdicts.items()
        for name, status in verdicts.items():
            right = "passed" if cases[name] == "sleep 2" else "failed"
            assert status == right or (status, run["status"]) == ("not_run", "interrupted")


def test_a_run_of_a_process_in_a_container_that_is_gone_is_interrupted(lab):
    driver = lab.start("run", lab.suite({"A.a": "record pids;hang"}))
    wait_until(lab.pids)
    # Another container has its own name, and its own numbers for processes.
    query(lab.store, "UPDATE runs SET owner = 'pod-1/boot/1/1/1'")
    assert lab.report("show").report["status"] == "running"
    driver.kill()
    driver.wait()
    assert lab.report("show").report["status"] == "interrupted"
