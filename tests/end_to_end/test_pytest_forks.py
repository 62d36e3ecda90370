"""Later children of a pytest suite fork from a waiting copy, unless that would make them differ from new processes."""

import os
from pathlib import Path

import pytest
from harness import is_alive, wait_until

CASES = """
    @pytest.mark.parametrize("number", range(6))
    def test_kernel(number):
        open("pids", "a").write(f"{os.getpid()}\\n")
        print("case", number)
        assert gpu("assert" if number % 2 else "use") == 0
"""
IMPORT = 'open("imports", "a").write("1\\n")'


def copies(lab):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text() == "gpu-testd-copy\n" and (process / "cwd").resolve() == lab.folder:
                found.append(int(process.name))
        except OSError:
            continue
    return found


@pytest.mark.parametrize("options", [[], ["--split"]])
def test_faults_cost_no_import_and_each_fork_has_its_own_log(lab, write, options):
    run = lab.run(*options, write(f"    {IMPORT}\n{CASES}"), jobs=2)
    assert (run.statuses, run.problems, len(lab.pids("imports"))) == (["passed", "faulted"] * 3, [], 1)
    assert [run.log(name).splitlines()[0] for name in run.verdicts] == [f"case {number}" for number in range(6)]
    wait_until(lambda: not copies(lab))


@pytest.mark.parametrize(
    "hazard",
    [
        'gpu("use")',
        "import threading; threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "import socket; socket.socket().bind(('127.0.0.1', 0))",
        "import tempfile; folder = tempfile.TemporaryDirectory()",
        "import uuid; name = uuid.uuid4()",
        "ends = os.pipe()",
    ],
)
def test_what_cannot_be_shared_is_done_again_by_each_child(lab, write, hazard):
    run = lab.run(write(f"    {hazard}\n    {IMPORT}\n{CASES}"))
    assert (run.statuses, run.problems) == (["passed", "faulted"] * 3, [])
    assert len(lab.pids("imports")) >= len(set(lab.pids())) >= 3


def test_imports_before_the_start_of_cuda_are_still_done_once(lab, write):
    write(f"{IMPORT}\ntime.sleep(1)", "heavy.py")
    write("", "light.py")
    run = lab.run(write(f'    import heavy, light\n    gpu("use")\n{CASES}'))
    assert (run.statuses, run.problems, len(lab.pids("imports"))) == (["passed", "faulted"] * 3, [], 1)


def test_with_no_useful_copy_the_next_child_starts_ahead_of_need(lab, write):
    write(f'gpu("use")\n{IMPORT}\ntime.sleep(0.7)', "conftest.py")
    module = write("""
        def test_one(): gpu("assert")
        def test_two():
            assert len(open("imports").readlines()) == 3
            gpu("assert")
        def test_three(): pass
    """)
    run = lab.run(module)
    assert (run.statuses, run.problems) == (["faulted", "faulted", "passed"], [])
    assert "assert 2 == 3" not in run.log("test_a.py::test_two")


def test_a_fork_has_a_keeper_a_card_and_files_of_its_own(lab, write):
    lab.fake_gpus(2)
    (lab.folder / "data").write_text("abc")
    module = write("""
        import subprocess
        data = open("data", "rb", buffering=0)
        @pytest.mark.parametrize("number", range(2))
        def test_card(number):
            assert data.read() == b"abc"
            open("pids", "a").write(f"{subprocess.Popen(['sleep', '60'], start_new_session=True).pid}\\n")
            time.sleep(0.5)
            print(os.environ.get("CUDA_VISIBLE_DEVICES", "first").split(",")[0])
    """)
    run = lab.run("--split", module, jobs=2)
    assert (run.statuses, run.problems) == (["passed"] * 2, ["leftover"])
    assert len({run.log(name) for name in run.verdicts}) == 2
    assert not any(map(is_alive, lab.pids()))


def test_no_case_finds_the_copy_among_its_children(lab, write):
    assert lab.run(write("def test_one():\n    with pytest.raises(ChildProcessError): os.wait()")).statuses == [
        "passed"
    ]


def test_forks_draw_their_own_random_numbers_unless_the_project_seeds_them(lab, write):
    case = "@pytest.mark.parametrize('number', range(3))\ndef test_draws(number): print(random.random())"
    for start, distinct in [("import random", 3), ("import random; random.seed(1)", 1)]:
        run = lab.run("--isolate", "case", write(f"{start}\n{case}"))
        assert len({run.log(name) for name in run.verdicts}) == distinct


def test_a_killed_driver_leaves_no_copy_and_no_fork(lab, write):
    module = write(
        "def test_one(): os.abort()\ndef test_two(): open('pids', 'w').write(str(os.getpid())); time.sleep(60)"
    )
    driver = lab.start("run", module)
    (fork,) = wait_until(lab.pids)
    assert len(copies(lab)) == 1
    os.kill(driver.pid, 9)
    wait_until(lambda: not copies(lab) and not is_alive(fork))


def test_cases_find_the_garbage_collector_as_the_project_left_it(lab, write):
    cases = """
        import gc, weakref
        class Knot:
            def __init__(self): self.me = self
        early = [Knot()]
        def test_threshold(): assert gc.isenabled() and gc.get_threshold()[0] <= 10_000
        def test_collects():
            gone = weakref.ref(early.pop())
            gc.collect()
            assert gone() is None
    """
    assert lab.run(write(cases)).statuses == ["passed"] * 2
    own = write("import gc\ngc.set_threshold(123)\ndef test_own(): assert gc.get_threshold()[0] == 123")
    assert lab.run(own).statuses == ["passed"]


def test_a_split_session_still_finalises_what_was_imported_and_flushes_open_files(lab, write):
    conftest = """
        class Knot:
            def __init__(self): self.me = self
            def __del__(self, exit=os._exit, variables=os.environ):
                if "PYTEST_XDIST_WORKER" in variables: exit(3)
        knot = Knot()
        def pytest_sessionfinish(session):
            if not hasattr(session.config, "workerinput"):
                session.config.left_open = open("summary", "w")
                session.config.left_open.write("whole")
    """
    write(conftest, "conftest.py")
    run = lab.run("--split", write("def test_a(): pass"), jobs=2)
    assert (run.statuses, run.code, (lab.folder / "summary").read_text()) == (["passed"], 1, "whole"), run.out
