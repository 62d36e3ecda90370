"""pytest suites, under the pytest on PATH."""

import shlex
import sys
from pathlib import Path

import pytest


def short(run):
    return {name.partition("::")[2] or name: status for name, status in run.verdicts.items()}


def test_outcomes_and_their_reasons(lab, write):
    module = write("""
        open("starts", "a").write("1\\n")

        def test_fails():
            print("before")
            answer = 41
            assert answer == 42

        @pytest.mark.parametrize("word", ["a b", "[x]", "\\u00e9\\n"])
        def test_word(word): pass

        @pytest.mark.skip(reason="no data")
        def test_skipped(): pass

        def test_skips(): pytest.skip("later")

        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert False

        @pytest.mark.xfail(run=False, reason="crashes")
        def test_not_run(): pass

        def test_environment(): assert "LD_PRELOAD" not in os.environ and "PYTHONPATH" not in os.environ
        def test_capsys(capsys): print("x"); assert capsys.readouterr().out == "x\\n"
    """)
    lab.env.pop("PYTHONPATH", None)
    run = lab.run(module)
    assert run.statuses == ["failed", *["passed"] * 3, "skipped", "skipped", "passed", "skipped", "passed", "passed"]
    (failure,) = run["test_a.py::test_fails"]["failures"]
    assert (Path(failure["file"]).name, failure["line"], failure["message"]) == ("test_a.py", 13, "assert 41 == 42")
    assert run.log("test_a.py::test_fails").startswith("before\n")
    assert run.log("test_a.py::test_word[a b]") == ""
    assert [run[f"test_a.py::test_{name}"]["message"] for name in ("skipped", "skips")] == ["no data", "later"]
    assert run["test_a.py::test_xfail"]["notes"] == ["failed, as its xfail allows: known"]
    # The process that listed the cases ran them too.
    assert (run.problems, len(lab.pids("starts"))) == ([], 1)


def test_crashes_hangs_and_leaked_state(lab, write):
    module = write("""
        leaked = []
        def test_leaks(): leaked.append(1)
        def test_victim(): assert not leaked
        def test_crashes(): os.kill(os.getpid(), signal.SIGSEGV)
        def test_exits(): pytest.exit("enough")
        def test_hangs(): time.sleep(60)
        @pytest.mark.xfail(strict=True)
        def test_strict(): pass
        def test_last(): pass
    """)
    run = lab.run("--timeout", 1, module, jobs=2)
    assert run.statuses == ["passed", "failed", "crashed", "crashed", "timed_out", "failed", "passed"]
    assert run.problems == []


def test_a_fault_costs_one_case_though_the_conftest_starts_cuda(lab, write):
    write('gpu("use")', "tests/conftest.py")
    write(
        """
        @pytest.mark.parametrize("number", range(20))
        def test_kernel(number):
            assert gpu("assert" if number == 7 else "use") == 0
        """,
        "tests/test_kernels.py",
    )
    run = lab.run("tests")
    assert run.statuses == ["passed"] * 7 + ["faulted"] + ["passed"] * 12
    faulted = run.report["cases"][7]
    assert (faulted["fault"]["file"], faulted["fault"]["thread"]) == ("device.cu", [5, 0, 0])
    assert lab.report(*shlex.split(faulted["reproduce"])[1:]).statuses == ["faulted"]


def test_errors_in_fixtures(lab, write):
    module = write("""
        @pytest.fixture
        def own(): raise OSError("own set-up")

        @pytest.fixture(scope="module")
        def shared(): raise OSError("shared set-up")

        @pytest.fixture(scope="module")
        def messy():
            yield
            raise OSError("shared teardown")

        @pytest.fixture
        def untidy():
            yield
            raise OSError("own teardown")

        def test_own(own): pass
        def test_shared(shared): pass
        def test_shared_again(shared): pass
        def test_untidy(untidy): pass
        def test_messy(messy): pass
    """)
    run = lab.run(module)
    assert run.statuses == ["failed", "not_run", "not_run", "failed", "passed"]
    assert run.problems == ["setup", "teardown"]
    assert run.report["problems"][0]["message"] == "shared: OSError: shared set-up"


def test_errors_in_collection_spare_the_other_modules(lab, write):
    write("import no_such_module", "tests/test_broken.py")
    write('pytest.importorskip("no_such_module", reason="not installed")', "tests/test_optional.py")
    write("def test_fine(): pass", "tests/test_fine.py")
    run = lab.run("tests")
    assert (short(run), run.problems, run.code) == (
        {"test_fine": "passed", "tests/test_optional.py": "skipped"},
        ["listing"],
        1,
    )
    assert "test_broken.py could not be collected: ModuleNotFoundError" in run.report["problems"][0]["message"]

    write("raise OSError('no driver')", "tests/conftest.py")
    run = lab.run("tests")
    assert (run.statuses, run.problems, run.code) == ([], ["listing"], 1)


