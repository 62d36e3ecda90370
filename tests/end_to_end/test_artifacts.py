"""Files and properties that cases leave to be kept, and what each child has to itself."""

import base64
import sqlite3

from served import Daemon


def files(case):
    return {each["name"]: base64.b64decode(each["base64"]) for each in case["attempts"][0]["artifacts"]}


def test_each_case_keeps_its_own_files_through_a_crash_and_none_is_left_behind(lab):
    lab.env["TMPDIR"] = str(lab.folder)
    link = "shell ln -s /etc/hostname $GPU_TESTD_ARTIFACTS/link"
    cases = {"A.a": "artifact a.txt", "A.none": link, "A.b": "artifact b.png;property 5", "A.c": "pass"}
    run = lab.run("--junit", "out.xml", lab.suite(cases))
    assert [files(run[name]) for name in cases] == [{"a.txt": b"made a.txt"}, {}, {"b.png": b"made b.png"}, {}]
    assert run["A.b"]["properties"] == [{"name": "note", "value": "5"}]
    assert '<property name="note" value="5"' in (lab.folder / "out.xml").read_text()
    assert files(lab.run(lab.suite({"A.a": "artifact core;segv"}))["A.a"]) == {"core": b"made core"}
    assert list(lab.folder.glob("gpu-testd-artifacts-*")) == []


def test_files_are_found_however_they_come_to_a_folder_that_is_full(lab):
    steps = [
        ("touch $(seq 60)", None),
        ("echo > new", ["new"]),
        ("echo >> 7", ["7"]),
        ("mkdir -p a/b && echo > a/b/c && ln -s a link", ["a/b/c"]),
        ("mv a d", ["d/b/c"]),
        ("echo >> d/b/c", ["d/b/c"]),
        ("true", []),
        ("rm -r $PWD", []),
        ("echo > again", ["again"]),
        ("rm -r $PWD && mkdir $PWD && echo > $PWD/last", ["last"]),
    ]
    enter = "shell mkdir -p $GPU_TESTD_ARTIFACTS && cd $GPU_TESTD_ARTIFACTS && "
    run = lab.run(lab.suite({f"A.c{number}": enter + step for number, (step, _) in enumerate(steps)}))
    assert [list(files(case)) for case in run.report["cases"][1:]] == [kept for _, kept in steps[1:]]


def test_pytest_keeps_files_and_properties_in_forks_which_have_their_own_lanes(lab, write):
    module = write("""
        @pytest.mark.parametrize("number", range(2))
        def test_one(number, record_property):
            time.sleep(0.3)
            record_property("lane", os.environ["GPU_TESTD_LANE"])
            open(os.environ["GPU_TESTD_ARTIFACTS"] + "/out", "w").write(str(number))
    """)
    cases = lab.run("--split", module, jobs=2).report["cases"]
    assert [files(case) for case in cases] == [{"out": b"0"}, {"out": b"1"}]
    assert len({case["properties"][0]["value"] for case in cases}) == 2


def test_ctests_attachments_and_measurements_are_kept(lab):
    tags = '<CTestMeasurement type="numeric/double" name="rate">2.5</CTestMeasurement>'
    tags += '<CTestMeasurement type="text/string" name="mode">fast</CTestMeasurement>'
    lab.program("test.sh", f"#!/bin/sh\necho x > always; echo y > failing; echo '{tags}'\n")
    properties = "ATTACHED_FILES always ATTACHED_FILES_ON_FAIL failing MEASUREMENT size=3"
    (lab.folder / "CTestTestfile.cmake").write_text(
        f"add_test(t ./test.sh)\nset_tests_properties(t PROPERTIES {properties})"
    )
    case = lab.run(".")["t"]
    assert (files(case), [(each["name"], each["value"]) for each in case["measurements"]]) == (
        {"always": b"x\n"},
        [("rate", 2.5)],
    )
    assert case["properties"] == [{"name": "mode", "value": "fast"}, {"name": "size", "value": "3"}]


def test_a_file_past_the_limit_is_left_out_with_a_note(lab):
    case = lab.run(lab.suite({"A.a": "artifact small;shell truncate -s 9G $GPU_TESTD_ARTIFACTS/huge"}))["A.a"]
    assert (list(files(case)), case["notes"][0].startswith("the artifact huge was not kept")) == (["small"], True)


def test_they_reach_a_daemon_can_be_fetched_and_go_with_their_run(lab):
    daemon = Daemon(lab, "--db", lab.folder / "daemon.db")
    lab.run("--report-to", daemon.url, lab.suite({"../A.a": "artifact page.html;property 1"}))
    answer = daemon.request("GET", "runs/1/cases/0/artifact?name=page.html")
    assert (answer.body, answer.headers["Content-Type"]) == (b"made page.html", "application/octet-stream")
    assert daemon.get("runs/1/cases/0")["properties"] == [{"name": "note", "value": "1"}]
    lab.call("show", "--artifacts", "saved")
    assert [path.read_text() for path in lab.folder.glob("saved/*/page.html")] == ["made page.html"]
    assert lab.call("prune", "--db", lab.store, "--older-than", "0s").code == 0
    with sqlite3.connect(lab.store) as store:
        assert store.execute("SELECT (SELECT count(*) FROM artifacts) + count(*) FROM properties").fetchone() == (0,)
