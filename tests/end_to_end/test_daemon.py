"""The daemon's queue and its clients, over real HTTP on loopback."""

import json
import signal
import subprocess
import xml.etree.ElementTree as xml

import pytest
from harness import BINARY, is_alive, wait_until
from served import HANGING, MIXED, Daemon, held, started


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
    assert [event["event"] for event in daemon.events(run, "?cases=false")] == ["end"]
    assert xml.fromstring(daemon.request("GET", f"runs/{run}/junit").body).get("tests") == "4"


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


def test_an_answer_is_not_kept_past_another_processs_write(lab, daemon):
    assert daemon.statuses() == daemon.statuses() == []
    lab.run(lab.suite({"A.a": "pass"}))
    assert daemon.statuses() == ["passed"]


def test_a_large_run_arrives_whole(lab, daemon):
    run = lab.report("submit", lab.suite({f"A.c{number}": "pass" for number in range(2500)}))
    assert (list(run.verdicts), run.out.count("passed  ")) == ([f"A.c{number}" for number in range(2500)], 2500)


def test_cancel_stops_a_running_run_and_drops_a_queued_one(lab):
    daemon = Daemon(lab, "--max-runs", 1)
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


def test_runs_are_executed_side_by_side(lab, daemon):
    runs = [daemon.post_run(held(lab, name)) for name in ("one", "two")]
    wait_until(lambda: len(started(lab)) == 2)
    assert daemon.metric("gpu_testd_runs_running") == 2
    (lab.folder / "go").touch()
    assert [daemon.end(run)["status"] for run in runs] == ["passed"] * 2
    wait_until(lambda: daemon.metric('gpu_testd_runs_total{status="passed"}') == 2)


def test_waiting_runs_start_by_priority_and_then_by_age(lab):
    daemon = Daemon(lab, "--max-runs", 1)
    daemon.post_run(held(lab, "first"))
    wait_until(lambda: started(lab))
    for name, priority in (("low", -1), ("usual", 0), ("urgent", 9), ("later", 0)):
        assert lab.call("submit", "--detach", f"--priority={priority}", held(lab, name)).code == 0
    assert [run["id"] for run in daemon.get("queue")["items"]] == [1, 4, 3, 5, 2]
    (lab.folder / "go").touch()
    daemon.end(2)
    assert started(lab) == ["first", "urgent", "usual", "later", "low"]
    assert "from -100 to 100" in lab.call("submit", "--priority", 101, "first").err


def test_an_idempotency_key_gives_one_run(lab, daemon):
    lab.suite(MIXED)
    first, again = (lab.report("submit", "--idempotency-key", "job-7", "suite") for _ in range(2))
    assert (again.code, again.report) == (1, first.report)
    other = lab.call("submit", "--idempotency-key", "job-7", "--filter", "A.*", "suite")
    assert (other.code, "belongs to run 1" in other.err) == (2, True)
    assert daemon.statuses() == ["failed"]


def test_the_long_poll_is_a_gate(lab, daemon):
    run = daemon.post_run(held(lab))
    assert daemon.request("GET", f"runs/{run}/end?timeout_s=0").status == 202
    assert daemon.refusal("GET", f"runs/{run}/end?timeout_s=0&expect=passed")[0] == 409
    waiting = daemon.send("GET", f"runs/{run}/end?expect=passed")
    wait_until(lambda: daemon.metric("gpu_testd_watchers") == 1)
    (lab.folder / "go").touch()
    assert json.load(waiting.getresponse())["status"] == "passed"
    failing = daemon.post_run(lab.suite(MIXED))
    assert daemon.refusal("GET", f"runs/{failing}/end?expect=passed") == (
        409,
        "the status of run 2 is failed, not passed",
    )


def test_a_rerun_has_the_cases_that_went_wrong(lab, daemon):
    daemon.end(daemon.post_run(lab.suite({**MIXED, "B.a*": "fail no", "B.ab": "pass"})))
    lab.suite(dict.fromkeys([*MIXED, "B.a*", "B.ab"], "pass"))
    again = daemon.request("POST", "runs/1/rerun").json["id"]
    assert daemon.end(again)["status"] == "passed"
    assert sorted(daemon.verdicts(again)) == ["A.fail", "B.a*", "B.crash"]
    assert daemon.refusal("POST", f"runs/{again}/rerun")[0] == 409


def test_a_log_comes_whole_or_by_range(lab, daemon):
    daemon.end(daemon.post_run(lab.program("talk", "#!/bin/sh\nprintf '0123\\377<b>789'\n")))
    log = "runs/1/cases/0/log"
    assert daemon.request("GET", log).body == b"0123\xff<b>789"
    for asked, part, place in (("2-4", b"23\xff", "2-4"), ("-3", b"789", "8-10"), ("9-", b"89", "9-10")):
        answer = daemon.request("GET", log, Range=f"bytes={asked}")
        assert (answer.status, answer.body, answer.headers["Content-Range"]) == (206, part, f"bytes {place}/11")
    assert daemon.refusal("GET", log, Range="bytes=11-")[0] == 416
    assert [daemon.refusal("GET", path)[0] for path in (f"{log}?attempt=1", "runs/1/cases/1/log")] == [404, 404]
    assert daemon.request("GET", "runs/1", Range="bytes=0-1").json["id"] == 1


