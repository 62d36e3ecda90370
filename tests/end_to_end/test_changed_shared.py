"""--changed with a daemon, which shares what each host has recorded."""

import pytest
from served import Daemon
from test_changed import cached, reasons


def run_on_new_host(lab, daemon, name, *options):
    return lab.run("--changed", "--db", f"{name}.db", "--report-to", daemon.url, *options, "suite")


@pytest.mark.parametrize(
    ("scopes", "options", "is_trusted"),
    [(["report", "execute"], [], True), (["report"], [], False), (["report"], ["--trust-reports"], True)],
)
def test_a_branch_gains_from_mains_run_if_its_token_is_trusted(lab, scopes, options, is_trusted):
    lab.suite({"A.a": "pass"})
    daemon = Daemon(lab, *options)
    lab.env["GPU_TESTD_TOKEN"] = daemon.new_token("runner", *scopes)
    assert lab.run("--db", "other.db", "--report-to", daemon.url, "suite").code == 0
    run_on_new_host(lab, daemon, "first", "--branch", "main")
    assert (reasons(lab, "--server", daemon.url, "suite") == {}) == is_trusted
    second = run_on_new_host(lab, daemon, "second", "--branch", "topic")
    assert (second.code, cached(second)) == (0, ["A.a"] * is_trusted)
    (stored,) = daemon.get("runs/3/cases")["items"]
    assert stored["cached_from"] == (2 if is_trusted else None)


def test_a_daemon_that_no_longer_trusts_reports_forgets_their_passes(lab):
    lab.suite({"A.a": "pass"})
    daemon = Daemon(lab, "--trust-reports")
    token = daemon.new_token("runner", "report")
    lab.env["GPU_TESTD_TOKEN"] = token
    run_on_new_host(lab, daemon, "first")
    daemon.process.terminate()
    daemon.process.wait()
    del lab.env["GPU_TESTD_TOKEN"]
    later = Daemon(lab)
    lab.env["GPU_TESTD_TOKEN"] = token
    assert cached(run_on_new_host(lab, later, "second")) == []


def test_an_upload_hits_though_it_is_unpacked_anew(lab):
    (lab.folder / "project").mkdir()
    lab.program("project/check.sh", "#!/bin/sh\ncat data\n")
    daemon = Daemon(lab)

    def submit(data, other):
        (lab.folder / "project/data").write_text(data)
        (lab.folder / "project/other").write_text(other)
        options = ["--server", daemon.url, "--directory", "project", "--upload", ".", "--changed"]
        return cached(lab.report("submit", *options, "./check.sh"))

    assert [submit("1", "a"), submit("1", "b"), submit("2", "b")] == [[], ["check.sh"], []]


def test_a_daemon_that_is_down_costs_only_time(lab):
    lab.suite({"A.a": "pass"})
    daemon = Daemon(lab)
    daemon.process.terminate()
    daemon.process.wait()
    outcome = run_on_new_host(lab, daemon, "first")
    assert outcome.statuses == ["passed"]
    assert "were not used" in outcome.out


def test_bytes_that_are_no_footprints_are_refused(lab):
    lab.run(lab.suite({"A.a": "pass"}))
    assert Daemon(lab).request("PUT", "runs/1/footprints", b"\xff\xff\x07junk").status == 400
