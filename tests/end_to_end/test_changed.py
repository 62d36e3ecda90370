"""--changed: files, variables and settings, and which passes count."""

import json
import os
import shutil
import socket

import pytest
from harness import Lab, environment

GTEST_CASES = {"A.a": "pass", "A.b": "pass"}


def cached(outcome):
    return [case["name"] for case in outcome.report["cases"] if case["cached_from"] is not None]


def reasons(lab, *arguments):
    listing = lab.call("list", "--changed", *arguments)
    assert listing.code == 0, listing.err
    return {line.split("\t")[1]: line.split("\t")[2] for line in listing.out.splitlines()}


def script(lab, text, name="check.sh"):
    """A test that is one shell script, which has passed once."""
    lab.program(name, f"#!/bin/sh\nset -e\n{text}\n")
    first = lab.run("--changed", f"./{name}")
    assert first.statuses == ["passed"], first.out
    return f"./{name}"


def test_cached_cases_name_the_run_that_vouches_for_them(lab):
    suite = lab.suite(GTEST_CASES)
    first = lab.run("--changed", suite)
    for _ in range(2):
        again = lab.run("--changed", suite)
        assert [case["cached_from"] for case in again.report["cases"]] == [first.report["id"]] * 2
        assert (again.code, again.children, again.report["children"]) == (0, set(), [])
    assert "2 cached" in again.out


def test_it_is_never_the_default(lab):
    suite = lab.suite(GTEST_CASES)
    lab.run("--changed", suite)
    assert cached(lab.run(suite)) == []


@pytest.mark.parametrize("kind", ["gtest", "catch2", "doctest"])
def test_only_clean_passes_count(lab, kind):
    suite = lab.suite({"A.good": "pass", "A.bad": "fail no", "A.dies": "segv", "A.listed": "pass"}, kind)
    (lab.folder / "gpu-testd.toml").write_text('[[quarantine]]\ncases = ["A.listed"]\nreason = "why"\n')
    first = lab.run("--changed", suite)
    second = lab.run("--changed", suite)
    assert cached(second) == ["A.good"]
    assert (second.code, second.verdicts) == (1, first.verdicts)


def test_a_skipped_case_is_tried_again(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "skip not today"})
    lab.run("--changed", suite)
    assert reasons(lab, suite) == {"A.b": "no clean pass of it is on record"}


def test_a_declared_failure_is_a_clean_pass_until_its_code_changes(lab, write):
    text = "def wrong(): return 1\n@pytest.mark.xfail(strict=True)\ndef test_a():\n    assert wrong() == {}\n"
    module = write(text.format(2))
    assert [cached(lab.run("--changed", module)) for _ in range(2)] == [[], [f"{module}::test_a"]]
    assert lab.run("--changed", write(text.format(1))).statuses == ["failed"]


def test_a_destructor_runs_undisturbed_as_python_ends_and_counts_for_all_cases(lab, write):
    text = """
        class Last:
            def __del__(self, write=os.write):
                write(2, b"{}")
        os.last = Last()
        def test_a(): pass
    """
    module = write(text.format("one"))
    run = lab.run("--changed", "-v", module)
    assert (run.code, "one" in run.out, "Exception ignored" in run.out) == (0, True, False), run.out
    assert list(reasons(lab, write(text.format("two")))) == [f"{module}::test_a"]


def test_a_suite_with_a_problem_vouches_for_nothing(lab):
    suite = lab.suite({**GTEST_CASES, "@exit": "exit 3"})
    assert [lab.run("--changed", suite).code for _ in range(2)] == [1, 1]


def test_a_failure_does_not_hide_a_check_at_the_end_from_the_record(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "segv", "@exit": "exit 3"})
    lab.run("--changed", suite)
    assert "A.a" in reasons(lab, suite)


def test_a_later_failure_outranks_an_earlier_pass(lab):
    marker = f"/proc/self/cwd/{lab.folder.name}.off"
    target = script(lab, f"test ! -e {marker}")
    assert reasons(lab, target) == {}
    (lab.folder / f"{lab.folder.name}.off").touch()
    assert lab.run(target).code == 1
    assert list(reasons(lab, target).values()) == ["it went wrong when it last ran"]


