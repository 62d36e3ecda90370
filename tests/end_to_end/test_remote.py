"""Building in one place and running in another, and reporting runs to a central daemon."""

import hashlib
import http.server
import io
import json
import os
import shutil
import subprocess
import tarfile
import threading

import pytest
from harness import wait_until
from served import MIXED, Daemon, held, started

PUTS = 'gpu_testd_http_requests_total{route="/api/v1/uploads/{hash}",code="201"}'


@pytest.fixture
def daemon(lab):
    return Daemon(lab)


def entry(name, data=b"", **fields):
    made = tarfile.TarInfo(name)
    made.size, made.mode = len(data), 0o755
    for field, value in fields.items():
        setattr(made, field, value)
    return made, io.BytesIO(data)


def tar(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for each in entries:
            archive.addfile(*each)
    return out.getvalue()


def put(daemon, body):
    return daemon.request("PUT", f"uploads/{hashlib.sha256(body).hexdigest()}", body)


def test_an_upload_runs_in_a_fresh_copy_and_is_sent_once(lab, daemon):
    build = lab.folder / "build"
    (build / "d\u00e4ta").mkdir(parents=True)
    (build / "d\u00e4ta/input").write_text("forty-two")
    (build / "link").symlink_to(build / "d\u00e4ta/input")
    lab.program("build/check", "#!/bin/sh\npwd -P; readlink -f link; cat link; echo spoilt > link; chmod 0 d*ta\n")
    for target in ("build/check", "check"):
        folder, link, text = lab.report("submit", "--upload", "build", target).log("check").split()
        assert (folder.startswith(str(daemon.depot)), link, text) == (True, f"{folder}/d\u00e4ta/input", "forty-two")
        os.utime(build / "check", (1, 1))
    assert daemon.metric(PUTS) == 1
    (build / "d\u00e4ta/input").write_text("changed")
    assert lab.report("submit", "--upload", "build", "check").log("check").endswith("changed")
    wait_until(lambda: not list((daemon.depot / "runs").iterdir()))
    assert "not in the uploaded folder" in lab.call("submit", "--upload", "build", lab.suite(MIXED)).err


@pytest.mark.skipif(not shutil.which("ctest"), reason="there is no ctest")
def test_an_uploaded_ctest_folder_runs_where_it_is_unpacked(lab):
    daemon = Daemon(lab, "--max-runs", 1)
    build = lab.folder / "build"
    build.mkdir()
    lab.program("build/check", "#!/bin/sh\n")
    (build / "CTestTestfile.cmake").write_text(f'add_test(check "{build}/check")\n')
    daemon.post_run(held(lab))
    run = int(lab.call("submit", "--detach", "--upload", "build").out)
    shutil.rmtree(build)
    (lab.folder / "go").touch()
    assert (daemon.end(run)["status"], daemon.verdicts(run)) == ("passed", {"check": "passed"})


@pytest.mark.skipif(not shutil.which("meson"), reason="there is no meson")
def test_an_uploaded_meson_folder_runs_where_it_is_unpacked(lab, daemon):
    lab.program("check.in", '#!/bin/sh\necho "$0"\n')
    copy = "configure_file(input: 'check.in', output: 'check', copy: true)"
    (lab.folder / "meson.build").write_text(f"project('p')\ntest('check', find_program({copy}))\n")
    subprocess.run(["meson", "setup", "build"], cwd=lab.folder, check=True, capture_output=True)
    assert lab.report("submit", "--upload", "build").log("check") == f"{daemon.depot}/runs/1/check\n"


def test_an_archive_that_is_unsound_is_refused_and_not_kept(lab, daemon):
    huge = entry("huge", size=17 << 30)[0].tobuf(tarfile.GNU_FORMAT)
    for body, words in (
        (tar(entry("../out")), "leads out"),
        (tar(entry(f"{lab.folder}/out")), "leads out"),
        (tar(entry("twin", type=tarfile.LNKTYPE, linkname="../../../results.db")), "leads out"),
        (tar(entry("pipe", type=tarfile.FIFOTYPE)), "not a file"),
        (huge + bytes(1024), "at most 16 GiB"),
        (tar(entry("cut", b"x" * 5000))[:2000], "not a tar archive"),
        (b"plain text", "not a tar archive"),
    ):
        answer = put(daemon, body)
        assert (answer.status, words in answer.json["detail"]) == (400, True), answer.body
    assert "SHA-256 of the upload is" in daemon.refusal("PUT", f"uploads/{'0' * 64}", tar(entry("a")))[1]
    assert list((daemon.depot / "uploads").iterdir()) == []


def test_nothing_is_unpacked_through_a_link(lab, daemon):
    (lab.folder / "outside").mkdir()
    link = entry("link", type=tarfile.SYMTYPE, linkname=str(lab.folder / "outside"))
    upload = put(daemon, tar(link, entry("link/check", b"#!/bin/sh\n"))).json["hash"]
    assert daemon.end(daemon.post_run("link/check", upload=upload))["status"] == "error"
    assert list((lab.folder / "outside").iterdir()) == []


def test_old_uploads_are_evicted_unless_a_run_needs_them(lab):
    daemon = Daemon(lab, "--max-runs", 1, "--upload-quota", 35_000 / 2**30)
    daemon.post_run(held(lab))
    wait_until(lambda: started(lab))
    archives = [tar(entry("check", f"#!/bin/sh\n# {number}\n".encode())) for number in range(4)]
    hashes = [put(daemon, archives[0]).json["hash"]]
    run = daemon.post_run("check", upload=hashes[0])
    hashes += [put(daemon, archive).json["hash"] for archive in archives[1:]]
    assert [daemon.request("GET", f"uploads/{name}").status for name in hashes] == [200, 404, 200, 200]
    assert put(daemon, tar(entry("large", bytes(40_000)))).status == 413
    (lab.folder / "go").touch()
    assert daemon.end(run)["status"] == "passed"


def test_env_values_reach_the_children_and_are_kept_nowhere(lab, daemon):
    lab.env["DATA_KEY"] = "s3cret-value"
    look = lab.program("look", '#!/bin/sh\necho "key=$DATA_KEY mode=$MODE"\ntest "$DATA_KEY" = s3cret"-"value\n')
    run = lab.report("submit", "--env", "DATA_KEY", "--env", "MODE=1", look)
    assert (run.code, run.log("look")) == (0, "key=*** mode=1\n")
    assert "s3cret" not in json.dumps(run.report)
    assert not any(b"s3cret" in path.read_bytes() for path in lab.store.parent.rglob("*") if path.is_file())
    assert lab.report("submit", look).log("look") == "key= mode=\n"
    assert "ABSENT is not set" in lab.call("submit", "--env", "ABSENT", look).err


def test_a_run_is_reported_once_and_kept_while_the_daemon_is_down(lab, daemon):
    lab.suite(MIXED)
    lab.env["GPU_TESTD_TOKEN"] = daemon.new_token("runner", "report")
    report = ["--db", "local.db", "--report-to", daemon.url, "suite"]
    local = lab.run(*report)
    assert (local.code, f"{daemon.url}/runs/1" in local.err) == (1, True)
    assert daemon.get("runs/1/export")["cases"] == local.report["cases"]
    assert daemon.request("POST", "reports", json.dumps(local.report)).status == 200
    assert "another host" in daemon.refusal("POST", "runs/1/rerun")[1]

    daemon.process.kill()
    kept = lab.run("--filter", "A.pass", *report)
    assert (kept.code, "run 2 is kept" in kept.err) == (0, True)
    assert lab.call("resend", "--db", "local.db", daemon.url).code == 3
    del lab.env["GPU_TESTD_TOKEN"]
    daemon = daemon.restarted()
    assert "no earlier run" in lab.call("submit", "--rerun-failed").err
    assert lab.run(*report).code == 1
    assert (lab.call("resend", "--db", "local.db", daemon.url).err, daemon.statuses()) == (
        "",
        ["failed", "passed", "failed"],
    )


def test_an_import_says_when_the_daemon_has_the_run_already(lab, daemon):
    lab.call("run", "--db", "local.db", "--json", "run.json", lab.suite({"A.a": "pass"}))
    for expected in ("Run 1 passed", "Stored already. Run 1 passed"):
        assert lab.call("import", "--server", daemon.url, "run.json").out.startswith(expected)


def test_shards_form_one_run_that_passes_only_when_all_have_come(lab, daemon):
    cases = {f"A.c{number}": "pass" for number in range(7)}
    lab.suite(cases)

    def shard(number, key):
        assert (
            lab.run(
                "--db", "local.db", "--report-to", daemon.url, "--shard", f"{number}/3", "--shard-key", key, "suite"
            ).code
            == 0
        )

    for number, key in ((3, "one"), (1, "two"), (1, "one")):
        shard(number, key)
    assert daemon.statuses() == ["running"] * 2
    waiting = daemon.send("GET", "runs/1/end")
    shard(2, "one")
    assert json.load(waiting.getresponse())["status"] == "passed"
    assert daemon.verdicts(1) == dict.fromkeys(cases, "passed")
    assert daemon.request("POST", "runs/2/cancel").json["status"] == "cancelled"


def test_a_build_that_was_reached_through_a_link_is_moved_too(lab, daemon):
    real = lab.folder / "real"
    real.mkdir()
    (lab.folder / "link").symlink_to(real)
    script = "add_test(NAME where COMMAND echo ${CMAKE_BINARY_DIR}/file /src${CMAKE_BINARY_DIR}/file)"
    (real / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 4.4)\nproject(p NONE)\nenable_testing()\n{script}"
    )
    subprocess.run(
        ["cmake", "-S", lab.folder / "link", "-B", lab.folder / "link/build"],
        env=lab.env,
        check=True,
        capture_output=True,
    )
    words = lab.report("submit", "--upload", "real/build").log("where").split()
    assert words == [f"{daemon.depot}/runs/1/file", f"/src{lab.folder}/link/build/file"]


@pytest.mark.parametrize(("status", "body"), [(429, b'{"message": "slow down"}'), (413, b'{"detail": "too large"}')])
def test_a_run_that_is_refused_waits_until_it_is_given_up(lab, status, body):
    class Refuser(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert lab.run("--report-to", url, lab.suite({"A.a": "pass"})).code == 0
        assert lab.call("resend", url).code == 3
        assert url in lab.call("resend", f"http://localhost:{server.server_port}").err
        assert [lab.call("resend", *options, url).code for options in (["--give-up"], [])] == [0, 0]
        server.shutdown()
