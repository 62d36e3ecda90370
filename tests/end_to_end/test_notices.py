"""The daemon's webhook, and its metrics by project."""

import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness import wait_until
from served import Daemon


@pytest.fixture
def hook(lab):
    """A receiver that fails its first call. Gives the list of what it has accepted since."""
    calls = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            signature = "sha256=" + hmac.new(b"shared", body, "sha256").hexdigest()
            calls.append(json.loads(body) if self.headers["X-GPU-Testd-Signature"] == signature else None)
            self.send_response(503 if len(calls) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        lab.env.update(GPU_TESTD_WEBHOOK=f"http://127.0.0.1:{server.server_port}/x", GPU_TESTD_WEBHOOK_SECRET="shared")
        yield lambda: calls[1:]
        server.shutdown()


def test_a_branch_that_breaks_and_recovers_gets_one_notice_each(lab, hook):
    daemon = Daemon(lab)

    def run(action, **options):
        suite = lab.suite({"A.ok": "getenv GPU_TESTD_WEBHOOK_SECRET", "A.<!here>": action})
        return daemon.end(daemon.post_run(suite, project="sorting", branch="main", **options))["id"]

    run("pass")
    broken = run("fail no")
    run("fail no")
    run("fail no", filters=["A.ok"])
    mended = run("pass")
    wait_until(lambda: len(hook()) == 2)
    assert [(each["event"], each["branch"], each["run"]) for each in hook()] == [
        ("broke", "main", broken),
        ("recovered", "main", mended),
    ]
    assert hook()[0]["text"].startswith("sorting main broke") and hook()[0]["text"].endswith("- A.&lt;!here&gt;")
    assert "(unset)" in daemon.get("runs/1/cases/0")["attempts"][0]["log"]
    assert daemon.metric('gpu_testd_project_runs_total{project="sorting",status="failed"}') == 2


def test_a_reported_run_tells_of_its_tag(lab, hook):
    daemon = Daemon(lab, "--db", lab.folder / "daemon.db")
    lab.run("--report-to", daemon.url, "--tag", "nightly", lab.suite({"A.a": "fail no"}))
    assert [(each["event"], each["tag"], each["cases"]) for each in wait_until(hook)] == [("broke", "nightly", ["A.a"])]


def test_a_joined_run_that_passes_in_a_later_attempt_has_recovered(lab, hook):
    Daemon(lab)
    for told, action in enumerate(("fail no", "pass"), 1):
        lab.run("--join", "key", "--branch", "main", lab.suite({"A.a": action}))
        wait_until(lambda count=told: len(hook()) == count)
    assert [(each["event"], each["run"]) for each in hook()] == [("broke", 1), ("recovered", 1)]


def test_a_webhook_needs_a_secret(lab):
    assert "needs GPU_TESTD_WEBHOOK_SECRET" in lab.call("serve", "--webhook", "http://127.0.0.1:1/").err
