"""Sample projects under real pytest and under gpu-testd, whole and split, with the plugins that GPU projects use."""

import json
import os
import shutil
import subprocess
import xml.etree.ElementTree as xml
from textwrap import dedent

import pytest
from harness import PATIENCE, environment

CASES = """
    import kernels
    @pytest.mark.parametrize("number", range(6))
    def test_branch(number):
        time.sleep(0.05)
        assert kernels.branch(number) == number
"""
KERNELS = (
    "def branch(number):\n"
    + "".join(f"    if number == {n}:\n        return {n}\n" for n in range(5))
    + "    return 5\n"
)

# name: (plugins, arguments, module)
PROJECTS = {
    "cov": (["pytest_cov"], ["--cov=kernels", "--cov-report=json", "--cov-fail-under=100"], CASES),
    "too-little-cov": (
        ["pytest_cov"],
        ["--cov=kernels", "--cov-report=json", "--cov-fail-under=100", "-k", "not 3"],
        CASES,
    ),
    "timeout": (["pytest_timeout"], ["--timeout=0.2"], "def test_slow(): time.sleep(5)\ndef test_quick(): pass"),
    "rerunfailures": (
        ["pytest_rerunfailures"],
        ["--reruns=2"],
        "tries = []\ndef test_once(): tries.append(1); assert len(tries) > 1\ndef test_never(): assert False",
    ),
    "randomly": (
        ["pytest_randomly"],
        [],
        """
        import random
        @pytest.mark.parametrize("drawn", [[word] for word in {"a", "b", "c", "d", "e", "f"}], ids=lambda _: "word")
        def test_set(drawn, request):
            time.sleep(0.05)
            open(f"seed-{request.config.option.randomly_seed}", "a").write(drawn[0])
        """,
    ),
    "dependency": (
        ["pytest_dependency"],
        [],
        """
        @pytest.mark.dependency()
        def test_first(): time.sleep(0.2)
        @pytest.mark.parametrize("number", range(4))
        def test_between(number): time.sleep(0.05)
        @pytest.mark.dependency(depends=["test_first"])
        def test_second(): assert False
        """,
    ),
    "order": (
        ["pytest_order"],
        [],
        """
        done = []
        @pytest.mark.order(after="test_first")
        def test_second(): assert done
        @pytest.mark.parametrize("number", range(4))
        def test_between(number): time.sleep(0.05)
        def test_first(): done.append(1)
        """,
    ),
    "benchmark": (
        ["pytest_benchmark.plugin"],
        ["--benchmark-compare=base.json", "--benchmark-compare-fail=min:50%", "--benchmark-max-time=0.01"],
        "def test_speed(benchmark): benchmark(time.sleep, float(os.environ.get('PAUSE', 0.01)))",
    ),
    "forked": (
        ["pytest_forked"],
        ["--forked"],
        "def test_dies(): os.abort()\ndef test_fails(): assert 0\ndef test_ok(): pass",
    ),
    "asyncio": (
        ["pytest_asyncio.plugin"],
        ["--asyncio-mode=auto"],
        "import asyncio\nasync def test_ok(): await asyncio.sleep(0.01)\nasync def test_fails(): assert False",
    ),
    "hypothesis": (
        ["_hypothesis_pytestplugin"],
        [],
        """
        from hypothesis import given, strategies
        @given(strategies.integers())
        def test_fails(number): assert number < 5
        @given(strategies.booleans())
        def test_holds(truth): assert truth in (0, 1)
        """,
    ),
    "syrupy": (
        ["syrupy"],
        ["--snapshot-update"],
        """
        @pytest.mark.parametrize("number", range(6))
        def test_text(snapshot, number): time.sleep(0.05); assert number == snapshot
        """,
    ),
    "xdist": (
        ["xdist.plugin"],
        ["-n", "2", "--dist", "loadgroup"],
        """
        worker = os.environ["PYTEST_XDIST_WORKER"]
        @pytest.mark.parametrize("number", range(6))
        def test_identity(number, worker_id, testrun_uid, tmp_path):
            os.mkdir(worker_id); time.sleep(0.05); os.rmdir(worker_id)
            assert (worker, f"popen-{worker}") == (worker_id, tmp_path.parent.name)
        seen = []
        @pytest.mark.xdist_group("port")
        @pytest.mark.parametrize("number", range(4))
        def test_group(number):
            time.sleep(0.05); seen.append(number)
            assert len(seen) == number + 1
        """,
    ),
}


