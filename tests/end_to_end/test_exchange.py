"""Results in and out: `import` of what real tools write, `export`, and the reports for GitHub Actions."""

import csv
import io
import json
import shutil
import subprocess
import sys

import pytest
from harness import environment, escape, fixture

MIXED = {"A.pass": "pass", "A.skip": "skip not today", "A.fail": "print %ff%00%25;fail 41", "B.crash": "segv"}


def tool(lab, *command):
    subprocess.run(list(map(str, command)), cwd=lab.folder, env=lab.env, capture_output=True, timeout=120)


def imported(lab, *arguments, **options):
    result = lab.call("import", *arguments, **options)
    assert (result.code, result.err) == (0, "")
    return lab.report("show")


def test_googletest_imports_with_the_names_and_verdicts_of_a_run(lab):
    tool(lab, fixture("gtest_features"), "--gtest_output=xml:gtest_features.xml")
    filing = ["--project=p", "--branch=main"]
    lab.env["CUDA_VISIBLE_DEVICES"] = ""
    run, ran = imported(lab, *filing, "gtest_features.xml"), lab.run(*filing, fixture("gtest_features"))
    assert (run.verdicts, run.report["status"], run.problems) == (ran.verdicts, "failed", [])
    places = [
        [(each["file"], each["line"]) for each in side["Fixture.FailsInFourWays"]["failures"]] for side in (run, ran)
    ]
    assert (places[0], len(places[0])) == (places[1], 4)
    assert {each["standing"] for each in ran.report["marked_failures"]} == {"recurring"}


def test_a_googletest_failure_outside_any_case_is_a_problem(lab):
    (lab.folder / "a.xml").write_text(
        '<testsuites name="AllTests"><testsuite name="NonTestSuiteFailure" failures="1">'
        '<testcase name="" result="completed"><failure>env.cpp:3\nno device</failure></testcase>'
        "</testsuite></testsuites>"
    )
    report = imported(lab, "a.xml").report
    assert (report["status"], report["cases"], report["problems"][0]["message"]) == ("failed", [], "no device")


@pytest.mark.parametrize("program", ["catch2_features", "catch2_v2_features"])
def test_catch2_imports(lab, program):
    tool(lab, fixture(program), "~generator", "~[.]", "-r", "junit", "-o", "a.xml")
    run = imported(lab, "a.xml")
    failed = {name for name, status in run.verdicts.items() if status == "failed"}
    assert {"sections/bad", "throws", "one byte - double"} <= failed
    assert (run["twin"]["status"], run["twin"]["suite"]) == ("passed", program)
    (failure,) = run["sections/bad"]["failures"]
    assert (failure["line"], failure["expression"], failure["values"]) == (13, "answer == 42", "41 == 42")
    if program == "catch2_features":
        assert run["may fail"]["status"] == "passed"


