"""No secret is stored, sent or printed."""

import json

import pytest
from served import Daemon

CASES = """
    def connect(token): raise RuntimeError("refused")
    @pytest.mark.parametrize("url", [os.environ["A_TOKEN"], os.environ["B_TOKEN"]])
    def test_named(url): assert url == os.environ["A_TOKEN"]
    def test_escaped(): connect(os.environ["DB_PASSWORD"])
    def test_shortened(): assert os.environ["LONG_KEY"] == "other"
    def test_plain(request):
        open(os.environ["GPU_TESTD_ARTIFACTS"] + "/dump", "w").write(os.environ["A_TOKEN"])
        print(os.environ["MAX_TOKENS"], request.config.getoption("api_key"))
        assert request.config.getoption("api_key").endswith("ment123")
"""
SECRETS = {
    "A_TOKEN": "InTheName123",
    "B_TOKEN": "InAnother456",
    "DB_PASSWORD": "Pass\\word789",
    "LONG_KEY": "ghp_AAAABBBBCCCCDDDDEEEEFFFFGGGGHHHH1234",
}
TRACES = ["InTheName", "InAnother", "word789", "AAAABBBB", "HHHH1234", "AnArgument"]


@pytest.mark.parametrize("command", ["run", "submit"])
def test_values_are_masked_everywhere_and_cases_stay_apart(lab, write, command):
    write("def pytest_addoption(parser): parser.addoption('--api-key')", "conftest.py")
    module = write(CASES)
    lab.env["MAX_TOKENS"] = "12345678"
    if command == "submit":
        Daemon(lab)
    lab.env.update(SECRETS)
    passed = [word for name in SECRETS for word in ("--env", name)] if command == "submit" else []
    run = lab.report(command, "-v", *passed, module, "--", "--api-key=AnArgument123")
    assert run.statuses == ["passed", "failed", "failed", "failed", "passed"], run.out
    assert run.log("test_a.py::test_plain") == "12345678 ***\n"
    assert run["test_a.py::test_plain"]["attempts"][0]["artifacts"][0]["bytes"] == 3
    stored = b"".join(path.read_bytes() for path in lab.store.parent.glob("results.db*") if path.is_file())
    everything = json.dumps(run.report) + run.out + run.err + stored.decode(errors="replace")
    assert [trace for trace in TRACES if trace in everything] == []
    second = run.report["cases"][1]["name"]
    assert lab.run("--filter", second.replace("*", "\\*"), module).verdicts == {second: "failed"}


def test_a_suites_own_secret_is_masked_and_a_rerun_asks_for_an_argument_that_was_not_kept(lab):
    lab.suite({"A.a": "getenv S3_SECRET;fail no"})
    (lab.folder / "gpu-testd.toml").write_text('[[suite]]\npath = "suite"\nenv = { S3_SECRET = "abcdefgh" }\n')
    assert lab.run("--", "--token", "abc123456").log("A.a").startswith("S3_SECRET=***\n")
    assert "give its arguments again" in lab.call("run", "--rerun-failed").err
