"""Tokens, cookies, TLS, and the limits on requests."""

import contextlib
import re
import resource
import shutil
import socket
import subprocess

import pytest
from harness import need_dashboard, wait_until
from served import Daemon, held

EXECUTE = {"POST runs", "POST runs/1/cancel", "POST runs/1/rerun", "GET uploads/1", "PUT uploads/1"}
REPORT = {
    "POST reports",
    "POST imports",
    "POST hosts/1/join",
    "POST hosts/1/bulletins",
    "GET hosts/1/report",
    "GET hosts/upload",
    "GET footprints",
    "PUT runs/1/footprints",
}
ANY = {"GET session", "POST session", "DELETE session", "GET openapi.json"}


@pytest.fixture
def daemon(lab):
    return Daemon(lab)


def guarded_routes(daemon):
    routes = [(method, re.sub(r"\{\w+\}", "1", path)) for method, path, _ in daemon.operations()]
    routes.remove(("GET", "/healthz"))
    return routes


def test_every_route_but_healthz_needs_a_token(daemon):
    for method, path in [*guarded_routes(daemon), ("GET", "/anything")]:
        for offered in (None, "Bearer", f"Bearer {daemon.token[:-1]}", daemon.token):
            assert daemon.refusal(method, path, Authorization=offered)[0] == 401
    assert daemon.refusal("GET", f"runs?token={daemon.token}", Authorization=None)[0] == 401
    assert daemon.request("GET", "/healthz", Authorization=None).status == 200


def test_every_route_refuses_the_wrong_scope(daemon):
    tokens = {scope: daemon.new_token(scope, scope) for scope in ("read", "report", "execute")}
    for method, path in guarded_routes(daemon):
        route = f"{method} {path.removeprefix('/api/v1/')}"
        statuses = {
            scope: daemon.request(method, path, Authorization=f"Bearer {token}").status
            for scope, token in tokens.items()
        }
        wanted = (
            {"read", "report"}
            if route in EXECUTE
            else {"read"}
            if route in REPORT
            else set()
            if route in ANY
            else {"report"}
        )
        assert {scope for scope, status in statuses.items() if status in (401, 403)} == wanted, route


def test_a_named_token_is_kept_hashed_and_ends_when_it_is_revoked(lab, daemon):
    token = daemon.new_token("ci", "read", "report")
    bearer = {"Authorization": f"Bearer {token}"}
    cookie = daemon.request("POST", "session", **bearer).headers["Set-Cookie"].partition(";")[0]
    by_cookie = {"Authorization": None, "Cookie": f"other=1; {cookie}"}
    assert daemon.request("GET", "session", **by_cookie).json == lab.report("token", "list").report["items"][0]
    assert daemon.request("GET", "session", **bearer).json["scopes"] == ["read", "report"]
    stored = b"".join(path.read_bytes() for path in lab.store.parent.glob("results.db*"))
    assert (token.encode() in stored, cookie.partition("=")[2].encode() in stored, token in cookie) == (False,) * 3

    for wrong in (
        ["create", "ci", "--scope=read"],
        ["create", "x"],
        ["create", "a b", "--scope=read"],
        ["revoke", "x"],
    ):
        assert lab.call("token", *wrong).code == 2
    lab.env["GPU_TESTD_TOKEN"] = token
    refused = lab.call("submit", lab.suite({"A.a": "pass"}))
    assert (refused.code, "lacks the scope execute" in refused.err) == (3, True)
    assert lab.call("token", "revoke", "ci").code == 0
    assert [daemon.refusal("GET", "runs", **headers)[0] for headers in (bearer, by_cookie)] == [401, 401]


def test_a_token_in_a_pages_address_is_traded_for_a_cookie(daemon):
    answer = daemon.request("GET", f"/runs/7?a=%3Cb&token={daemon.token}&c=d", Authorization=None)
    assert (answer.status, answer.headers["Location"]) == (303, "/runs/7?a=%3Cb&c=d")
    cookie, *attributes = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Strict"} <= set(attributes)
    wrong = daemon.request("GET", "/?token=wrong", Authorization=None)
    assert (wrong.headers["Location"], wrong.headers["Set-Cookie"]) == ("/?refused=1", None)
    assert daemon.request("GET", "/runs/7", Authorization=None).status == 401

    def status(method, path, **headers):
        return daemon.request(method, path, Authorization=None, Cookie=cookie, **headers).status

    assert status("GET", "runs") == 200
    origins = (daemon.url, None, "http://127.0.0.1:1")
    assert [status("POST", "runs/7/cancel", Origin=origin) for origin in origins] == [404, 403, 403]
    assert status("POST", "runs", Origin=daemon.url) == 403


def test_signing_out_ends_that_cookie_alone_and_for_good(daemon):
    one, other = (daemon.request("POST", "session").headers["Set-Cookie"].partition(";")[0] for _ in range(2))
    assert daemon.request("DELETE", "session", Authorization=None, Cookie=one, Origin=daemon.url).status == 204
    daemon.process.kill()
    daemon = daemon.restarted()
    assert [daemon.request("GET", "runs", Authorization=None, Cookie=each).status for each in (one, other)] == [
        401,
        200,
    ]


def test_a_browser_gets_the_page_for_an_unknown_address_and_a_program_a_problem(daemon):
    need_dashboard()
    page = daemon.request("GET", "/nope", Accept="text/html,*/*")
    assert (page.status, page.body) == (404, daemon.request("GET", "/").body)
    assert daemon.request("GET", "/nope?token=x", Accept="text/html").headers["Location"] is None
    assert daemon.refusal("GET", "/nope")[0] == daemon.refusal("GET", "nope", Accept="text/html")[0] == 404