def test_pytest_imports(lab):
    (lab.folder / "checks").mkdir()
    (lab.folder / "checks/test_a.py").write_text(
        "import pytest\n"
        "def test_bad(): print('said'); assert 1 == 2\n"
        "@pytest.fixture\n"
        "def messy(): yield; raise RuntimeError('mess')\n"
        "def test_twice(messy): assert 0\n"
        "def test_skip(): pytest.skip('no card')\n"
        "class TestK:\n"
        "    @pytest.mark.parametrize('n', [1.5])\n"
        "    def test_p(self, n): pass\n"
    )
    tool(lab, sys.executable, "-m", "pytest", "--rootdir=.", "--junitxml=a.xml", "-o", "junit_logging=all", "checks")
    run = imported(lab, "a.xml")
    names = [f"checks/test_a.py::{name}" for name in ("test_bad", "test_twice", "test_skip", "TestK::test_p[1.5]")]
    assert (list(run.verdicts), run.statuses) == (names, ["failed", "failed", "skipped", "passed"])
    bad, twice, skip, _ = run.report["cases"]
    assert (bad["message"], bad["failures"][0]["file"], bad["failures"][0]["line"]) == (
        "assert 1 == 2",
        "checks/test_a.py",
        2,
    )
    assert ("said" in run.log(names[0]), len(twice["failures"]), skip["message"]) == (True, 2, "no card")


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_ctest_imports_and_a_test_that_could_not_start_is_no_skip(lab):
    (lab.folder / "CTestTestfile.cmake").write_text(
        'add_test(passed echo hi)\nadd_test(failed false)\nadd_test(crashed sh -c "kill -SEGV $$")\n'
        'add_test(timed_out sleep 60)\nadd_test(skipped sh -c "exit 77")\nadd_test(not_run /no/such/program)\n'
        "add_test(off true)\nset_tests_properties(off PROPERTIES DISABLED ON)\n"
        "set_tests_properties(timed_out PROPERTIES TIMEOUT 0.1)\n"
        "set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 77)\n"
    )
    tool(lab, "ctest", "--output-junit", "a.xml")
    run = imported(lab, "a.xml")
    names = ["passed", "failed", "crashed", "timed_out", "skipped", "not_run"]
    assert run.verdicts == {**{name: name for name in names}, "off": "skipped"}
    assert (run.log("passed"), run["timed_out"]["duration_s"] >= 0.1) == ("hi\n", True)


def test_google_benchmark_joins_the_series_of_its_program_and_files_form_one_run(lab):
    program = lab.suite({"a=100": "pass", "b=1": "fail no"}, "google_benchmarks", "bench")
    tool(lab, program, "--benchmark_out=out.json")
    (lab.folder / "a.xml").write_text('<testsuite name="s"><testcase name="t"/></testsuite>')
    run = imported(lab, "out.json", "a.xml", "--tag", "old")
    assert (run.statuses, run.report["tags"], run.report["origin"]) == (
        ["passed", "failed", "passed"],
        ["old"],
        "imported",
    )
    lab.run(program)
    (series,) = lab.report("trend").report["items"]
    assert (series["suite"], series["recent"]) == ("bench", [pytest.approx(1e-4)] * 2)


@pytest.mark.parametrize("name", ["[a]", "[a,b]", "[[aa]]"])
def test_brackets_around_a_name_stay(lab, name):
    (lab.folder / name).write_text('<testsuite><testcase name="one"/></testsuite>')
    assert lab.call("import", f"--suite={name}", name).code == 0
    assert [case["suite"] for case in lab.report("show").report["cases"]] == [name]


def test_an_exported_run_imports_whole_and_once(lab):
    lab.fake_gpus(1)
    noisy = lab.program("noisy", "#!/bin/sh\nprintf '\\376'; sleep 60 &\n")
    benchmark = lab.suite({"a=1": "gpu use"}, "google_benchmarks", "bench")
    lab.run(
        "--commit", "c", "--branch", "b", "--tag", "t", lab.suite({**MIXED, "C.late": "gpu late"}), benchmark, noisy
    )
    exported = lab.raw("export", 1).stdout
    for expected in ("Run 1 failed", "Stored already. Run 1 failed"):
        assert lab.call("import", "--db", "copy.db", "-", input=exported).out.startswith(expected)
    assert json.loads(lab.raw("export", "--db", "copy.db").stdout) == {**json.loads(exported), "origin": "imported"}
    assert b"\xff\x00%" in lab.raw("show", "--db", "copy.db", "--log", "A.fail").stdout


def test_our_junit_imports_with_its_statuses_and_problems(lab):
    ran = lab.run("--junit", "a.xml", lab.suite(MIXED), lab.program("noisy", "#!/bin/sh\nsleep 60 &\n"))
    run = imported(lab, "a.xml")
    assert (run.verdicts, run.problems) == (ran.verdicts, ["leftover"])


