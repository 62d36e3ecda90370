"""What users stored with a release opens whole. tests/stores/make_store.py made each store, with that release."""

import json
import lzma

import pytest
from harness import ROOT
from served import Daemon
from test_store import query

STORES = ROOT / "tests/stores"


@pytest.fixture(params=["format-1"])
def release(lab, request):
    """Puts the release's store in the lab's place, and returns what that release said about it."""
    lab.store.parent.mkdir(parents=True)
    lab.store.write_bytes(lzma.decompress((STORES / f"{request.param}.db.xz").read_bytes()))
    # A run gives up on its missing shards after a day.
    query(lab.store, "UPDATE shards SET arrived_at = strftime('%s') * 1000")
    return json.loads(lzma.decompress((STORES / f"{request.param}.json.xz").read_bytes()))


def known_part(answer, then):
    """The answer without the fields that were added after that release."""
    if isinstance(answer, dict) and isinstance(then, dict):
        return {key: known_part(answer[key], then[key]) for key in then.keys() & answer.keys()}
    if isinstance(answer, list) and isinstance(then, list) and len(answer) == len(then):
        return list(map(known_part, answer, then))
    return answer


def test_every_answer_is_as_it_was(lab, release):
    for question, then in release["answers"]:
        assert known_part(lab.report(*question).report, then) == then, question
    assert lab.raw("show", 2, "--log", "Radix.Passes").stdout == b"raw \xff\xfe bytes\n"
    assert len(set(lab.report("show", 2).statuses)) == 8
    assert query(lab.store, "PRAGMA integrity_check") == [("ok",)]


def test_its_token_works_and_its_queued_run_runs(lab, release):
    query(lab.store, f"UPDATE runs SET request = replace(request, '{release['folder']}', '{lab.folder}')")
    lab.suite({"Scan.Small": "pass"}, name="scan_tests")
    daemon = Daemon(lab)
    daemon.token = release["token"]
    assert (daemon.end(15)["status"], daemon.verdicts(15)) == ("passed", {"Scan.Small": "passed"})


def test_new_runs_carry_on_its_history(lab, release):
    lab.fake_gpus(1)
    suite = lab.suite({"Radix.Empty": "fail still"}, name="sort_tests")
    (failure,) = lab.run("--project=sorting", "--branch=main", suite).report["marked_failures"]
    assert [failure[key]["commit"] for key in ("first_bad", "last_good")] == ["c2", "c1"]


def test_a_stored_request_with_a_key_that_is_gone_is_read(lab, release):
    query(lab.store, "UPDATE runs SET request = replace(replace(request, '\"jobs\"', '\"a\"'), '\"key\"', '\"b\"')")
    assert len(lab.report("runs").report["items"]) == 15
    assert lab.report("show", 1).report["request"]["targets"] == ["sort_tests"]


def test_the_histories_of_a_case_under_several_spellings_are_joined(lab, release, write):
    """Runs 101 to 103 are of `.`, `tests` and the file, as that release stored them."""
    name = "tests/test_a.py::test_a"
    for number, (suite, target) in enumerate([("app", "."), ("tests", "tests"), ("test_a.py", "tests/test_a.py")], 101):
        request = json.dumps({"targets": [target], "directory": "/src/app"})
        for statement in (
            "INSERT INTO runs (id, project, git_commit, sanitizer, status, created_at, finished_at, uid, origin, "
            f"owner, total, request) VALUES ({number}, 'app', 'c{number}', '', 'passed', 1, 1, {number}, 'here', "
            f"'', 1, '{request}')",
            f"INSERT INTO suites (id, project, name, latest_run) VALUES ({number}, 'app', '{suite}', {number})",
            f"INSERT INTO cases (id, suite_id, name, first_run) VALUES ({number}, {number}, '{name}', {number})",
            f"INSERT INTO results VALUES ({number}, 1, {number}, 0, 0, 1, 5, 0, 0, NULL, 0, 0)",
            f"INSERT INTO slow_results VALUES ({number}, {number}, 5)",
            f"INSERT INTO series VALUES ({number}, {number}, 'timed', '', 's')",
            f"INSERT INTO points VALUES ({number}, {number}, 0, 1, 1, 1, 0)",
        ):
            query(lab.store, statement)
    record = lab.report("history", name, "--project", "app").report
    assert ([each["run"] for each in record["items"]], record["others"]) == ([103, 102, 101], [])
    assert [lab.report("show", run)[name]["suite"] for run in (101, 102, 103)] == ["app", "tests", "test_a.py"]
    assert [each["runs"] for each in lab.report("health", "--project", "app").report["slowest"]] == [3]
    assert [len(each["points"]) for each in lab.report("trend", "timed", "--project", "app").report["items"]] == [3]
    assert lab.report("changes", 103).report["items"] == []
    write("def test_a():\n    assert False\n", "tests/test_a.py")
    (failure,) = lab.run("--project", "app", "tests").report["marked_failures"]
    assert failure["last_good"]["commit"] == "c103"