@pytest.mark.parametrize("query", ["tag=1&branch=2&tag=3", "tag=1&tag=1", "tag=1&%74ag=2"])
def test_a_repeated_parameter_is_refused(daemon, query):
    assert daemon.refusal("GET", f"runs?{query}") == (400, "tag is given twice")


def test_foreign_hosts_and_origins_are_refused(daemon):
    for host in ("example.test", f"127.0.0.1.example.test:{daemon.port}", "localhost.example.test", ""):
        assert daemon.refusal("GET", "runs", Host=host)[0] == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1"):
        assert daemon.refusal("POST", "runs", "{}", Origin=origin)[0] == 403
    assert daemon.request("GET", "runs", Origin=daemon.url).status == 200
    assert daemon.request("GET", "runs", Host=f"localhost:{daemon.port}").status == 200


def test_behind_a_proxy_any_host_name_will_do_but_not_any_origin(lab):
    daemon = Daemon(lab, "--behind-proxy")
    answer = daemon.request("POST", "session", Host="ci.test", Origin="https://ci.test", X_Forwarded_Proto="https")
    assert (answer.status, answer.headers["Set-Cookie"].endswith("; Secure")) == (204, True)
    assert daemon.refusal("POST", "session", Host="ci.test", Origin="https://other.test")[0] == 403


def test_listening_beyond_loopback_needs_tls_or_a_proxy(lab):
    # The unsafe token file ends each daemon before it binds.
    token_file = lab.folder / "state/gpu-testd/token"
    token_file.parent.mkdir(parents=True)
    token_file.write_text("secret")
    token_file.chmod(0o644)
    for options, words in (
        ([], "not a loopback address"),
        (["--tls-cert", "a.pem"], "go together"),
        (["--tls-cert", "a.pem", "--tls-key", "b.pem"], "cannot use a.pem as a PEM certificate: No such file"),
        (["--behind-proxy"], "other users"),
    ):
        assert words in lab.call("serve", "--listen", "0.0.0.0:0", *options).err


@pytest.mark.skipif(not shutil.which("openssl"), reason="there is no openssl to make a certificate")
def test_under_tls_clients_check_the_certificate(lab):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *subject], cwd=lab.folder, check=True, capture_output=True)
    daemon = Daemon(lab, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    suite = lab.suite({f"A.c{number}": "print " + "x" * 2000 for number in range(300)})
    untrusted = lab.call("submit", suite)
    assert (untrusted.code, "GPU_TESTD_CA_FILE" in untrusted.err) == (3, True)
    lab.env["GPU_TESTD_CA_FILE"] = str(lab.folder / "cert.pem")
    assert lab.report("submit", suite).statuses == ["passed"] * 300
    assert "not trusted" in lab.call("runs", "--server", f"https://localhost:{daemon.port}").err
    assert lab.call("runs", "--server", f"http://127.0.0.1:{daemon.port}").code == 3
    assert daemon.request("POST", "session", Origin=daemon.url).headers["Set-Cookie"].endswith("; Secure")


def test_the_token_file_is_private_and_lasts(lab, daemon):
    assert daemon.token_file.stat().st_mode & 0o777 == 0o600
    assert Daemon(lab).token == daemon.token
    daemon.token_file.write_bytes(b"\xef\xbb\xbf" + daemon.token.encode() + b"\r\n\r\n")
    assert lab.call("runs").code == 0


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


def test_a_connection_whose_body_was_not_read_is_said_to_close(daemon):
    assert daemon.request("POST", "session", "{}").headers["Connection"] == "close"
    assert daemon.request("POST", "session").headers["Connection"] is None


def test_a_request_past_a_limit_is_refused_before_its_body_is_read(daemon):
    head = f"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {daemon.token}\r\n"
    for headers, statuses in (
        ("Transfer-Encoding: chunked", [411]),
        ("Content-Length: -1", [411, 400]),  # Newer releases of the library refuse this themselves.
        ("Expect: 100-continue\r\nContent-Length: 9999999", [413]),
        ("\r\n".join([f"Filler: {'x' * 8000}"] * 9), [400]),
    ):
        with socket.create_connection(("127.0.0.1", daemon.port), timeout=8) as connection:
            connection.sendall(f"{head}{headers}\r\n\r\n".encode())
            assert int(connection.makefile("rb").read().split()[1]) in statuses


def test_streams_and_stalled_clients_leave_room_for_others(lab):
    # That allows 200 connections, 100 of them streams.
    daemon = Daemon(lab, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (400, 400)))
    run = daemon.post_run(held(lab))
    with contextlib.ExitStack() as stack:
        connections = [
            stack.enter_context(contextlib.closing(daemon.send("GET", f"runs/{run}/events"))) for _ in range(100)
        ]
        streams = [connection.getresponse() for connection in connections]
        assert daemon.refusal("GET", f"runs/{run}/events")[0] == 503
        stalled = [
            stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), timeout=5)) for _ in range(250)
        ]
        assert daemon.get("runs")["items"][0]["id"] == run
        assert stalled[0].recv(1) == b""
        (lab.folder / "go").touch()
        assert all(b"event: end" in stream.read() for stream in streams)
    wait_until(lambda: daemon.metric("gpu_testd_watchers") == 0)
