"""The daemon, its API and its clients, over real HTTP on loopback."""

import contextlib
import http.client
import json
import signal
import socket
import xml.etree.ElementTree as xml

import pytest
from harness import is_alive, wait_until

MIXED = {"A.pass": "pass", "A.skip": "skip not today", "A.fail": "fail 41", "B.crash": "segv"}
HANGING = {"A.a": "pass", "A.b": "escape pids;record pids;hang", "A.c": "pass"}


class Daemon:
    def __init__(self, lab):
        self.process = lab.start("serve", "--listen", "127.0.0.1:0")
        self.url = self.process.stdout.readline().decode().split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        self.token_file = lab.folder / "state/gpu-testd/token"
        self.token = lab.env.get("GPU_TESTD_TOKEN") or self.token_file.read_text().strip()
        lab.env["GPU_TESTD_SERVER"] = self.url

    def request(self, method, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            sent = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
            connection.request(method, path if path.startswith("/") else f"/api/v1/{path}", body, sent)
            response = connection.getresponse()
            return response.status, response.getheader("Content-Type"), response.read().decode()

    def get(self, path):
        status, _, body = self.request("GET", path)
        assert status == 200, body
        return json.loads(body)

    def post_run(self, *targets, **options):
        status, _, body = self.request("POST", "runs", json.dumps({"targets": list(map(str, targets)), **options}))
        assert status == 201, body
        return json.loads(body)["id"]

    def events(self, run, **headers):
        _, content_type, body = self.request("GET", f"runs/{run}/events", **headers)
        assert content_type == "text/event-stream"
        blocks = [block for block in body.split("\n\n") if block and not block.startswith(":")]
        return [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]

    def refusal(self, *arguments, **headers):
        status, content_type, body = self.request(*arguments, **headers)
        assert (content_type, json.loads(body)["status"]) == ("application/problem+json", status)
        return status, json.loads(body)["detail"]


@pytest.fixture
def daemon(lab):
    return Daemon(lab)


def test_submit_ends_as_run_would(lab, daemon):
    lab.suite(MIXED)
    submitted, local = lab.report("submit", "-j", 1, "./suite"), lab.run("./suite")
    assert (submitted.code, submitted.verdicts) == (local.code, local.verdicts)
    assert submitted.report == lab.report("show", "--db", lab.store, 1).report == lab.report("show", 1).report
    assert "reproduce: gpu-testd run" in submitted.out
    assert [lab.call("submit", "--filter", glob, "suite").code for glob in ("A.pass", "A.skip", "Z")] == [0, 3, 2]
    assert lab.call("submit", "missing").code == 2
    assert [run["id"] for run in lab.report("runs").report["items"]] == [5, 4, 3, 2, 1]


def test_a_run_can_be_made_and_read_over_rest(lab, daemon):
    run = daemon.post_run(lab.suite(MIXED), jobs=1)
    events = daemon.events(run)
    cases = [json.loads(event["data"]) for event in events if event["event"] == "case"]
    assert sorted(case["name"] for case in cases) == sorted(MIXED)
    assert (events[-1]["event"], json.loads(events[-1]["data"])) == ("end", daemon.get(f"runs/{run}"))
    assert daemon.get(f"runs/{run}")["status"] == "failed"
    assert daemon.get(f"runs/{run}/cases") == {"items": cases, "next": None}
    assert [case["message"] for case in daemon.get(f"runs/{run}/cases?status=skipped")["items"]] == ["not today"]
    assert [event.get("id") for event in daemon.events(run, Last_Event_ID="2")] == ["3", "4", None]
    assert xml.fromstring(daemon.request("GET", f"runs/{run}/junit")[2]).get("tests") == "4"


def test_lists_come_in_pages(lab, daemon):
    def every_page(path):
        pages = [daemon.get(f"{path}?limit=2&cursor=&status=")]
        while pages[-1]["next"] is not None:
            pages.append(daemon.get(f"{path}?limit=2&cursor={pages[-1]['next']}"))
        return [page["items"] for page in pages]

    suite = lab.suite({f"A.c{number}": "pass" for number in range(4)})
    for _ in range(3):
        daemon.events(daemon.post_run(suite, jobs=1))
    assert [[run["id"] for run in page] for page in every_page("runs")] == [[3, 2], [1]]
    assert [[case["index"] for case in page] for page in every_page("runs/1/cases")] == [[0, 1], [2, 3]]


def test_a_large_run_arrives_whole(lab, daemon):
    run = lab.report("submit", lab.suite({f"A.c{number}": "pass" for number in range(2500)}))
    assert (list(run.verdicts), run.out.count("passed  ")) == ([f"A.c{number}" for number in range(2500)], 2500)


def test_cancel_stops_a_running_run_and_drops_a_queued_one(lab, daemon):
    running, queued = (int(lab.call("submit", "--detach", "-j", 1, lab.suite(HANGING)).out) for _ in range(2))
    wait_until(lambda: len(lab.pids()) == 2)
    assert [daemon.get(f"runs/{run}")["status"] for run in (running, queued)] == ["running", "queued"]
    assert [lab.call("cancel", run).code for run in (queued, running, 99)] == [0, 0, 2]
    assert [is_alive(pid) for pid in lab.pids()] == [False, False]
    assert [daemon.get(f"runs/{run}")["status"] for run in (running, queued)] == ["cancelled"] * 2
    assert lab.report("show", running).statuses == ["passed", "not_run", "not_run"]

    finished = lab.report("submit", lab.suite({"A.a": "pass"})).report["id"]
    assert daemon.refusal("POST", f"runs/{finished}/cancel")[0] == 409


def test_ctrl_c_in_submit_cancels_its_run(lab, daemon):
    client = lab.start("submit", "-j", 1, lab.suite(HANGING))
    wait_until(lambda: len(lab.pids()) == 2)
    client.send_signal(signal.SIGINT)
    assert client.wait(30) == 130
    assert daemon.get("runs/1")["status"] == "cancelled"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_daemon_that_is_stopped_leaves_no_child_and_no_run_open(lab, daemon, number):
    client = lab.start("submit", "-j", 1, lab.suite(HANGING))
    wait_until(lambda: len(lab.pids()) == 2)
    daemon.post_run(lab.folder / "suite")
    daemon.process.send_signal(number)
    daemon.process.wait(30)
    assert client.wait(30) == (143 if number == signal.SIGTERM else 3)
    wait_until(lambda: not any(map(is_alive, lab.pids())))
    assert [run["status"] for run in Daemon(lab).get("runs")["items"]] == ["interrupted"] * 2


ROUTES = [("POST", "runs"), ("POST", "runs/1/cancel"), ("GET", "runs"), ("GET", "/anything")]
ROUTES += [("GET", f"runs/1{rest}") for rest in ("", "/cases", "/events", "/junit")]


def test_every_route_but_healthz_needs_the_token(daemon):
    for method, path in ROUTES:
        for offered in (None, "Bearer", "Bearer wrong", f"Bearer {daemon.token[:-1]}", daemon.token):
            assert daemon.refusal(method, path, Authorization=offered)[0] == 401
    assert daemon.request("GET", "/healthz", Authorization=None)[0] == 200


def test_foreign_hosts_and_origins_are_refused(daemon):
    for host in ("example.test", f"127.0.0.1.example.test:{daemon.port}", "localhost.example.test", ""):
        assert daemon.refusal("GET", "runs", Host=host)[0] == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
        assert daemon.refusal("POST", "runs", "{}", Origin=origin)[0] == 403
    assert daemon.request("GET", "runs", Origin=daemon.url)[0] == 200
    assert daemon.request("GET", "runs", Host=f"localhost:{daemon.port}")[0] == 200


def test_the_token_file_is_private_and_lasts(lab, daemon):
    assert daemon.token_file.stat().st_mode & 0o777 == 0o600
    assert Daemon(lab).token == daemon.token
    daemon.token_file.write_bytes(b"\xef\xbb\xbf" + daemon.token.encode() + b"\r\n\r\n")
    assert lab.call("runs").code == 0
    daemon.token_file.chmod(0o644)
    assert "other users" in lab.call("serve", "--listen", "127.0.0.1:0").err


def test_a_token_from_the_environment_reaches_no_child(lab):
    lab.env["GPU_TESTD_TOKEN"] = "hunter2"
    daemon = Daemon(lab)
    look = lab.program("look", f"#!/bin/sh\nenv\ncat /proc/{daemon.process.pid}/environ\n")
    log = lab.report("submit", look).log("look")
    assert "FAKE_CUDA=" in log
    assert "hunter2" not in log
    assert not daemon.token_file.exists()
    lab.env["GPU_TESTD_TOKEN"] = "wrong"
    refused = lab.call("submit", look)
    assert (refused.code, "GPU_TESTD_TOKEN" in refused.err) == (3, True)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "malformed JSON"),
        ('{"targets": [', "malformed JSON"),
        ("[]", "expected an object"),
        ("{}", "no target"),
        ('{"targets": "suite"}', '"targets": expected an array'),
        ('{"targets": ["suite"], "jobs": -1}', '"jobs"'),
        ('{"targets": ["suite"], "isolate": "never"}', '"isolate"'),
        ('{"targets": ["suite"], "timeout": 1}', 'unknown field "timeout"'),
        ('{"targets": ["suite\\u0000x"]}', "NUL"),
        ('{"targets": ["missing"]}', "cannot read missing"),
        pytest.param("[" * 100000, "nested", id="deep"),
    ],
)
def test_a_bad_submission_is_refused_with_its_cause(lab, daemon, body, words):
    lab.suite({"A.a": "pass"})
    status, detail = daemon.refusal("POST", "runs", body, Content_Type="application/x-www-form-urlencoded")
    assert (status, words in detail) == (400, True), detail
    assert daemon.get("runs")["items"] == []


