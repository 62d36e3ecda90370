"""A run that comes through the API gets gpu-testd.toml's options, presets and builds, as one from `submit` does."""

import hashlib
import io
import json
import shlex
import tarfile

import pytest
from harness import is_alive, wait_until
from served import Daemon

SUITE = '[[suite]]\npath = "build/suite"\nenv = { MODE = "declared" }\n'
OPTIONS = """
[run]
retries = 1
allow-flaky = true
tag = ["a", "b"]
exclude = "*.left"

[profile.CI]
allow-flaky = false
timeout = 2.5

[[quarantine]]
cases = "A.bad"
reason = "known"
"""
CASES = {"A.a": "getenv MODE", "A.once": "once tried;fail no", "A.bad": "fail no", "A.left": "fail no"}
PROJECT = """
cmake_minimum_required(VERSION 4.4)
project(sample NONE)
enable_testing()
add_custom_target(built ALL COMMAND sh ${CMAKE_SOURCE_DIR}/make.sh)
add_test(NAME quick COMMAND sh program)
add_test(NAME slow COMMAND false)
"""


def settle(lab, text):
    lab.suite(CASES, name="build/suite")
    (lab.folder / "gpu-testd.toml").write_text(text)
    return Daemon(lab)


def finish(daemon, *targets, **fields):
    return daemon.end(daemon.post_run(*targets, **fields))


def refusal(daemon, **fields):
    status, detail = daemon.refusal("POST", "runs", json.dumps(fields))
    assert status == 400
    return detail


def options_of(run):
    return tuple(run["request"][name] for name in ("retries", "allow_flaky", "timeout_s", "tags"))


def upload(lab, daemon):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", dereference=True) as archive:
        for name in ("build", "gpu-testd.toml"):
            archive.add(lab.folder / name, f"./{name}")
    digest = hashlib.sha256(packed.getvalue()).hexdigest()
    assert daemon.request("PUT", f"uploads/{digest}", packed.getvalue()).status == 201
    return digest


def test_fields_outrank_a_profile_which_outranks_the_run_table(lab):
    daemon = settle(lab, SUITE + OPTIONS)
    run = finish(daemon)
    assert (run["status"], options_of(run)) == ("passed", (1, True, None, ["a", "b"]))
    assert daemon.verdicts(run["id"]) == {"A.a": "passed", "A.once": "flaky", "A.bad": "failed"}
    below = finish(daemon, "suite", directory=str(lab.folder / "build"), profile="ci")
    assert options_of(below) == (1, False, 2.5, ["a", "b"])
    own = finish(daemon, profile="ci", retries=None, allow_flaky=True, timeout_s=9, tags=["c"])
    assert options_of(own) == (None, True, 9, ["c"])
    assert options_of(finish(daemon, "build/suite", settings={"file": ""})) == (None, False, None, [])
    assert refusal(daemon, profile="night").endswith("has no [profile.night]")


def test_submit_and_a_rerun_get_the_options_once(lab):
    daemon = settle(lab, SUITE + OPTIONS)
    run = lab.report("submit", "--profile", "ci", "--retries", 0).report
    assert options_of(run) == (0, False, 2.5, ["a", "b"])
    assert "--profile ci" in daemon.get("runs/1/rerun")["command"]
    assert options_of(daemon.end(daemon.request("POST", "runs/1/rerun").json["id"])) == options_of(run)


@pytest.mark.parametrize("secret", ['env = { HF_TOKEN = "hf-s3cret" }', 'args = ["--db-pass=my-s3cret"]'])
def test_an_upload_is_run_again_with_the_settings_that_came_beside_it_unless_they_hold_a_secret(lab, secret):
    daemon = settle(lab, SUITE + OPTIONS)
    run = lab.report("submit", "--upload", "build", "--profile", "ci", "--filter", "A.[ab]*").report
    (lab.folder / "gpu-testd.toml").write_text(SUITE.replace('env = { MODE = "declared" }', secret))
    assert lab.report("submit", "--upload", "build").code == 1
    daemon.process.kill()
    daemon = daemon.restarted()
    again = daemon.end(daemon.request("POST", "runs/1/rerun").json["id"])
    assert (daemon.verdicts(3), again["status"], options_of(again)) == ({"A.bad": "failed"}, "passed", options_of(run))
    assert daemon.get("runs/3/rerun")["refusal"] == ""
    assert "were not kept" in daemon.refusal("POST", "runs/2/rerun")[1]
    assert not any(b"s3cret" in path.read_bytes() for path in lab.store.parent.rglob("*") if path.is_file())


def test_a_repeated_call_finds_its_run_though_the_file_has_changed(lab):
    daemon = settle(lab, SUITE + OPTIONS)
    first = daemon.request("POST", "runs", "{}", Idempotency_Key="k")
    (lab.folder / "gpu-testd.toml").write_text("[broken")
    again = daemon.request("POST", "runs", "{}", Idempotency_Key="k")
    assert (first.status, again.status, again.json) == (201, 200, first.json)


