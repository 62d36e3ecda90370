"""gpu-testd.toml."""

import shlex

import pytest


def manifest(lab, text):
    (lab.folder / "gpu-testd.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "gpu-testd.toml"


def test_settings_reach_their_suites(lab):
    lab.suite({"A.a": "getenv MODE", "A.b": "hang", "A.c": "pass", "B.a": "fail"}, name="bin/first")
    lab.suite({"C.a": "pass", "C.b": "pass"}, name="bin/second")
    path = manifest(
        lab,
        """
        [[suite]]
        path = "bin/first"
        name = "sorting"
        args = ["--gtest_filter=A.*"]
        env = { MODE = "fast" }
        labels = ["slow"]
        timeout = 0.5

        [[suite]]
        path = "bin/second"
        isolate = "case"
        """,
    )
    run = lab.run(path, "-L", "slow")
    assert (run.statuses, run.log("A.a"), run["A.a"]["suite"]) == (
        ["passed", "timed_out", "passed"],
        "MODE=fast\n",
        "sorting",
    )
    assert lab.report(*shlex.split(run["A.b"]["reproduce"])[1:]).verdicts == {"A.b": "timed_out"}
    run = lab.run(".", "-E", "sort")
    assert (list(run.verdicts), len(run.children)) == (["C.a", "C.b"], 2)


@pytest.mark.parametrize("kind", ["gtest", "catch2"])
def test_a_declared_fault_must_be_of_its_kind(lab, device, kind):
    cases = {
        "E.has": "gpu-unchecked assert",
        "E.survives": "gpu use",
        "E.dies": "segv",
        "E.other": "gpu-unchecked wild",
    }
    lab.suite({**cases, "M.words": "gpu-unchecked assert", "Z.after": "gpu use"}, kind + device)
    expect = '[[suite.expect]]\ncases = "{}"\nfault = "assert"\nmessage = "{}"\n'
    run = lab.run(
        manifest(lab, '[[suite]]\npath = "suite"\n' + expect.format("E.*", "x != 5") + expect.format("M.*", "never"))
    )
    assert run.statuses == ["passed", "failed", "crashed", "faulted", "failed", "passed"]
    assert "The declared fault is device assert" in run["E.other"]["message"]


def test_a_declared_death_must_be_of_its_kind(lab):
    cases = {
        "D.aborts": "stderr bad size;abort",
        "D.silent": "abort",
        "D.segv": "stderr bad size;segv",
        "D.lives": "pass",
    }
    lab.suite({**cases, "X.exits": "exit 3", "X.wrong": "exit 4"})
    lab.suite({"main": "exit 5"}, "plain", name="program")
    run = lab.run(
        manifest(
            lab,
            """
            [[suite]]
            path = "suite"
            expect = [{ cases = "D.*", death = "SIGABRT", message = "bad s.ze" }, { cases = ["X.*"], death = 3 }]

            [[suite]]
            path = "program"
            expect = { cases = "*", death = true }
            """,
        )
    )
    assert (run.statuses, run.problems) == (
        ["passed", "failed", "crashed", "failed", "passed", "crashed", "passed"],
        [],
    )


def test_a_suite_can_be_a_build_folder(lab):
    suite = lab.suite({"A.traps": "gpu-unchecked trap", "A.b": "pass"})
    (lab.folder / "build").mkdir()
    (lab.folder / "build/CTestTestfile.cmake").write_text(f"add_test(all {suite})")
    path = manifest(lab, '[[suite]]\npath = "build"\nexpect = { cases = "*traps", fault = "trap" }')
    assert lab.run(path).verdicts == {"A.traps": "passed", "A.b": "passed"}


def test_a_file_as_people_save_it(lab):
    lab.suite({"A.a": "getenv Größe"}, name="mein Ordner/prüfung")
    text = '\ufeff\n\n[[Suite]]\nPath = "mein Ordner/prüfung"  \nISOLATE = "Case"\n'
    text += 'Memory = "1,5 GB"\n[Suite.Env]\n"Größe" = 3'
    assert "unit" in lab.run(manifest(lab, text)).err
    run = lab.run(manifest(lab, text.replace("1,5 GB", "1.5gb").replace("\n", "\r\n")))
    assert (run.code, run.log("A.a")) == (0, "Größe=3\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[suite]]\npath = "suite"\n\ntimeuot = 3', ':4: unknown key "timeuot"'),
        ('[[suites]]\npath = "suite"', ':1: unknown key "suites"'),
        ('[[suite]]\npath = "suite"\ntimeout = "long"', ":3: expected a number"),
        ('[[suite]]\npath = "suite"\ngpus = -1', ":3: expected a whole number from 1 to 1024"),
        ('[[suite]]\npath = "suite"\nmemory = 8', ":3: expected an amount with its unit"),
        ('[[suite]]\npath = "suite"\nexpect = { cases = "*", fault = "oops" }', ":3: expected one of any, assert"),
        ('[[suite]]\npath = "suite"\n[[suite.expect]]\ncases = "*"', ":3: expected `cases`, and `fault` or `death`"),
        ('[[suite]]\npath = "suite"\nexpect = { cases = "*", death = true, message = "(" }', ":3: malformed regular"),
        ('[[suite]]\nname = "x"', ":1: expected a `path`"),
        ('\n[[suite]]\npath = "missing"', ":2: cannot read"),
        ("[[suite]]\npath = suite", ":2: "),
        ("", "has no [[suite]]"),
        ('[[suite]]\npath = "suite"'.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_mistake_is_named_with_its_line(lab, text, cause):
    lab.suite({"A.a": "pass"})
    run = lab.run(manifest(lab, text))
    assert (run.code, cause in run.err) == (2, True), run.err


@pytest.mark.parametrize("line", ["größe = 1", "[[$uite]]", "[="])
def test_a_line_that_is_no_toml_is_named(lab, line):
    (lab.folder / "gpu-testd.toml").write_text(f'[[suite]]\npath = "suite"\n{line}\n')
    refused = lab.call("list", "gpu-testd.toml")
    assert (refused.code, "gpu-testd.toml:3: " in refused.err) == (2, True)