def test_targets_arguments_and_configuration(lab, write):
    first = write("def test_one(): assert False\ndef test_two(): pass\ndef test_other(): pass")
    second = write("def test_three(): pass\ndef test_four(): pass", "test_b.py")
    (lab.folder / "pytest.ini").write_text("[pytest]\naddopts = -v\n")
    run = lab.run(first, f"{second}::test_three", "--", "-k", "not other")
    assert short(run) == {"test_one": "failed", "test_two": "passed", "test_three": "passed"}
    assert (len(run.children), run.problems) == (1, [])


def test_a_limit_on_failures_stops_the_session(lab, write):
    run = lab.run(write("def test_one(): assert False\ndef test_two(): pass"), "--", "-x")
    assert (run.statuses, run.problems) == (["failed", "not_run"], [])
    assert run["test_a.py::test_two"]["message"] == "pytest stopped: stopping after 1 failures"


@pytest.mark.parametrize("target", [[], ["."]])
def test_a_configured_folder_needs_no_more_arguments_than_pytest(lab, write, target):
    write("def test_wanted(): pass", "checks/check_a.py")
    write("def test_other(): assert False", "old/check_b.py")
    (lab.folder / "pyproject.toml").write_text(
        '[tool.pytest.ini_options]\ntestpaths = "checks"\npython_files = "check_*"\n'
    )
    assert short(lab.run(*target)) == {"test_wanted": "passed"}


def test_an_interpreter_of_choice_runs_an_installed_package(lab, write):
    write("", "package/__init__.py")
    write("import sys\ndef test_one(): assert os.getcwd() in sys.path", "package/test_one.py")
    lab.env["PATH"] = "/usr/bin"
    assert lab.run("--python", sys.executable, "--", "--pyargs", "package").statuses == ["passed"]
    refused = lab.run("--python", "bin/none", "package")
    assert (refused.code, "needs bin/none, and that is no program" in refused.err) == (2, True)


def test_a_case_can_start_pytest_again_with_the_sessions_arguments(lab, write):
    module = write("""
        import subprocess, sys
        def test_restarts(request):
            if not os.environ.get("INNER"):
                command = [sys.executable, "-m", "pytest", *request.config.invocation_params.args]
                subprocess.run(command, env={**os.environ, "INNER": "1"}, check=True)
        def test_sees_nothing_of_ours():
            assert not os.environ.keys() & {"PYTHONHASHSEED", "PYTEST_PLUGINS", "GPU_TESTD_PYTEST"}
    """)
    run = lab.run(module)
    assert (run.statuses, "2 passed" in run.log("test_a.py::test_restarts")) == (["passed"] * 2, True)


def test_a_case_that_crashes_keeps_what_it_printed(lab, write):
    run = lab.run(write("def test_one(): print('so far'); os.write(2, b'and more'); os.abort()"))
    assert run.log("test_a.py::test_one").startswith("so far\nand more")


def test_a_timeout_mark_raises_the_limit(lab, write):
    module = write("@pytest.mark.timeout(30)\ndef test_long(): time.sleep(1.5)\ndef test_other(): time.sleep(60)")
    assert lab.run("--timeout", 1, module).statuses == ["passed", "timed_out"]


@pytest.mark.parametrize("options", [[], ["--split"]])
@pytest.mark.parametrize("body", ["os.abort()", "time.sleep(60)"])
def test_a_shared_fixture_that_ends_its_process_is_tried_once(lab, write, body, options):
    module = write(f"""
        @pytest.fixture(scope="module")
        def shared():
            open("tries", "a").write("1\\n")
            {body}
        @pytest.mark.parametrize("number", range(5))
        def test_user(shared, number): pass
        def test_other(): pass
    """)
    # The limit is for Python's exit too, which is slow on a busy host.
    run = lab.run("--timeout", 3, *options, module)
    assert (run.statuses, run.problems, len(lab.pids("tries"))) == (["not_run"] * 5 + ["passed"], ["setup"], 1)


def test_a_missing_pytest_is_a_wrong_call(lab, write):
    module = write("def test_a(): pass")
    lab.env["PATH"] = str(lab.folder)
    run = lab.run(module)
    assert (run.code, "there is none on PATH" in run.err) == (2, True)


def test_each_child_of_a_split_session_tears_its_fixtures_down(lab, write):
    module = write("""
        @pytest.fixture(scope="session")
        def held():
            items = []
            yield items
            assert items == []

        @pytest.mark.parametrize("number", range(12))
        def test_slow(held, number):
            held += [number] if number == 0 else []
            time.sleep(0.3)
    """)
    run = lab.run("--split", module, jobs=2)
    assert (set(run.statuses), run.problems, len(run.children)) == ({"passed"}, ["teardown"], 2)


