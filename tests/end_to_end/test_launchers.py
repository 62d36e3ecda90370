"""Cases under real launchers: Open MPI's and MPICH's here, and on a GPU host its own mpiexec and torchrun."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import environment, is_alive

MPI = {"@start": "mpi Init", "@teardown": "mpi Finalize"}


@pytest.fixture(params=["openmpi", "mpich", pytest.param("host", marks=pytest.mark.gpu)])
def mpi(request, lab):
    """Puts an MPI on PATH, and gives the ending of the fixtures that go with it."""
    is_real = request.param == "host"
    folder = Path(shutil.which("mpiexec")).resolve().parents[1] if is_real else environment(request.param)
    lab.env["PATH"] = f"{folder}/bin:{lab.env['PATH']}"
    lab.env["MPI_LIBRARY"] = str(next(folder.glob("lib/libmpi.so*"), "libmpi.so.40"))
    lab.env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_btl="self,vader")
    lab.env.update(PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe", OMPI_MCA_pml="ob1", FI_PROVIDER="shm")
    return "_gpu" if is_real else ""


def launch(lab, cases, kind, *options, ranks=2):
    return lab.run("--launcher", f"mpiexec -n {ranks}", *options, lab.suite(MPI | cases, kind))


def discovered(lab, cases, kind="gtest"):
    """As gtest_discover_tests writes them for a target with a TEST_LAUNCHER."""
    folder = lab.discovered(MPI | cases, kind)
    tests = folder / "CTestTestfile.cmake"
    program = f"[=[{folder}/suite]=]"
    tests.write_text(tests.read_text().replace(program, f"mpiexec -n 2 {program}"))
    return folder


@pytest.mark.parametrize("kind", ["gtest", "catch2", "doctest"])
def test_a_case_has_the_worst_verdict_of_its_ranks(lab, mpi, kind):
    cases = {
        "A.ok": "mpi Barrier",
        "A.one": "on 1 print mine%0a;on 1 fail no",
        "A.all": "fail no",
        "A.last": "mpi Barrier",
    }
    run = launch(lab, cases | ({} if kind == "gtest" else {"@exit": "mpi Finalize", "@teardown": "pass"}), kind)
    assert (run.statuses, run.problems, len({run[name]["attempts"][0]["child"] for name in cases})) == (
        ["passed", "failed", "failed", "passed"],
        [],
        1,
    ), run.out
    assert [[failure["ranks"] for failure in run[name]["failures"]] for name in ("A.one", "A.all")] == [[[1]], [[0, 1]]]
    assert "[rank 1] mine\n" in run.log("A.one")
    assert "    rank 1: " in run.out


@pytest.mark.parametrize(
    ("trouble", "status"),
    [
        ("on 1 gpu late", "faulted"),
        ("on 1 segv;mpi Barrier", "crashed"),
        ("on 1 exit 0;mpi Barrier", "crashed"),
        ("on 1 fail no;on 1 return;mpi Barrier", "failed"),
    ],
)
def test_one_rank_that_goes_wrong_costs_its_own_case(lab, mpi, trouble, status):
    cases = {
        "A.a": "gpu use;mpi Barrier",
        "A.bad": f"record pids;{trouble}",
        "A.b": "mpi Barrier",
        "A.c": "mpi Barrier",
    }
    run = launch(lab, cases, "gtest" + mpi)
    assert (run.statuses, run.problems) == (["passed", status, "passed", "passed"], []), run.out
    bad = run["A.bad"]
    assert bad["failures"][0]["ranks"] == [1] if status == "failed" else bad["message"].startswith("rank 1: ")
    assert not any(map(is_alive, lab.pids()))


def test_an_abort_of_the_world_blames_its_case(lab, mpi):
    run = launch(lab, {"A.bad": "on 1 mpi Abort;on 1 hang;mpi Barrier", "A.b": "mpi Barrier"}, "gtest" + mpi)
    assert (run.statuses, run.problems) == (["crashed", "passed"], []), run.out


def test_a_timeout_says_which_ranks_had_finished(lab, mpi):
    run = launch(lab, {"A.stuck": "on 0 hang", "A.b": "mpi Barrier"}, "gtest" + mpi, "--timeout", 1)
    assert (run.statuses, run.problems) == (["timed_out", "passed"], []), run.out
    assert run["A.stuck"]["message"] == "timed out after 1.00 s, when only rank 1 had finished it"


def test_a_rank_that_fails_its_teardown_is_a_problem(lab, mpi):
    run = launch(lab, {"A.a": "pass", "@exit": "on 1 exit 3"}, "gtest" + mpi)
    assert (run.statuses, run.problems) == (["passed"], ["teardown"]), run.out
    assert run.report["problems"][0]["message"].startswith("rank 1: the process exited with code 3")


def test_discovered_tests_of_one_launcher_are_merged_and_judged_as_by_ctest(lab, mpi):
    cases = {"A.leaks": "set x", "A.victim": "if x;on 1 fail no", "A.ok": "mpi Barrier", "A.bad": "on 1 fail bad"}
    folder = discovered(lab, cases, "gtest" + mpi)
    theirs = subprocess.run(["ctest"], cwd=folder, env=lab.env, capture_output=True, text=True)
    assert "1 tests failed out of 4" in theirs.stdout
    run = lab.run(folder, jobs=2)
    assert (run.statuses, run.problems, run["A.victim"]["runs_alone"]) == (["passed"] * 3 + ["failed"], [], True)
    assert len({run[name]["attempts"][0]["child"] for name in cases}) == 1


@pytest.mark.parametrize(
    ("actions", "status", "message"),
    [
        ("gpu use", "passed", ""),
        ("on 1 gpu late", "faulted", "rank 1: illegal address"),
        ("on 1 print wrong sum;on 1 exit 1;hang", "failed", "rank 1: exited with code 1: wrong sum"),
        ("exit 77", "skipped", ""),
    ],
)
def test_a_plain_program_is_one_case_over_its_ranks(lab, mpi, actions, status, message):
    run = lab.run("--launcher", "mpiexec -n 2", lab.suite({"main": actions}, "plain" + mpi))
    assert (run.statuses, run.problems, run["suite"]["message"][: len(message)]) == ([status], [], message), run.out


def test_a_launcher_inside_a_script_is_followed(lab, mpi):
    program = lab.suite({"main": "gpu use;on 1 gpu late"}, "plain" + mpi)
    run = lab.run(lab.program("test.sh", f"#!/bin/sh\nmpiexec -n 2 {program}\n"))
    assert [run["test.sh"]["fault"][key] for key in ("rank", "program", "device")] == [1, "suite", 0]


def test_a_diagnosis_finds_the_line_in_the_rank_that_faulted(lab, mpi):
    lab.use_sanitizer(real=bool(mpi))
    fault = launch(lab, {"A.a": "gpu use;on 1 gpu wild;mpi Barrier"}, "gtest" + mpi)["A.a"]["fault"]
    assert (fault["rank"], fault["line"] > 0) == (1, True)


def test_pytest_under_a_launcher_in_meson_and_in_a_manifest(lab, mpi, write):
    rank = 'os.environ.get("OMPI_COMM_WORLD_RANK") or os.environ["PMI_RANK"]'
    write(f"def test_one(): assert ({rank}) == '0'\ndef test_two(): pass")
    (lab.folder / "gpu-testd.toml").write_text('[[suite]]\npath = "test_a.py"\nlauncher = "mpiexec -n 2"\n')
    targets = ["gpu-testd.toml"]
    if not mpi:
        words = ["-n", "2", sys.executable, "-m", "pytest", str(lab.folder / "test_a.py")]
        (lab.folder / "meson.build").write_text(f"project('p')\ntest('t', find_program('mpiexec'), args: {words})\n")
        subprocess.run(["meson", "setup", "build"], cwd=lab.folder, env=lab.env, check=True, capture_output=True)
        targets.append("build")
    for target in targets:
        run = lab.run(target)
        assert (run.statuses, run.problems) == (["failed", "passed"], []), run.out
        assert run.report["cases"][0]["failures"][0]["ranks"] == [1]


def test_a_launcher_that_starts_nothing_is_never_green(lab, mpi):
    run = lab.run("--launcher", "mpiexec --no-such-option -n 2", lab.suite({"A.a": "pass"}))
    assert (run.statuses, run["suite"]["message"].startswith("its launcher exited with code")) == (["failed"], True)


def test_ranks_that_cannot_reach_the_driver_get_a_note(lab):
    lab.program("srun", '#!/bin/sh\nshift 2\nexec env -u GPU_TESTD_CALLS "$@"\n')
    run = lab.run("--launcher", "./srun -n 2", lab.suite({"A.a": "pass"}))
    assert (run.statuses, run["suite"]["notes"]) == (
        ["passed"],
        ["ranks on other hosts went unchecked for late faults"],
    )


def test_a_rank_that_has_listed_does_not_get_the_first_one_killed(lab, mpi):
    """Listing skips MPI_Finalize, for which a launcher ends the other ranks."""
    run = launch(lab, {"@start": "mpi Init;on 0 sleep 300", "A.a": "mpi Barrier"}, "gtest" + mpi)
    assert (run.statuses, run.problems) == (["passed"], []), run.out


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_test_whose_ranks_hang_instead_of_listing_runs_as_one_case(lab, mpi):
    suite = lab.suite({"@start": "once listed;hang", "A.a": "pass"})
    (lab.folder / "CTestTestfile.cmake").write_text(f"add_test(ring mpiexec -n 1 {suite})\n")
    assert lab.run(".").verdicts == {"ring": "passed"}


def test_an_unknown_launcher_is_a_wrong_call(lab):
    run = lab.run("--launcher", "nice -n 2", lab.suite({"A.a": "pass"}))
    assert (run.code, "a launcher is mpiexec" in run.err) == (2, True)


TORCH_CASES = """
    import torch, torch.distributed as dist
    def test_start(): dist.init_process_group("gloo"); torch.zeros(1, device="cuda")
    def test_bad():
        if not dist.is_initialized(): dist.init_process_group("gloo")
        if dist.get_rank() == 1: {}
        dist.barrier()
    def test_next(): pass
"""


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("trouble", "status"),
    [
        ("torch.cuda._sleep(10**8); torch._assert_async(torch.zeros((), device='cuda'))", "faulted"),
        ("assert False", "failed"),
        ("os.abort()", "crashed"),
    ],
)
def test_torchrun_blames_the_rank_and_the_case(lab, write, trouble, status):
    module = write(TORCH_CASES.format(trouble))
    lab.env.pop("PYTHONDONTWRITEBYTECODE")
    command = f"torchrun --standalone --nproc-per-node 2 -m pytest {module}"
    (lab.folder / "CTestTestfile.cmake").write_text(f"add_test(ring {command})\n")
    run = lab.run(".")
    assert (run.statuses, run.problems, "rank 1: " in run.out) == (["passed", status, "passed"], [], True), run.out


def test_unchanged_cases_of_a_launcher_are_cached(lab, mpi):
    runs = [launch(lab, {"A.a": "mpi Barrier"}, "gtest", "--changed") for _ in range(2)]
    assert [run["A.a"]["cached_from"] for run in runs] == [None, runs[0].report["id"]]