def shards(lab, *actions):
    """The reports of a sharded run, each from a store of its own."""
    for number, action in enumerate(actions, 1):
        suite = lab.suite({f"A.c{each}": action for each in range(2 * len(actions))})
        shard = ["--shard-key", "k", "--shard", f"{number}/{len(actions)}", "--tag", "all", "--tag", f"host{number}"]
        lab.call("run", suite, "--db", f"{number}.db", "--json", f"{number}.json", *shard)


@pytest.mark.parametrize(("second", "status"), [("pass", "passed"), ("skip no", "passed"), ("fail no", "failed")])
def test_shards_of_one_key_form_one_run(lab, second, status):
    shards(lab, "pass", second)
    waiting = imported(lab, "2.json", "2.json").report
    assert (waiting["status"], waiting["total"], waiting["message"]) == ("running", 2, "waiting for 1 more shard")
    run = imported(lab, "1.json", "2.json")
    assert run.report["request"]["tags"] == ["all", "host2", "host1"]
    assert (run.report["id"], run.report["status"], run.report["message"]) == (1, status, "")
    assert (sorted(run.verdicts), [case["index"] for case in run.report["cases"]]) == (
        ["A.c0", "A.c1", "A.c2", "A.c3"],
        [0, 1, 2, 3],
    )
    assert len(run.children) >= 2


