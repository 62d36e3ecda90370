"""Cases that are known to go wrong."""

import csv
import re
import xml.etree.ElementTree as xml

import pytest


def quarantine(lab, cases="A.bad", more=""):
    (lab.folder / "gpu-testd.toml").write_text(f'[[quarantine]]\ncases = "{cases}"\nreason = "a known race"\n{more}\n')


@pytest.mark.parametrize(("action", "status"), [("fail no", "failed"), ("segv", "crashed"), ("gpu wild", "faulted")])
def test_it_runs_and_is_shown_and_does_not_fail_the_run(lab, action, status):
    quarantine(lab)
    run = lab.run("--fail-fast", "--junit", "out.xml", lab.suite({"A.a": "pass", "A.bad": action, "A.z": "pass"}))
    assert (run.code, run.statuses, run["A.bad"]["quarantined"]) == (0, ["passed", status, "passed"], True)
    assert "quarantined: a known race" in run.out
    assert [len(list(xml.parse(lab.folder / "out.xml").iter(tag))) for tag in ("failure", "error", "skipped")] == [
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("more", "code"),
    [("until = 2020-01-31", 1), ("until = 2999-01-01", 0), ('gpu = "H100"', 1), ('gpu = "IMITATION"', 0)],
)
def test_an_entry_may_expire_or_be_for_one_model(lab, more, code):
    lab.fake_gpus(1)
    quarantine(lab, more=more)
    run = lab.run(lab.suite({"A.bad": "fail no"}))
    assert (run.code, "the quarantine of A.bad expired after 2020-01-31" in run.out) == (code, "2020" in more)


def test_the_summary_names_entries_that_match_nothing_or_keep_passing(lab):
    quarantine(lab, "A.a", '[[quarantine]]\ncases = "Gone.*"\nreason = "old"')
    suite = lab.suite({"A.a": "pass"})
    assert lab.run("--filter", "A.a", suite).report["remarks"] == []
    remarks = [lab.run(suite).report["remarks"] for _ in range(19)]
    assert remarks[-2] == ["the quarantine of Gone.* matches no case of this run"]
    assert remarks[-1][0] == "the quarantine of A.a has passed for 20 runs, and can go"


def test_it_vouches_for_no_other_case_of_its_cause(lab):
    quarantine(lab)
    run = lab.run(lab.discovered({"A.bad": "set x;fail no", "A.victim": "if x;fail no"}))
    assert (run.code, run.statuses) == (0, ["failed", "passed"])


@pytest.mark.parametrize("action", ["fail no", "segv"])
def test_it_excuses_no_lost_check(lab, action):
    quarantine(lab)
    run = lab.run(lab.suite({"A.a": "set spoilt", "A.bad": action, "@exit": "if spoilt;exit 3"}))
    assert (run.code, run.problems) == (1, ["teardown"])


def test_reports_tell_it_apart_and_put_the_failure_that_counts_first(lab):
    quarantine(lab, more='[[quarantine]]\ncases = "Gone.*"\nreason = "old"')
    lab.env["GITHUB_ACTIONS"] = "true"
    run = lab.run(lab.suite({"A.bad": "fail no", "A.real": "fail no"}))
    assert re.findall(r"^::(\w+) .*title=([\w.]+)", run.out, re.MULTILINE) == [("error", "A.real")]
    summary = lab.call("export", "--markdown", "-").out
    assert re.findall(r"^\| (failed.*?) \|", summary, re.MULTILINE) == ["failed", "failed, quarantined"]
    assert "matches no case of this run" in summary
    rows = csv.DictReader(lab.call("export", "--csv", "-").out.splitlines())
    assert [row["quarantined"] for row in rows] == ["true", "false"]