@pytest.fixture(params=[7, 8, 9])
def python(request, lab, write):
    path = environment(f"pytest{request.param}") / "bin/python"
    lab.env["PATH"] = f"{path.parent}:{lab.env['PATH']}"
    lab.env["PYTHONPYCACHEPREFIX"] = str(path.parents[1] / "bytecode")
    del lab.env["PYTHONDONTWRITEBYTECODE"]
    (lab.folder / "kernels.py").write_text(KERNELS)
    return path


def configure(lab, plugins, arguments):
    words = [word for plugin in plugins for word in ("-p", plugin)]
    (lab.folder / "pytest.ini").write_text(f"[pytest]\naddopts = {' '.join(words)}\n")
    return [*arguments, "--junitxml=junit.xml"]


def under_pytest(lab, arguments, **variables):
    command = ["pytest", *arguments]
    return subprocess.run(command, cwd=lab.folder, env=lab.env | variables, capture_output=True, timeout=PATIENCE)


def take_files(lab):
    """What the session wrote, which is then removed."""
    cases = xml.parse(lab.folder / "junit.xml").iter("testcase")
    tags = ("failure", "error", "skipped")
    found = {"junit": {c.get("name").partition("@")[0]: [t.tag for t in c if t.tag in tags][:1] for c in cases}}
    if (lab.folder / "coverage.json").exists():
        found["coverage"] = json.loads((lab.folder / "coverage.json").read_text())["totals"]["percent_covered"]
    found["seeds"] = [sorted(path.read_text()) for path in lab.folder.glob("seed-*")]
    found["snapshots"] = [path.read_text() for path in lab.folder.glob("__snapshots__/*")]
    found["stray"] = [path.name for path in lab.folder.glob(".coverage.*")]
    for path in [*lab.folder.glob("seed-*"), *lab.folder.glob("*overage*"), lab.folder / "junit.xml"]:
        path.unlink()
    shutil.rmtree(lab.folder / "__snapshots__", ignore_errors=True)
    return found


def versions_for(name):
    """conda-forge's syrupy is for pytest 8. In a quick run, older versions get the plugins that we work with most."""
    if name == "syrupy":
        return [8]
    return [7, 8, 9] if name in ("cov", "rerunfailures", "xdist") or "GPU_TESTD_EVERY_PYTEST" in os.environ else [9]


@pytest.mark.parametrize(
    ("python", "name"), [(version, name) for name in PROJECTS for version in versions_for(name)], indirect=["python"]
)
def test_verdicts_status_and_files_are_pytests_own(lab, write, python, name):
    plugins, arguments, module = PROJECTS[name]
    arguments = configure(lab, plugins, arguments)
    write(module)
    if name == "benchmark":
        under_pytest(lab, ["--benchmark-json=base.json", "--benchmark-max-time=0.01"], PAUSE="0")
    theirs = under_pytest(lab, arguments)
    assert theirs.returncode in (0, 1), theirs.stdout.decode() + theirs.stderr.decode()
    written = take_files(lab)
    for options in ([], ["--split"]):
        run = lab.run(*options, "--", *arguments, jobs=3)
        assert (run.code, take_files(lab)) == (theirs.returncode, written), run.out
        failed = {name.partition("::")[2] for name, status in run.verdicts.items() if status != "passed"}
        assert failed == {case for case, tags in written["junit"].items() if tags}