SAMPLE = """<?xml version="1.0"?>
<testsuite name="s">
<testcase name="é" time="1,234.5"><failure>a
b</failure></testcase></testsuite>
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_xml_reads_alike_however_it_was_saved(lab, encoding):
    (case,) = imported(lab, "-", input=("\r\n" + SAMPLE.replace("\n", "\r\n")).encode(encoding)).report["cases"]
    assert (case["name"], case["duration_s"], case["message"]) == ("é", 1234.5, "a\nb")


def test_a_failure_that_only_the_counts_show_is_no_pass(lab):
    run = imported(lab, "-", input=b'<testsuite name="s" errors="1"><testcase name="a"/></testsuite>')
    assert (run.report["status"], run.problems) == ("failed", ["setup"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("name,status\n", "neither XML nor JSON"),
        (SAMPLE[:-20], "cut short at line 4"),
        (SAMPLE.replace("1,234.5", "1,5"), 'time of é is "1,5"'),
        ("<html/>", "its root is <html>"),
        ('{"other": 1}', "not the JSON of nvbench"),
        ('{"status": "passed", "cases": [{"status": "fine"}]}', 'unknown value "fine"'),
        ('{"status": "passed", "cases": [1]}', "expected an array of objects"),
        ('{"status": "running", "cases": []}', "not over"),
        ('{"status": "passed", "cases": [], "raw_logs": [{"case": 0}]}', "raw_logs"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_imported(lab, text, cause):
    (lab.folder / "good.xml").write_text(SAMPLE)
    (lab.folder / "bad").write_text(text)
    result = lab.call("import", "good.xml", "bad")
    assert (result.code, lab.store.exists()) == (2, False)
    assert result.err.startswith("gpu-testd: cannot import bad: ")
    assert cause in result.err


def test_a_report_with_no_results_is_refused(lab):
    result = lab.call("import", "-", input=b"<testsuites/>")
    assert (result.code, "it has no results" in result.err) == (2, True)


def test_csv_has_every_case_and_no_formula(lab):
    texts = ["=1+1", " +1", "-2", "@SUM(1)", 'a;=b,"c"']
    lab.run(
        lab.suite({f"A.c{n}": f"skip {escape(text)}" for n, text in enumerate(texts)}, name="=s"),
        lab.suite({"a=2": "pass"}, "google_benchmarks"),
    )
    rows = list(csv.DictReader(io.StringIO(lab.call("export", "--csv", "-").out)))
    assert [row["message"].strip() for row in rows[:5]] == ["'=1+1", "'+1", "'-2", "'@SUM(1)", 'a;\'=b,"c"']
    assert (rows[0]["suite"], rows[0]["status"]) == ("'=s", "skipped")
    assert (rows[5]["measurement"], float(rows[5]["value"]), rows[5]["unit"]) == ("time", pytest.approx(2e-6), "s")
    assert all(None not in row and None not in row.values() for row in rows)


def test_markdown_keeps_names_and_messages_as_text(lab):
    lab.run(lab.suite({"<b>|x": "fail " + escape("see\n```\n<img>")}, "catch2"))
    outside, block, _ = lab.call("export", "--markdown", "-").out.split("``````")
    assert outside.startswith("## Run 1 failed")
    assert "| failed | suite | &#60;b&#62;&#124;x | new: first bad run 1, no earlier pass |" in outside
    assert ("<" in outside, "<img>" in block) == (False, True)


def test_an_export_overwrites_neither_the_store_nor_another_export(lab):
    lab.run(lab.suite({"A.a": "pass"}))
    for arguments in (["--csv", lab.store], ["--csv", f"{lab.store}-wal"], ["--csv", "a", "--junit", "./a"]):
        assert lab.call("export", *arguments).code == 2


def test_under_github_actions_failures_become_annotations_and_a_summary(lab):
    (lab.folder / "tests/fixtures").mkdir(parents=True)
    (lab.folder / "tests/fixtures/scripted_gtest.cpp").touch()
    summary = lab.folder / "summary.md"
    summary.write_text("earlier\n")
    suite = lab.suite({"A.a": "fail " + escape("50%\n::add-mask::x ##[error]y"), "A.b": "fail too", "A.c": "segv"})
    assert "::error" not in lab.call("run", "--db", "other.db", suite).out
    lab.env.update(GITHUB_ACTIONS="true", GITHUB_WORKSPACE=str(lab.folder), GITHUB_STEP_SUMMARY=str(summary))
    result = lab.call("run", suite)
    assertion, crash = [line for line in result.out.splitlines() if line.strip().startswith("::") or "##[" in line]
    assert assertion.startswith("::error file=tests/fixtures/scripted_gtest.cpp,line=")
    assert ",title=A.a and 1 more failed (new)::" in assertion
    assert "50%25%0A::add-mask" in assertion
    assert crash.startswith("::error file=") and ",title=A.c crashed (new)::" in crash
    assert (result.code, summary.read_text().startswith("earlier\n## Run 1 failed")) == (1, True)
    assert "::error" not in lab.call("show").out


def test_a_run_of_a_newer_release_imports_with_its_times(lab):
    report = lab.run(lab.suite({"A.a": "pass"})).report
    report["request"]["newer"] = report["request"]["shard"]["newer"] = 1
    report.update(uid="other", created_at="2030-01-31T12:00:00.5Z", finished_at="2030-01-31T12:00:01Z")
    (lab.folder / "run.json").write_text(json.dumps(report))
    run = imported(lab, "run.json").report
    assert (run["created_at"], run["finished_at"]) == ("2030-01-31T12:00:00.500Z", "2030-01-31T12:00:01.000Z")


def test_our_own_junit_of_pytest_keeps_its_names(lab):
    case = '<testcase classname="pytest" name="tests/test_a.py::test_b"/>'
    (lab.folder / "own.xml").write_text(f'<testsuites><testsuite name="pytest">{case}</testsuite></testsuites>')
    assert imported(lab, "own.xml").verdicts == {"tests/test_a.py::test_b": "passed"}


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        (
            "windows-1252",
            '<?xml version="1.0" encoding="windows-1252"?><testsuite><testcase name="größe"/></testsuite>',
        ),
        ("utf-16", '{"benchmarks": []}'),
    ],
)
def test_an_encoding_that_is_not_read_is_named(lab, encoding, text):
    (lab.folder / "results").write_text(text, encoding=encoding)
    refused = lab.call("import", "results")
    assert (refused.code, encoding in refused.err.lower(), "save it as UTF-8" in refused.err) == (2, True, True)


def test_the_tries_that_pytest_rerunfailures_writes_are_one_case(lab):
    case = '<testcase classname="test_a" name="test_{}">{}</testcase>'.format
    body = case("a", "") + case("b", "") + case("a", "") + case("a", '<failure message="no"/>')
    run = imported(lab, "-", input=f'<testsuite name="pytest">{body}</testsuite>'.encode())
    assert run.statuses == ["failed", "passed"]


def benchmark_times(lab, document):
    run = imported(lab, "-", input=json.dumps(document).encode())
    return [(case["name"], case["measurements"][0]["value"]) for case in run.report["cases"]]


def test_google_benchmarks_keep_their_order_and_their_namesakes_and_lose_their_aggregates(lab):
    def entry(name, seconds, **more):
        return {"name": name, "real_time": seconds, "time_unit": "s", **more}

    twins = [
        entry("copy/8", 1, family_index=0),
        entry("copy/64", 2, family_index=0),
        entry("copy/8", 3, family_index=1),
    ]
    assert benchmark_times(lab, {"benchmarks": twins}) == [("copy/8", 1), ("copy/64", 2), ("copy/8 #2", 3)]
    old = [entry("copy", 1), entry("copy", 3), *(entry(f"copy_{kind}", 9) for kind in ("mean", "median", "stddev"))]
    assert benchmark_times(lab, {"benchmarks": old}) == [("copy", 2)]


@pytest.mark.parametrize("version", ["pytest7", "pytest9"])
def test_the_file_of_a_real_pytest_benchmark_is_imported(lab, version):
    text = "import pytest\n@pytest.mark.parametrize('n', [1, 99])\ndef test_sum(benchmark, n):\n"
    (lab.folder / "test_a.py").write_text(text + "    benchmark.pedantic(sum, [range(n)], rounds=5)\n")
    lab.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    lab.shell(f"{environment(version)}/bin/python -m pytest -p pytest_benchmark.plugin --benchmark-json=b.json")
    written = json.loads((lab.folder / "b.json").read_text())["benchmarks"]
    assert lab.call("import", "b.json").code == 0
    assert {case["name"]: case["measurements"][0]["value"] for case in lab.report("show").report["cases"]} == {
        each["fullname"]: pytest.approx(each["stats"]["median"]) for each in written
    }


def test_pytest_benchmark_is_read_and_an_old_nvbench_is_refused_in_words(lab):
    timed = {"name": "test_a", "fullname": "test_a.py::test_a", "stats": {"median": 0.5, "rounds": 3}}
    assert benchmark_times(lab, {"machine_info": {}, "benchmarks": [timed]}) == [("test_a.py::test_a", 0.5)]
    for states, words in (({"Device=0": {}}, "with a newer nvbench"), ([{}], "key 'name' not found")):
        old = {"devices": [], "benchmarks": [{"name": "copy", "states": states}]}
        refused = lab.call("import", "-", input=json.dumps(old).encode())
        assert (refused.code, words in refused.err, "json.exception" in refused.err) == (2, True, False)


def test_junit_of_noisy_passes_stays_small_and_names_each_problem_apart(lab):
    attempt = {"status": "passed", "log": "<noise>\n" * 16_000 + "the end"}
    cases = [{"suite": "s", "name": str(number), "status": "passed", "attempts": [attempt]} for number in range(300)]
    problems = [{"suite": "s", "kind": "setup"}] * 2
    imported(lab, "-", input=json.dumps({"status": "failed", "cases": cases, "problems": problems}).encode())
    text = lab.call("export", "--junit", "-").out
    assert (len(text) < 30_000_000, text.count("the end"), text.count('name="(setup problem)"')) == (True, 300, 1)
    assert imported(lab, "-", input=text.encode()).problems == ["setup", "setup"]