EDITS = {
    "a file that is read": ("cat data/a", "echo 2 > data/a", "reads `data/a`, which changed"),
    "a file that a descendant reads": ("sh -c 'env cat data/a'", "echo 2 > data/a", "reads `data/a`, which changed"),
    "a file that was looked for": ("test ! -e data/b", "touch data/b", "looked for `data/b`, which is now there"),
    "a file that is gone": ("test -e data/a", "rm data/a", "looks at `data/a`, which is gone"),
    "a folder": ("ls data", "touch data/b", "lists the folder `data`, which changed"),
    "a pattern": ("cat data/*", "touch data/b", "lists the folder `data`, which changed"),
    "a path with dots": ("cd data; cat ../data/./a", "echo 2 > data/a", "reads `data/a`, which changed"),
    "a link": ("cat link", "echo 3 > data/c; ln -sf data/c link", "reads `link`, which changed"),
    "a link that it makes": (
        'd=$(mktemp -d); ln -s "$PWD/data" $d/l; cat $d/l/a; rm -r $d',
        "echo 2 > data/a",
        "reads `data/a`, which changed",
    ),
    "a copy that it makes": (
        "f=$(mktemp); cp data/a $f; cat $f; rm $f",
        "echo 2 > data/a",
        "reads `data/a`, which changed",
    ),
    "a program earlier on the path": (
        'PATH="$PWD/data:$PATH"; cat link',
        "cp /bin/false data/cat",
        "looked for `data/cat`, which is now there",
    ),
    "the script": ("true", "echo false >> check.sh", "`check.sh`, which changed"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_each_kind_of_input_is_noticed(lab, edit):
    body, change, reason = EDITS[edit]
    (lab.folder / "data").mkdir()
    (lab.folder / "data/a").write_text("1\n")
    (lab.folder / "link").symlink_to("data/a")
    target = script(lab, body)
    # Neither a new time nor a file that it does not use is a change.
    (lab.folder / "data/a").touch()
    (lab.folder / "other").touch()
    assert reasons(lab, target) == {}
    lab.shell(change)
    (found,) = reasons(lab, target).values()
    assert found.endswith(reason)


OBSTACLES = {
    "cat count; echo 1 >> count": "`count`, which it reads, changed while it ran",
    "env -i /bin/true": "it starts a program with an environment or a user of its own",
    "./static": "`static` is static or changes its user, so it cannot be followed",
}


@pytest.mark.parametrize("body", OBSTACLES)
def test_what_cannot_be_followed_always_runs(lab, body):
    (lab.folder / "count").touch()
    if "static" in body:
        (lab.folder / "static.c").write_text('void _start(void) { __asm__("syscall" :: "a"(60), "D"(0)); }')
        lab.shell("gcc -static -nostdlib static.c -o static")
    target = script(lab, body)
    assert list(reasons(lab, target).values()) == [OBSTACLES[body]]


def test_a_stale_path_of_a_trace_is_not_written_to(lab):
    (lab.folder / "precious").write_text("x" * 20000)
    script(lab, "GPU_TESTD_TRACE=$PWD/precious cat check.sh")
    assert (lab.folder / "precious").read_text() == "x" * 20000
    assert reasons(lab, "./check.sh") != {}


def test_a_linked_folder_is_one_input_however_it_is_spelt(lab):
    for name in ("one", "two"):
        (lab.folder / name).mkdir()
    (lab.folder / "link").symlink_to("one")
    target = script(lab, "test -d link/. && test -d link/ && test -d one/../link/")
    assert reasons(lab, target) == {}
    (lab.folder / "link").unlink()
    (lab.folder / "link").symlink_to("two")
    assert list(reasons(lab, target).values()) == ["looks at `link`, which changed"]


def test_a_server_that_it_did_not_start_makes_it_always_run(lab):
    client = "import socket, sys; socket.create_connection(('127.0.0.1', {}))"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        target = script(lab, f'python3 -IS -c "{client.format(port)}"')
    assert list(reasons(lab, target).values()) == [f"it connects to port {port}, which it did not open"]
    assert "--changed cannot spare check.sh: it connects to port" in lab.call("show").out
    own = "import socket; s = socket.create_server(('127.0.0.1', 0)); " + client.format("s.getsockname()[1]")
    assert reasons(lab, script(lab, f'python3 -IS -c "{own}"')) == {}


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_a_refused_connection_counts_until_something_listens_there(lab, family):
    with socket.socket(family) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else f"\0{lab.folder.name}-{os.getpid()}")
        client = f"import socket; assert socket.socket({family}).connect_ex({server.getsockname()!r})"
        (lab.folder / "client.py").write_text(client)
        target = script(lab, "python3 -IS client.py")
        if family == socket.AF_INET:
            assert reasons(lab, target) == {}
        server.listen()
        (reason,) = reasons(lab, target).values()
    assert reason.endswith("where something now listens")
    assert reasons(lab, target) == {}


def test_a_program_depends_on_the_variables_that_it_reads(lab):
    suite = lab.suite({"A.a": "getenv WANTED"})
    lab.run("--changed", suite)
    lab.env["OTHER"] = "1"
    assert reasons(lab, suite) == {}
    assert reasons(lab, "--env", "WANTED=1", suite) == {"A.a": "reads the variable WANTED, which changed"}


def test_a_shell_depends_on_all_variables_but_those_of_a_job_that_it_does_not_name(lab):
    target = script(lab, 'echo "$CI_NODE_INDEX"')
    lab.env["CI_JOB_ID"] = "7"
    assert reasons(lab, target) == {}
    for name in ("CI_NODE_INDEX", "OTHER"):
        assert reasons(lab, "--env", f"{name}=1", target) != {}


@pytest.mark.parametrize("options", [["--timeout", "9"], ["--isolate", "case"], ["--repeat", "2"], ["--", "--x"]])
def test_a_pass_counts_only_under_its_own_settings(lab, options):
    suite = lab.suite(GTEST_CASES)
    lab.run("--changed", suite)
    assert cached(lab.run("--changed", suite, *options)) == []


def test_a_pass_counts_only_on_its_own_cards(lab):
    lab.fake_gpus(1)
    suite = lab.suite({"A.a": "pass"})
    lab.run("--changed", suite)
    assert cached(lab.run("--changed", suite)) == ["A.a"]
    lab.env["FAKE_GPUS"] = "2"
    assert cached(lab.run("--changed", suite)) == []


def test_whole_units_run_together(lab):
    suite = lab.suite({**GTEST_CASES, "A.c": "skip"})
    lab.run("--changed", suite)
    assert list(reasons(lab, suite)) == ["A.c"]
    assert reasons(lab, "--whole-units", suite)["A.a"] == "another case of its unit must run"


def ctest_folder(lab, tests, properties=""):
    scripts = {name: lab.program(name, f"#!/bin/sh\n{body}\n") for name, body in tests.items()}
    lines = [f"add_test({name} {script})\n" for name, script in scripts.items()]
    (lab.folder / "build").mkdir()
    (lab.folder / "build/CTestTestfile.cmake").write_text("".join(lines) + properties)
    assert lab.run("--changed", "build").code == 0
    return "build"


def test_a_test_that_uses_anothers_file_runs_when_that_one_does(lab):
    (lab.folder / "source").write_text("good\n")
    build = ctest_folder(lab, {"make": "cat ../source > made", "use": "grep -q good made", "other": "true"})
    assert reasons(lab, build) == {}
    (lab.folder / "source").write_text("bad\n")
    assert lab.run("--changed", build).verdicts == {"make": "passed", "use": "failed", "other": "passed"}


def test_fixtures_run_with_the_cases_that_need_them(lab):
    (lab.folder / "data").touch()
    properties = "".join(
        f"set_tests_properties({name} PROPERTIES FIXTURES_{role} f)\n"
        for name, role in {"up": "SETUP", "one": "REQUIRED", "two": "REQUIRED", "down": "CLEANUP"}.items()
    )
    build = ctest_folder(lab, {"up": "true", "one": "cat ../data", "two": "true", "down": "true"}, properties)
    assert len(cached(lab.run("--changed", build))) == 4
    (lab.folder / "data").write_text("new")
    assert cached(lab.run("--changed", build)) == ["two"]
    lab.shell("echo true >> up")
    assert cached(lab.run("--changed", build)) == []


def test_another_checkout_hits_unless_it_reads_the_first_ones_files(lab):
    first, second = Lab(lab.folder / "a/project"), Lab(lab.folder / "b/project")
    first.folder.mkdir(parents=True)
    first.env = second.env = lab.env
    (first.folder / "data").write_text("1")
    targets = [script(first, "cat data", "own.sh"), script(first, f"cat {first.folder}/data", "fixed.sh")]
    shutil.copytree(first.folder, second.folder)
    assert list(reasons(second, *targets)) == ["fixed.sh"]


@pytest.mark.parametrize("asks_git", [False, True])
def test_git_is_an_input_for_a_case_that_calls_it_and_not_for_pytest_benchmark(lab, write, asks_git):
    commit = "git -c user.name=test -c user.email=test@example.com commit --quiet --allow-empty --message next"
    lab.shell(f"git init --quiet && {commit}")
    module = write("def test_a(): assert os.system('git rev-parse HEAD') == 0" if asks_git else "def test_a(): pass")
    python = environment("pytest9") / "bin/python"
    call = ["--changed", "--python", python, module, "--", "-p", "pytest_benchmark.plugin"]
    assert [len(cached(lab.run(*call))) for _ in range(2)] == [0, 1]
    lab.shell(commit)
    assert len(cached(lab.run(*call))) == (0 if asks_git else 1)


def test_a_pruned_run_vouches_no_more(lab):
    suite = lab.suite(GTEST_CASES)
    lab.run("--changed", suite)
    lab.run("--changed", suite)
    assert lab.call("prune", "--older-than", "0s").code == 0
    assert list(reasons(lab, suite)) == list(GTEST_CASES)


def test_the_list_as_json_has_the_reasons(lab):
    suite = lab.suite({"A.a": "pass"})
    listed = json.loads(lab.call("list", "--changed", "--json", "-", suite).out)["items"]
    assert [each["reason"] for each in listed] == ["its suite has no record with these options and GPUs"]
