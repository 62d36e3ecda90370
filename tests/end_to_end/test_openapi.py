"""Holds the OpenAPI document against what the daemon really answers, on every route."""

import hashlib
import json
import re
import subprocess
import sys

import pytest
from harness import BINARY, ROOT, python_of
from served import MIXED, Daemon, held

JUNIT = '<testsuite name="old"><testcase classname="A" name="b" time="1"/></testsuite>'

# jsonschema has no build for the Python that runs these tests.
VALIDATE = """
import json, sys
from jsonschema import Draft202012Validator as Validator
components, checks = json.load(sys.stdin)
for schema in components["schemas"].values():
    Validator.check_schema(schema)
for schema, value in checks:
    Validator({**schema, "components": components}).validate(value)
"""


def closed(schema):
    """The same schema, allowing no field that it does not name."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    made = {key: closed(value) for key, value in schema.items()}
    return {**made, "unevaluatedProperties": False} if "$ref" in made else made


def benchmarks(seconds):
    rows = [
        {
            "name": "copy",
            "run_type": "iteration",
            "iterations": 9,
            "real_time": seconds,
            "cpu_time": seconds,
            "time_unit": "s",
        }
    ]
    return json.dumps({"context": {"host_name": "box"}, "benchmarks": rows})


def test_every_route_answers_as_the_document_says(lab):
    lab.fake_gpus(2)
    daemon = Daemon(lab)
    document = daemon.get("openapi.json")
    report = document["components"]["schemas"]["Report"]
    components = closed(document["components"])
    components["schemas"]["Report"]["allOf"] = report["allOf"]
    checks = []
    untried = {(method, path): operation for method, path, operation in daemon.operations()}
    operations = dict(untried)

    def check(content, value):
        checks.append([closed(content.get("schema", {})), value])

    def call(method, target, body=None, status=200):
        path, _, query = (target if target.startswith("/") else f"/api/v1/{target}").partition("?")
        (key,) = [
            key for key in operations if key[0] == method and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", key[1]), path)
        ]
        operation = operations[key]
        named = {parameter["name"] for parameter in operation["parameters"]}
        assert {*re.findall(r"(\w+)=", query), *re.findall(r"\{(\w+)\}", key[1])} <= named
        if isinstance(body, dict):
            check(operation["requestBody"]["content"]["application/json"], body)
        answer = daemon.request(method, target, json.dumps(body) if isinstance(body, dict) else body)
        assert answer.status == status, (target, answer.body)
        contents = operation["responses"][str(status) if status < 400 else "default"]["content"]
        untried.pop(key, None)
        if status == 204:
            return None
        media_type = answer.headers["Content-Type"].partition(";")[0]
        assert media_type in contents
        if not media_type.endswith("json"):
            return answer.body
        check(contents[media_type], answer.json)
        assert answer.json.get("items", True), f"{target} has nothing to check"
        return answer.json

    for commit, cases in (("c1", dict.fromkeys(MIXED, "pass")), ("c2", MIXED)):
        suite = lab.suite({**cases, "G.trap": "artifact a.txt;property 1;gpu trap"})
        run = call("POST", "runs", {"targets": [str(suite)], "project": "p", "commit": commit, "env": []}, 201)["id"]
        call("GET", f"runs/{run}/end")
    call("GET", "runs/2/rerun")
    call("POST", "runs/2/rerun?only=failed", status=201)
    daemon.end(3)
    lab.suite(dict.fromkeys(MIXED, "pass"))
    call("GET", f"runs/{daemon.post_run(suite, project='p', commit='c2')}/end")
    for rest in ("", "/cases", "/cases/2", "/cases/2/log", "/index", "/failures", "/timeline", "/junit", "/events"):
        call("GET", f"runs/2{rest}")
    call("GET", "runs/2/cases/4/artifact?name=a.txt")
    for form in ("junit", "csv", "markdown"):
        call("GET", f"runs/2/export?format={form}")
    call("POST", "reports", call("GET", "runs/2/export"))
    call("POST", "imports?project=q", JUNIT, 201)
    base, candidate = (
        call("POST", f"imports?project=q&commit=c{time}", benchmarks(time), 201)["id"] for time in (1, 2)
    )
    assert call("GET", f"compare?base={base}&candidate={candidate}")["comparisons"][0]["change"] == 1
    for target in (
        "runs?project=p",
        "projects",
        "history?name=A.fail",
        "flakiest?project=p",
        "slowest?project=p",
        "changes?base=1&candidate=2",
    ):
        call("GET", target)
    for target in (
        "benchmarks",
        "times?project=q",
        "series?name=copy",
        "devices",
        "session",
        "openapi.json",
        "/metrics",
        "/healthz",
    ):
        call("GET", target)
    daemon.end(daemon.post_run(lab.suite(MIXED), project="s"))
    call("GET", "skips?project=s")

    waiting = daemon.post_run(held(lab))
    call("GET", "queue")
    call("GET", f"runs/{waiting}/end?timeout_s=0", status=202)
    call("POST", f"runs/{waiting}/cancel")
    upload = f"uploads/{hashlib.sha256(bytes(1024)).hexdigest()}"
    call("GET", upload, status=404)
    call("PUT", upload, bytes(1024), 201)
    call("GET", upload)
    host = f"hosts/{'t' * 32}"
    machine = {"host": "box", "project": "p"}
    opening = {"request": {"join": "k"}, "arrival": {"machine": machine}, "upload": upload.partition("/")[2]}
    admission = call("POST", f"hosts/{'o' * 32}/join", json.dumps(opening))
    proposal = {"matched": 1, "suites": [{"name": "s", "cases": [{"name": "a"}]}]}
    call("POST", f"{host}/join", json.dumps({**opening, "upload": "", "proposal": proposal}))
    assert call("POST", f"{host}/bulletins", json.dumps({"serial": 1}))["assignment"]
    call("GET", f"runs/{admission['run']}/hosts")
    call("GET", f"{host}/report")
    owner, daemon.token = daemon.token, admission["token"]
    assert call("GET", "hosts/upload") == bytes(1024)
    daemon.token = owner
    call("PUT", "runs/1/footprints", call("GET", "footprints?keys=a&project=p&branch=main"))
    call("POST", "session", status=204)
    call("DELETE", "session", status=204)
    assert not untried
    subprocess.run([python_of("tools"), "-c", VALIDATE], input=json.dumps([components, checks]).encode(), check=True)


def test_the_dashboard_s_types_are_those_of_the_document():
    if not (ROOT / "web").exists():
        pytest.skip("the archive of tests has no sources of the dashboard")
    made = subprocess.check_output([sys.executable, ROOT / "scripts/api_types.py", BINARY], text=True)
    assert (ROOT / "web/src/api/schema.ts").read_text() == made, "run scripts/api_types.py"