def test_the_file_cannot_steer_the_daemon_or_reach_its_token(lab):
    ignored = '[run]\njunit = "out.xml"\ndb = "other.db"\nupload = "."\nslurm = true\njoin = "k"\nkubernetes = true\n'
    daemon = settle(lab, SUITE + ignored)
    request = finish(daemon)["request"]
    assert (request["slurm"]["enabled"], request["join"]) == (False, "")
    assert [name for name in ("out.xml", "other.db") if (lab.folder / name).exists()] == []
    for line, complaint in {
        f'report-to = "{daemon.url}"': "gpu-testd.toml:2: a file in a checkout may not choose where a token is sent",
        'directory = "build"': "only a flag can give --directory",
        'env = "GPU_TESTD_TOKEN"': "no child may have GPU_TESTD_TOKEN",
        "priority = 101": "the priority must be from -100 to 100",
        'env = "DATA_KEY"': "DATA_KEY is not set here",
    }.items():
        (lab.folder / "gpu-testd.toml").write_text(f"[run]\n{line}\n{SUITE}")
        assert complaint in refusal(daemon)
    assert finish(daemon, env=["DATA_KEY=given"])["request"]["env_names"] == ["DATA_KEY"]


@pytest.mark.parametrize("targets", [[], ["build/suite"]])
def test_the_file_in_an_upload_counts_and_the_command_that_reproduces_works_where_it_was_packed(lab, targets):
    daemon = settle(lab, SUITE + OPTIONS.replace("[run]", "[run]\nbuild = true"))
    digest = upload(lab, daemon)
    (lab.folder / "gpu-testd.toml").write_text(SUITE + "[profile.ci]")
    run = finish(daemon, *targets, upload=digest, profile="ci", allow_flaky=True)
    assert (run["status"], options_of(run)) == ("passed", (1, True, 2.5, ["a", "b"]))
    assert daemon.request("GET", "runs/1/cases/0/log").body == b"MODE=declared\n"
    bad = daemon.get("runs/1/cases/2")
    assert (bad["quarantined"], lab.report(*shlex.split(bad["reproduce"])[1:]).verdicts) == (True, {"A.bad": "failed"})
    assert daemon.end(daemon.request("POST", "runs/1/rerun").json["id"])["status"] == "passed"
    assert "--upload . " in daemon.get("runs/1/rerun")["command"]
    assert daemon.verdicts(finish(daemon, *targets, upload=digest, rerun_failed=True)["id"])["A.bad"] == "failed"

    assert refusal(daemon, upload=digest, settings={"file": "other.toml"}) == "the upload has no file other.toml"
    assert "no source to build" in refusal(daemon, upload=digest, build=True)
    assert "a preset needs its source folder" in refusal(daemon, upload=digest, preset="ci")


def test_the_daemon_reads_a_preset_and_builds_first_and_a_build_can_be_cancelled(lab):
    (lab.folder / "CMakeLists.txt").write_text(PROJECT)
    variables = {"MODE": "ci", "STOLEN": "$penv{GPU_TESTD_TOKEN}"}
    test = {"name": "ci", "configurePreset": "dev", "filter": {"exclude": {"name": "slow"}}, "environment": variables}
    presets = {"version": 6, "configurePresets": [{"name": "dev", "binaryDir": "out"}], "testPresets": [test]}
    (lab.folder / "CMakePresets.json").write_text(json.dumps(presets))
    lab.shell("cmake --preset dev")
    lab.env["GPU_TESTD_TOKEN"] = "a-token-of-the-test"
    daemon = Daemon(lab)
    make = lab.folder / "make.sh"
    make.write_text("echo 'test $MODE = ci' > program")
    assert daemon.verdicts(finish(daemon, preset="ci")["id"]) == {"quick": "failed"}
    assert daemon.verdicts(finish(daemon, preset="ci", build=True)["id"]) == {"quick": "passed"}
    assert lab.report("submit", "--preset", "ci").report["request"]["variables"] == ["MODE=ci", "STOLEN="]

    make.write_text("echo false > program")
    assert lab.report("submit", "--build", "--upload", "out", "-R", "quick").verdicts == {"quick": "failed"}
    make.write_text("echo true > program")
    assert lab.report("submit", "--build", "--rerun-failed", "-R", "quick").verdicts == {"quick": "passed"}

    (lab.folder / "gpu-testd.toml").write_text('[run]\nbuild = true\npreset = "ci"\n')
    make.write_text("echo no semicolon before $DATA_KEY; false")
    broken = finish(daemon, env=["DATA_KEY=a-long-secret"])
    assert (broken["status"], broken["exit_status"], broken["total"]) == ("error", 2, 0)
    assert "no semicolon before ***" in broken["message"]
    make.write_text("echo $$ > ../pids; exec sleep 100")
    run = daemon.post_run()
    (pid,) = wait_until(lab.pids)
    assert daemon.request("POST", f"runs/{run}/cancel").status == 200
    assert daemon.end(run)["status"] == "cancelled"
    wait_until(lambda: not is_alive(pid))