def test_every_child_finds_the_cases_that_were_listed(lab, write):
    write("pytest.prepared = True\ndef test_first(): pass")
    write(
        """
        assert pytest.prepared

        @pytest.mark.parametrize("number", range(3), ids=lambda number: f"{os.getpid()}-{number}")
        def test_unsteady(number):
            assert number != 1

        @pytest.mark.parametrize("word", [[word] for word in {"a", "b", "c", "d", "e", "f"}])
        def test_set(word):
            assert word != ["c"]
        """,
        "test_b.py",
    )
    shared, apart = lab.run("."), lab.run("--isolate", "case", ".", jobs=2)
    assert (sorted(shared.statuses), shared.problems, apart.problems) == (sorted(apart.statuses), [], [])
    assert (apart.statuses[:4], apart.statuses[4:].count("failed")) == (["passed", "passed", "failed", "passed"], 1)


def test_a_plugin_that_fails_the_session_fails_the_run(lab, write):
    hook = """
        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtestloop(session):
            yield
            session.testsfailed += 1
    """
    write(hook, "conftest.py")
    run = lab.run(write("def test_a(): pass"))
    assert (run.statuses, run.problems, run.code) == (["passed"], ["teardown"], 1)


def test_a_rerun_takes_no_other_parameter_for_one_that_another_module_adds(lab, write):
    write("KERNELS = []", "registry.py")
    write("import registry\nregistry.KERNELS.append('broken')\ndef test_first(): pass")
    write(
        """
        from registry import KERNELS
        @pytest.mark.parametrize("kernel", [*KERNELS, "good"])
        def test_kernel(kernel): assert kernel == "good"
        """,
        "test_b.py",
    )
    assert short(lab.run(".")) == {
        "test_first": "passed",
        "test_kernel[broken]": "failed",
        "test_kernel[good]": "passed",
    }


def test_cases_of_two_files_with_one_id_stay_apart(lab, write):
    bodies = {"a": "pass", "b": "pass", "c": "assert False"}
    modules = [write(f"def test_smoke(): {body}", f"{name}/test_{name}.py") for name, body in bodies.items()]
    (lab.folder / "root").mkdir()
    assert lab.run(*modules, "--", "--rootdir=root").statuses == ["passed", "passed", "failed"]


@pytest.mark.parametrize("function", ["os.getpid", "os.write", "json.dumps"])
def test_a_mock_that_outlives_its_case_hides_nothing(lab, write, function):
    module = write(f"""
        from unittest import mock
        @pytest.fixture(scope="module", autouse=True)
        def mocked():
            with mock.patch("{function}"): yield
        def test_one(): pass
        def test_two(): assert False
        def test_three(): pass
    """)
    assert lab.run(module).statuses == ["passed", "failed", "passed"]


@pytest.mark.parametrize(
    ("body", "status", "problem"),
    [
        ("os.abort()", "not_run", "setup"),
        ("yield; os.abort()", "passed", "teardown"),
        ("yield; time.sleep(60)", "passed", "teardown"),
        ("request.addfinalizer(lambda: 1 / 0)", "passed", "teardown"),
    ],
)
def test_no_case_is_blamed_for_the_end_of_a_shared_fixture(lab, write, body, status, problem):
    module = write(f"""
        @pytest.fixture(scope="session", autouse=True)
        def shared(request): {body}
        def test_one(): pass
        def test_two(): pass
    """)
    run = lab.run("--timeout", 2, module)
    assert (run.statuses, run.problems, run.code) == ([status] * 2, [problem], 1)


def test_a_case_is_blamed_for_a_crash_after_a_shared_fixture(lab, write):
    module = write("""
        @pytest.fixture(scope="session", params=[1, 2])
        def shared(): yield
        def test_crashes(shared): os.abort()
    """)
    run = lab.run(module)
    assert (run.statuses, run.problems) == (["crashed"] * 2, [])


def test_children_keep_out_of_each_other_s_temporary_folders_and_last_failures(lab, write):
    module = write("""
        @pytest.mark.parametrize("number", range(3))
        def test_writes(tmp_path, number):
            (tmp_path / "kept").touch()
            assert number > 0
    """)
    run = lab.run("--isolate", "case", module, "--", "--basetemp=base", "--lf")
    assert (run.statuses, run.problems) == (["failed", "passed", "passed"], [])
    assert len({path.resolve() for path in lab.folder.glob("base/**/kept")}) == 3


def test_a_pytest_that_ignores_the_environment_loads_the_plugin(lab, write):
    lab.program("pytest", f"#!{sys.executable} -E\nimport pytest\nraise SystemExit(pytest.console_main())\n")
    lab.env["PATH"] = f"{lab.folder}:{lab.env['PATH']}"
    assert lab.run(write("def test_one(): pass")).statuses == ["passed"]