@pytest.mark.parametrize("options", [[], ["--split"]])
@pytest.mark.parametrize("last", ["", "def test_last(): pass"])
def test_files_are_whole_after_a_crash_and_a_rerun(lab, write, python, options, last):
    arguments = configure(lab, ["pytest_cov"], ["--cov=kernels", "--cov-report=json", "--cov-fail-under=100"])
    write(dedent(CASES) + f"def test_fails(): assert False\ndef test_crashes(): os.abort()\n{last}")
    run = lab.run(*options, "--", *arguments, jobs=2)
    written = take_files(lab)
    assert (run.problems, written["coverage"], written["stray"]) == ([], 100, []), run.out
    assert {name: bool(tags) for name, tags in written["junit"].items()} == {
        name.partition("::")[2]: status != "passed" for name, status in run.verdicts.items()
    }


@pytest.mark.parametrize("options", [[], ["--split"]])
def test_the_summary_keeps_warnings_and_a_plugins_rerun_gets_a_note(lab, write, python, options):
    configure(lab, ["pytest_rerunfailures", "xdist.plugin"], [])
    write("""
        import warnings
        tries = []
        def test_warns(): warnings.warn("slow path")
        @pytest.mark.flaky(reruns=1)
        def test_once(): tries.append(1); assert len(tries) > 1
    """)
    run = lab.run(*options, jobs=2)
    assert (run.code, run.out.count("UserWarning: slow path")) == (0, 1), run.out
    assert run["test_a.py::test_once"]["notes"] == ["a plugin ran it again after: assert 1 > 1"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [(["-n", "2", "--dist", "each"], "--dist each"), (["-d", "--tx", "popen//python=x"], "--tx")],
)
def test_what_xdist_would_do_elsewhere_is_refused(lab, write, python, arguments, complaint):
    configure(lab, ["xdist.plugin"], [])
    run = lab.run(write("def test_one(): pass"), "--", *arguments)
    assert (run.code, f"cannot honour {complaint}" in run.out) == (1, True), run.out


@pytest.mark.parametrize("options", [[], ["--split"]])
def test_rerunfailures_and_a_passing_temporary_folder_cost_no_import(lab, write, python, options):
    configure(lab, ["xdist.plugin", "pytest_rerunfailures"], [])
    write("""
        import logging, tempfile
        with tempfile.TemporaryDirectory(): logging.warning("checked")
        open("pids", "a").write("1\\n")
        @pytest.mark.flaky(reruns=1)
        @pytest.mark.parametrize("number", range(4))
        def test_one(number): time.sleep(0.1); number % 2 or os.abort()
    """)
    run = lab.run(*options, jobs=2)
    assert (run.statuses, run.problems, lab.pids()) == (["crashed", "passed"] * 2, [], [1]), run.out


def test_workers_get_what_the_controller_has_prepared(lab, write, python):
    configure(lab, ["xdist.plugin"], [])
    hooks = """
        def pytest_configure(config):
            if not hasattr(config, "workerinput"): os.environ["SERVER"] = "here"
        def pytest_configure_node(node): node.workerinput["share"] = {node.gateway.id}
        def pytest_sessionfinish(session): getattr(session.config, "workeroutput", {})["used"] = 1
        def pytest_testnodedown(node): open("pids", "a").write(f"{node.workeroutput['used']}\\n")
    """
    write(hooks, "conftest.py")
    module = """
        @pytest.mark.parametrize("number", range(2))
        def test_one(request, worker_id, number):
            time.sleep(0.2)
            assert (os.environ["SERVER"], request.config.workerinput["share"]) == ("here", {worker_id})
            assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    """
    run = lab.run(write(module), "--", "-n", "2", jobs=4)
    assert (run.statuses, run.problems, lab.pids()) == (["passed"] * 2, [], [1, 1])


def test_cases_that_a_plugin_ties_stay_in_one_shard(lab, write, python):
    configure(lab, ["pytest_dependency"], [])
    write(PROJECTS["dependency"][2])
    verdicts = {}
    for shard in range(1, 4):
        verdicts |= lab.run("--shard", f"{shard}/3").verdicts
    assert (len(verdicts), verdicts["test_a.py::test_second"]) == (6, "failed")