def test_bad_paths_and_parameters_are_refused(lab, daemon):
    daemon.events(daemon.post_run(lab.suite({"A.a": "pass"})))
    for path in ("runs/2", "runs/x", "runs/2/events", "runs/99999999999999999999/cases", "nothing"):
        assert daemon.refusal("GET", path)[0] == 404
    for path in ("runs?limit=0", "runs?cursor=x", "runs/1/cases?status=green", "runs/1/cases?limit=-1"):
        assert daemon.refusal("GET", path)[0] == 400


@pytest.mark.parametrize(("header", "status"), [("Transfer-Encoding: chunked", 411), ("Content-Length: 9999999", 413)])
def test_a_body_that_is_refused_is_not_read(daemon, header, status):
    head = f"Host: localhost\r\nAuthorization: Bearer {daemon.token}\r\n"
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=3) as connection:
        connection.sendall(f"POST /api/v1/runs HTTP/1.1\r\n{head}{header}\r\n\r\n".encode())
        assert connection.makefile("rb").read().startswith(f"HTTP/1.1 {status}".encode())


def test_a_port_in_use_and_an_absent_daemon_are_status_3(lab, daemon):
    second = lab.call("serve", "--listen", f"127.0.0.1:{daemon.port}")
    assert (second.code, "Address already in use" in second.err) == (3, True)
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    absent = lab.call("submit", lab.suite({"A.a": "pass"}))
    assert (absent.code, "gpu-testd serve" in absent.err) == (3, True)