def test_the_index_has_every_name_as_it_is(lab, daemon):
    names = ["A.plain", 'A."quoted\\', "A.\u00e9<b>"]
    daemon.end(daemon.post_run(lab.suite(dict.fromkeys(names, "pass")), jobs=1))
    first = daemon.get("runs/1/index?limit=2")
    rest = daemon.get(f"runs/1/index?limit=1&cursor={first['next']}")
    assert (first["suites"], rest["next"]) == (["suite"], None)
    assert [row[:4] for row in first["items"] + rest["items"]] == [
        [*at, "passed"] for at in zip(range(3), [0] * 3, names, strict=True)
    ]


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
        ('{"targets": ["suite"], "env": ["A"]}', "NAME=VALUE"),
        ('{"targets": ["suite"], "upload": "../x"}', "SHA-256"),
        ('{"targets": ["suite"], "slurm": {"enabled": true}}', "--slurm"),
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
    for path in (
        "runs?limit=0",
        "runs?cursor=x",
        "runs/1/cases?status=green",
        "runs?brnach=main",
        "history",
        "runs/1/end?timeout_s=nan",
    ):
        assert daemon.refusal("GET", path)[0] == 400
    assert daemon.refusal("DELETE", "runs/1")[0] == 405


def test_a_port_in_use_and_an_absent_daemon_are_status_3(lab, daemon):
    second = lab.call("serve", "--listen", f"127.0.0.1:{daemon.port}")
    assert (second.code, "Address already in use" in second.err) == (3, True)
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    absent = lab.call("submit", lab.suite({"A.a": "pass"}))
    assert (absent.code, "gpu-testd serve" in absent.err) == (3, True)


def test_devices_and_metrics_tell_of_each_card(lab):
    lab.fake_gpus(2)
    lab.env.update(FAKE_GPUS_BUSY="1", FAKE_GPU_PROCESSES="3")
    daemon = Daemon(lab)
    devices = daemon.get("devices")["items"]
    assert [(each["index"], each["utilization"], each["processes"]) for each in devices] == [(0, 0.5, 3), (1, 0.5, 3)]
    labels = f'{{uuid="{devices[1]["uuid"]}",name="{devices[1]["name"]}"}}'
    assert daemon.metric(f"gpu_testd_gpu_memory_bytes{labels}") == devices[1]["memory_bytes"] > 0


def test_a_tail_longer_than_the_log_is_all_of_it(lab, daemon):
    daemon.end(daemon.post_run(lab.program("talk", "#!/bin/sh\nprintf short\n")))
    assert daemon.request("GET", "runs/1/cases/0/log", Range="bytes=-4096").body == b"short"


def test_nothing_in_a_request_is_dropped_in_silence(lab, daemon):
    assert daemon.refusal("GET", "runs?status=passed&status=failed") == (400, "status is given twice")
    lab.suite({"A.a": "pass"})
    assert [lab.report("submit", "--idempotency-key", key, "suite").report["id"] for key in ("k%41", "kA", "k\r")] == [
        1,
        2,
        3,
    ]
    assert daemon.refusal("GET", "flakiest?runs=101")[0] == 400
    lab.env["GPU_TESTD_TOKEN"] = "two\nlines"
    assert "GPU_TESTD_TOKEN must be one line" in lab.call("runs").err


def test_a_case_whose_name_is_not_text_can_be_run_again(lab, daemon):
    daemon.end(daemon.post_run(lab.suite({b"A.\xff": "fail no", "A.b": "pass"}, "doctest")))
    assert daemon.end(daemon.request("POST", "runs/1/rerun").json["id"])["total"] == 1


def test_a_rerun_is_described_before_it_is_asked_for(lab, daemon):
    run = daemon.post_run(lab.suite({"A.fails": "fail no", **HANGING}), commit="c1")
    wait_until(lab.pids)
    assert daemon.get(f"runs/{run}/rerun")["refusal"] == "it is not over"
    daemon.request("POST", f"runs/{run}/cancel")
    daemon.end(run)
    told = daemon.get(f"runs/{run}/rerun")
    assert (told["failed"], told["not_run"], told["whole"], told["refusal"]) == (1, 2, False, "")
    again = daemon.end(daemon.request("POST", f"runs/{run}/rerun?only=failed").json["id"])
    assert (daemon.verdicts(again["id"]), again["commit"]) == ({"A.fails": "failed"}, "")

    problem = daemon.end(daemon.post_run(lab.suite({"A.a": "pass", "A.b": "pass", "@teardown": "fail no"})))["id"]
    assert daemon.get(f"runs/{problem}/rerun")["whole"]
    assert daemon.end(daemon.request("POST", f"runs/{problem}/rerun?only=failed").json["id"])["total"] == 2


@pytest.mark.parametrize("command", ["submit", "run"])
def test_a_run_with_variables_is_rerun_by_a_command_that_asks_for_them(lab, daemon, command):
    lab.env.update(KEY="a-secret-value", PATH=f"{BINARY.parent}:{lab.env['PATH']}")
    lab.call(command, "--env", "KEY", lab.suite({"A.a": "pass", "A.b": "getenv KEY;once first;fail no"}))
    told = daemon.get("runs/1/rerun")
    assert ("--env" in told["refusal"], daemon.refusal("POST", "runs/1/rerun")[0]) == (True, 409)
    assert ("--env KEY " in told["command"], "a-secret-value" in told["command"]) == (True, False)
    subprocess.run(told["command"], shell=True, cwd="/", env=lab.env, check=True, capture_output=True)
    assert daemon.verdicts(2) == {"A.b": "passed"}
