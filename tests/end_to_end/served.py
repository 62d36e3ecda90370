"""A real daemon on loopback, and plain HTTP to it."""

import contextlib
import http.client
import json
import ssl
from dataclasses import dataclass
from pathlib import Path

from harness import PATIENCE

MIXED = {"A.pass": "pass", "A.skip": "skip not today", "A.fail": "fail 41", "B.crash": "segv"}
HANGING = {"A.a": "pass", "A.b": "escape pids;record pids;hang", "A.c": "pass"}


def held(lab, name="held"):
    """A program that notes its start in `started`, and passes once there is a file `go`."""
    script = f"echo {name} >> {lab.folder}/started\nwhile [ ! -e {lab.folder}/go ]; do sleep 0.02; done"
    return lab.program(name, f"#!/bin/sh\n{script}\n")


def started(lab):
    path = lab.folder / "started"
    return path.read_text().split() if path.exists() else []


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Daemon:
    def __init__(self, lab, *options, port=0, **popen):
        self.lab = lab
        self.options = options
        self.process = lab.start("serve", "--listen", f"127.0.0.1:{port}", *options, **popen)
        announcement = self.process.stdout.readline().decode()
        assert announcement, self.process.stderr.read()
        self.url = announcement.split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        self.token_file = lab.folder / "state/gpu-testd/token"
        self.token = lab.env.get("GPU_TESTD_TOKEN") or self.token_file.read_text().strip()
        self.depot = Path(f"{lab.store}-depot")
        lab.env["GPU_TESTD_SERVER"] = self.url

    def restarted(self):
        self.process.wait(30)
        return Daemon(self.lab, *self.options, port=self.port)

    def connect(self):
        if self.url.startswith("https"):
            context = ssl.create_default_context(cafile=self.lab.env["GPU_TESTD_CA_FILE"])
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=context)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def send(self, method, path, body=None, **headers):
        """The connection, with its response still to be read."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        sent = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
        connection = self.connect()
        try:
            connection.request(method, path if path.startswith("/") else f"/api/v1/{path}", body, sent)
        except OSError:
            connection.close()
            raise
        return connection

    def request(self, *arguments, **headers):
        with contextlib.closing(self.send(*arguments, **headers)) as connection:
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path):
        answer = self.request("GET", path)
        assert answer.status == 200, answer.body
        return answer.json

    def post_run(self, *targets, **options):
        answer = self.request("POST", "runs", json.dumps({"targets": list(map(str, targets)), **options}))
        assert answer.status == 201, answer.body
        return answer.json["id"]

    def end(self, run):
        return self.get(f"runs/{run}/end?timeout_s=100")

    def statuses(self):
        return [run["status"] for run in reversed(self.get("runs?limit=1000")["items"])]

    def verdicts(self, run):
        return {case["name"]: case["status"] for case in self.get(f"runs/{run}/cases")["items"]}

    def events(self, run, query="", **headers):
        answer = self.request("GET", f"runs/{run}/events{query}", **headers)
        assert answer.headers["Content-Type"] == "text/event-stream"
        blocks = [block for block in answer.body.decode().split("\n\n") if block and not block.startswith(":")]
        return [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]

    def refusal(self, *arguments, **headers):
        answer = self.request(*arguments, **headers)
        assert (answer.headers["Content-Type"], answer.json["status"]) == ("application/problem+json", answer.status)
        return answer.status, answer.json["detail"]

    def metric(self, name):
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        (value,) = [line.rpartition(" ")[2] for line in lines if line.startswith(f"{name} ")]
        return float(value)

    def new_token(self, name, *scopes):
        made = self.lab.call("token", "create", name, *(f"--scope={scope}" for scope in scopes))
        assert made.code == 0, made.err
        return made.out.strip()

    def operations(self):
        paths = self.get("openapi.json")["paths"]
        return [(method.upper(), path, paths[path][method]) for path in paths for method in paths[path]]
