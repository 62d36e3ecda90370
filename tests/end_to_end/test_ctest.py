"""CMake build folders, made by the real cmake, and held to what the real ctest makes of them."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import BINARY, is_alive

# These do what the scripts of RAPIDS and CCCL do, so that ctest can run them.
RAPIDS_SCRIPT = "execute_process(COMMAND ${command_to_run} ${command_args} COMMAND_ERROR_IS_FATAL ANY)"
CCCL_SCRIPT = "execute_process(COMMAND ${TEST} ${ARGS} COMMAND_ERROR_IS_FATAL ANY)"


def configure(lab, text, build="build"):
    header = "cmake_minimum_required(VERSION 4.4)\nproject(lab NONE)\nenable_testing()\n"
    (lab.folder / "CMakeLists.txt").write_text(header + text)
    subprocess.run(["cmake", "-S", lab.folder, "-B", lab.folder / build], env=lab.env, check=True, capture_output=True)
    return build


def shell(name, command, properties=""):
    text = f"add_test(NAME {name} COMMAND sh -c [=[{command}]=])\n"
    return text + binary_properties(name, properties)


def binary(name, path, properties="", arguments=""):
    return f"add_test(NAME {name} COMMAND [=[{path}]=] {arguments})\n" + binary_properties(name, properties)


def binary_properties(name, properties):
    return f"set_tests_properties({name} PROPERTIES {properties})\n" if properties else ""


def discover(lab, framework, path, options=""):
    module = "GoogleTest"
    if framework == "catch":
        prefixes = [Path(sys.prefix), Path("/usr")]
        modules = [found for prefix in prefixes for found in prefix.glob("lib*/cmake/Catch2/Catch.cmake")]
        if not modules or "DISCOVERY_MODE" not in modules[0].read_text():
            pytest.skip("Catch2 3's CMake module is not installed")
        module = modules[0]
    return f"""
        include({module})
        add_executable({path.name} IMPORTED)
        set_target_properties({path.name} PROPERTIES IMPORTED_LOCATION [=[{path}]=])
        {framework}_discover_tests({path.name} DISCOVERY_MODE PRE_TEST {options})
    """


def ctest_verdicts(lab, *options):
    report = lab.folder / "ctest.xml"
    command = ["ctest", "--output-junit", report, *options]
    subprocess.run(command, cwd=lab.folder / "build", env=lab.env, capture_output=True)
    verdicts = {}
    for case in ElementTree.parse(report).iter("testcase"):
        skip = case.find("skipped")
        skipped = case.get("status") == "disabled" or (skip is not None and "SKIP_" in skip.get("message"))
        verdicts[case.get("name")] = "skipped" if skipped else "passed" if case.get("status") == "run" else "failed"
    return verdicts


def coarse(run):
    return {name: status if status in ("passed", "skipped") else "failed" for name, status in run.verdicts.items()}


def test_verdicts_equal_those_of_ctest(lab):
    (lab.folder / "elsewhere").mkdir()
    lab.program("elsewhere/true", "#!/bin/sh\nexit 1\n")
    lab.env.update(KEPT="old", GONE="here", LIST="b")
    modifications = (
        "LIST=path_list_prepend:a;LIST=string_append:c;GONE=unset:;KEPT=set:new;KEPT=reset:;SET=cmake_list_append:x"
    )
    tests = [
        shell("passes", "true"),
        shell("exits_77", "exit 77"),
        shell("skip_code", "echo no data; exit 5", "SKIP_RETURN_CODE 5"),
        shell("skip_pattern", "echo SKIPPING now; exit 1", 'SKIP_REGULAR_EXPRESSION "SKIP+ING"'),
        shell("disabled", "false", "DISABLED TRUE"),
        shell("will_fail", "exit 3", "WILL_FAIL TRUE"),
        shell("will_fail_but_passes", "true", "WILL_FAIL TRUE"),
        shell("will_fail_but_crashes", "kill -SEGV $$", "WILL_FAIL TRUE"),
        shell("pass_pattern", "echo 'a{1} d'; exit 1", r'PASS_REGULAR_EXPRESSION "nothing;^a{1} \\d"'),
        shell("pass_pattern_missing", "echo all bad", 'PASS_REGULAR_EXPRESSION "all good"'),
        shell("pattern_over_lines", "echo one; echo two", 'PASS_REGULAR_EXPRESSION "one.two"'),
        shell("fail_pattern", "echo ERROR >&2", 'FAIL_REGULAR_EXPRESSION "ERROR"'),
        shell("fail_pattern_in_a_long_log", "seq 50000; echo ERROR; seq 50000", 'FAIL_REGULAR_EXPRESSION "ERROR"'),
        shell("fail_pattern_inverted", "echo ERROR", 'FAIL_REGULAR_EXPRESSION "ERROR" WILL_FAIL TRUE'),
        shell("slow", "sleep 30", "TIMEOUT 0.3"),
        shell("directory", 'test "${PWD##*/}" = elsewhere', f"WORKING_DIRECTORY {lab.folder}/elsewhere"),
        shell("environment", 'test "$A $B" = "1 x=y"', 'ENVIRONMENT "A=1;B=x=y"'),
        shell(
            "modified",
            'test "$LIST ${GONE-unset} $KEPT $SET" = "a:bc unset old x"',
            f'ENVIRONMENT_MODIFICATION "{modifications}"',
        ),
        shell("relative_directory", 'test "${PWD##*/}" = elsewhere', "WORKING_DIRECTORY ../elsewhere"),
        shell("no_line_end", "printf ERROR", 'FAIL_REGULAR_EXPRESSION "ERROR[^S]"'),
        shell("other_line_ends", r"printf 'ok\r\n'", r'PASS_REGULAR_EXPRESSION "ok\n"'),
        binary("bare_script", lab.program("bare", "true\n")),
        binary("wrapped_abort", "cmake", "PASS_REGULAR_EXPRESSION boom", '-E env sh -c "echo boom && kill -ABRT $$"'),
        binary("own_path", "cmake", arguments=f"-E env PATH={lab.folder}/elsewhere true"),
        binary("only_lists", lab.suite({"A.a": "fail no"}), arguments="--gtest_list_tests"),
        shell("needs_file", "true", "REQUIRED_FILES missing.txt"),
        binary("not_built", lab.folder / "missing"),
    ]
    run = lab.run(configure(lab, "".join(tests)), jobs=4)
    assert coarse(run) == ctest_verdicts(lab, "-j", "4")
    assert [run.verdicts[name] for name in ("environment", "modified", "directory")] == ["passed"] * 3
    assert [run.verdicts[name] for name in ("slow", "not_built", "needs_file")] == ["timed_out", "not_run", "not_run"]
    assert (run["skip_code"]["message"], run["skip_pattern"]["message"]) == ("no data", "SKIPPING now")
    assert (run.code, run.problems) == (1, [])
    assert len(run.log("fail_pattern_in_a_long_log")) < 140_000


@pytest.mark.parametrize(
    "options", [["-R", "^a"], ["-E", "1$"], ["-L", "gpu", "-L", "big"], ["-LE", "gpu"], ["-C", "Extra"], ["-R", "user"]]
)
def test_options_select_what_ctest_selects(lab, options):
    text = shell("a1", "true", "LABELS gpu") + shell("a2", "true", 'LABELS "gpu;big"') + shell("b1", "true")
    text += shell("start", "true", "FIXTURES_SETUP f") + shell("user", "true", "FIXTURES_REQUIRED f")
    build = configure(lab, text + "add_test(NAME extra COMMAND true CONFIGURATIONS Extra)")
    assert lab.run(build, *options).verdicts == ctest_verdicts(lab, *options)


def test_discovered_gtest_entries_share_a_child_and_keep_their_names(lab):
    cases = {"A.a": "pass", "A.fails": "fail no", "A.skips": "skip why", "A.DISABLED_off": "fail", "B.late": "gpu late"}
    suite = lab.suite({**cases, **{f"C.c{number}": "pass" for number in range(20)}})
    build = configure(lab, discover(lab, "gtest", suite, "TEST_PREFIX gpu/"))
    run = lab.run(build)
    assert coarse(run) == {**ctest_verdicts(lab), "gpu/B.late": "failed"}
    assert (run["gpu/B.late"]["status"], run["gpu/A.skips"]["message"]) == ("faulted", "why")
    assert len(run.children) == 4

    command = shlex.split(run["gpu/A.fails"]["reproduce"])
    assert lab.report(*command[1:]).verdicts == {"gpu/A.fails": "failed"}
    assert lab.run(build, "-R", r"C\.c1.$").statuses == ["passed"] * 10


def test_discovered_catch2_entries_share_a_child(lab):
    suite = lab.suite({"one, two": "pass", "a * b": "pass", "skips": "skip why", "fails": "fail no"}, "catch2")
    run = lab.run(configure(lab, discover(lab, "catch", suite)))
    assert coarse(run) == ctest_verdicts(lab)
    assert (len(run.verdicts), len(run.children)) == (4, 2)


def test_an_entry_runs_every_case_of_its_name(lab):
    suite = lab.suite([("sort", "pass"), ("sort", "fail no")], "doctest")
    (lab.folder / "CTestTestfile.cmake").write_text(f"add_test(sort {suite} --test-case=sort)")
    assert lab.run(".").statuses == ["passed", "failed"]


def test_a_case_that_discovery_cut_at_its_semicolons_runs_whole(lab):
    suite = lab.suite({"first;second": "fail no", "first;left out": "fail no", "other": "pass"}, "doctest")
    entries = [f"add_test({name} {suite} --test-case={name})\n" for name in ("first", "second", "other")]
    (lab.folder / "CTestTestfile.cmake").write_text("".join(entries))
    run = lab.run(".")
    assert (run.verdicts, run.problems) == ({"first;second": "failed", "other": "passed"}, [])


def test_entries_with_other_properties_do_not_share_a_child(lab):
    suite = lab.suite({"A.a": "getenv MODE", "A.b": "getenv MODE", "A.c": "getenv MODE", "A.other": "fail"})
    entries = [f"add_test(A.{name} {suite} --gtest_filter=A.{name})" for name in ("a", "b", "c", "removed")]
    (lab.folder / "CTestTestfile.cmake").write_text(
        "\n".join([*entries, "set_tests_properties(A.b PROPERTIES ENVIRONMENT MODE=b)"])
    )
    run = lab.run(".")
    assert [run.log(f"A.{name}") for name in "abc"] == ["MODE=(unset)\n", "MODE=b\n", "MODE=(unset)\n"]
    assert (len(run.verdicts), len(run.children), run.problems) == (3, 2, ["selection"])


def test_a_whole_binary_keeps_its_filter_and_a_hang_costs_only_its_case(lab):
    suite = lab.suite({"A.one": "pass", "A.hangs": "hang", "A.two": "sleep 600", "B.b": "fail"})
    run = lab.run(configure(lab, binary("all", suite, "TIMEOUT 1", "--gtest_filter=A.*")))
    assert run.verdicts == {"A.one": "passed", "A.two": "passed", "A.hangs": "timed_out"}
    assert {case["suite"] for case in run.report["cases"]} == {"all"}


def test_an_entry_that_is_judged_as_a_process_stays_whole(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "fail no"})
    early = lab.suite({"@start": "print no GPU;exit 9", "A.a": "pass"}, name="early")
    text = binary("inverted", suite, "WILL_FAIL TRUE") + binary("matched", suite, "PASS_REGULAR_EXPRESSION PASSED")
    run = lab.run(configure(lab, text + binary("unlisted", early, "SKIP_RETURN_CODE 9")))
    assert run.verdicts == ctest_verdicts(lab) == {"inverted": "passed", "matched": "passed", "unlisted": "skipped"}


def test_a_failure_outranks_the_skip_pattern(lab):
    suite = lab.suite({"A.skips": "print SKIP_ME", "A.fails": "print SKIP_ME;fail no", "A.b": "pass"})
    run = lab.run(configure(lab, binary("all", suite, "SKIP_REGULAR_EXPRESSION SKIP_ME")))
    assert (run.statuses, run.code) == (["skipped", "failed", "passed"], 1)


def test_a_fail_pattern_is_held_against_its_case_or_else_its_suite(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "print ERROR"})
    late = lab.suite({"B.a": "pass", "@teardown": "print ERROR"}, name="late")
    text = "".join(binary(path.name, path, "FAIL_REGULAR_EXPRESSION ERROR") for path in (suite, late))
    run = lab.run(configure(lab, text))
    assert (run.statuses, run.problems) == (["passed", "failed", "passed"], ["teardown"])


def test_a_fixture_lives_until_its_clean_up(lab):
    alive = "kill -0 $(cat server)"
    text = shell("clean", f"{alive} && test -f used", "FIXTURES_CLEANUP f")
    text += shell("user", f"sleep 1.2; {alive} && touch used", "FIXTURES_REQUIRED f")
    text += shell("start", "(seq 100000; sleep 60) & echo $! > server", "FIXTURES_SETUP f")
    text += shell("later", f"sleep 0.3; ! {alive}", "DEPENDS clean")
    run = lab.run(configure(lab, text), jobs=4)
    assert (run.statuses, run.problems) == (["passed"] * 4, [])
    assert not is_alive(lab.pids("build/server")[0])


def test_a_failed_set_up_stops_its_users_and_not_its_clean_up(lab):
    text = shell("start", "false", "FIXTURES_SETUP f") + shell("user", "true", "FIXTURES_REQUIRED f")
    text += shell("clean", "true", "FIXTURES_CLEANUP f") + shell("after", "true", "DEPENDS start") + shell("x", "true")
    build = configure(lab, text)
    run = lab.run(build, jobs=4)
    assert coarse(run) == ctest_verdicts(lab)
    assert (run["user"]["status"], run["user"]["message"]) == ("not_run", "its set-up failed: start")
    assert list(lab.run(build, "--filter", "user").verdicts) == ["start", "user", "clean"]


def test_locks_processors_and_serial_tests_keep_apart(lab):
    properties = {"l1": "RESOURCE_LOCK db", "l2": "RESOURCE_LOCK db", "free": "", "serial": "RUN_SERIAL TRUE"}
    properties.update(w1="PROCESSORS 3", w2="PROCESSORS 9")
    run = lab.run(configure(lab, "".join(shell(name, "sleep 0.3", text) for name, text in properties.items())), jobs=4)
    assert run.overlap("l1", "free")
    assert not run.overlap("l1", "l2")
    assert not any(run.overlap(lone, name) for lone in ("serial", "w2") for name in properties if name != lone)


def test_resource_groups_get_cards_and_shares(lab):
    lab.fake_gpus(2)
    spec = {"local": [{"gpus": [{"id": "0", "slots": 4}], "ports": [{"id": "p1"}, {"id": "p2"}]}]}
    (lab.folder / "spec.json").write_text(json.dumps({"version": {"major": 1, "minor": 0}, **spec}))
    show = "sleep 0.3; echo $CTEST_RESOURCE_GROUP_COUNT $CTEST_RESOURCE_GROUP_0 $CTEST_RESOURCE_GROUP_0_GPUS"
    text = "".join(shell(name, show, "RESOURCE_GROUPS gpus:3") for name in "abc")
    text += shell("ports", "echo $CTEST_RESOURCE_GROUP_1_PORTS", "RESOURCE_GROUPS 2,ports:1")
    text += shell("many", "true", "RESOURCE_GROUPS 3,gpus:4")
    run = lab.run(configure(lab, text + f"set(CTEST_RESOURCE_SPEC_FILE {lab.folder}/spec.json)"), jobs=4)
    assert [run.log(name) for name in ("a", "b", "ports")] == [
        "1 gpus id:0,slots:3\n",
        "1 gpus id:1,slots:3\n",
        "id:p2,slots:1\n",
    ]
    assert run.overlap("a", "b")
    assert not (run.overlap("a", "c") and run.overlap("b", "c"))
    assert (run["many"]["status"], run["many"]["message"]) == ("skipped", "it needs 3 GPUs, and this run may use 2")


def test_the_wrappers_of_rapids_and_cccl_are_seen_through(lab):
    suite = lab.suite({"a": "getenv MODE", "b": "gpu late", "other": "fail"}, "catch2")
    (lab.folder / "run_gpu_test.cmake").write_text(RAPIDS_SCRIPT)
    (lab.folder / "run_test.cmake").write_text(CCCL_SCRIPT)
    inner = f"-DCCCL_SOURCE_DIR=.;-DTEST={suite};-DARGS=~other;-P;{lab.folder}/run_test.cmake"
    build = configure(
        lab,
        f"""add_test(NAME wrapped COMMAND ${{CMAKE_COMMAND}} -E env MODE=m ${{CMAKE_COMMAND}}
            "-Dcommand_to_run=${{CMAKE_COMMAND}}" "-Dcommand_args={inner}" -P={lab.folder}/run_gpu_test.cmake)""",
    )
    run = lab.run(build)
    assert (run.verdicts, run.log("a")) == ({"a": "passed", "b": "faulted"}, "MODE=m\n")
    lab.env["CCCL_TEST_MODE"] = "compute-sanitizer-memcheck"
    assert list(lab.run(build).verdicts) == ["wrapped"]


def test_the_launcher_that_some_versions_of_cmake_discover_with_is_seen_through(lab):
    suite = lab.suite({"A.a": "pass", "A.b": "pass", "A.late": "gpu late"})
    launcher = f"cmake -D TEST_EXECUTABLE={suite} -D TEST_EXECUTOR= -D TEST_XML_OUTPUT= -D TEST_EXTRA_ARGS="
    tests = [
        f"add_test(A.{name} {launcher} -D TEST_FILTER=A.{name} -P LaunchTest.cmake)\n" for name in ("a", "b", "late")
    ]
    (lab.folder / "CTestTestfile.cmake").write_text("".join(tests))
    run = lab.run(".")
    assert (run.statuses, {run[name]["attempts"][0]["child"] for name in run.verdicts}) == (
        ["passed", "passed", "faulted"],
        {1},
    )


def test_two_build_folders_keep_their_tests_and_fixtures_apart(lab):
    for build, command in (("good", "true"), ("bad build", "false")):
        text = shell("start", command, "FIXTURES_SETUP f") + shell("user", "true", "FIXTURES_REQUIRED f")
        configure(lab, text, build)
    assert lab.run("good", "bad build").verdicts == {
        "good/start": "passed",
        "good/user": "passed",
        "bad build/start": "failed",
        "bad build/user": "not_run",
    }


def test_the_log_of_the_last_ctest_is_left_alone(lab):
    build = configure(lab, shell("a", "echo precious"))
    ctest_verdicts(lab)
    subprocess.run([BINARY, "list", build], cwd=lab.folder, env=lab.env, check=True, capture_output=True)
    assert "precious" in (lab.folder / "build/Testing/Temporary/LastTest.log").read_text()


def test_wrong_calls_name_their_cause(lab):
    build = configure(lab, shell("a", "true"))
    (lab.folder / "broken").mkdir()
    (lab.folder / "broken/CTestTestfile.cmake").write_text("add_test(")
    for arguments, cause in [
        ([build, "-R", "("], "malformed regular expression"),
        ([build, "-R", "none"], "nothing matched"),
        (["broken"], "cannot read the tests of"),
        ([lab.suite({"A.a": "pass"}), "-R", "a"], "use --filter"),
    ]:
        run = lab.run(*arguments)
        assert (run.code, cause in run.err) == (2, True), run.err


def test_several_configurations_need_one_to_be_named(lab):
    lab.env["CMAKE_GENERATOR"] = "Ninja Multi-Config"
    configure(lab, shell("a", 'test "$CMAKE_CONFIG_TYPE" = Debug'))
    for options in ([], ["-C", "Typo"]):
        refused = lab.run(*options, "build")
        assert (refused.code, "one of Debug, Release" in refused.err) == (2, True)
    assert lab.run("-C", "Debug", "build").verdicts == {"a": "passed"}


def test_a_binary_that_is_discovered_twice_runs_twice(lab):
    found = discover(lab, "gtest", lab.suite({"A.a": "pass", "A.b": "fail no"}), "TEST_PREFIX all.")
    again = "gtest_discover_tests(suite DISCOVERY_MODE PRE_TEST TEST_PREFIX smoke. TEST_FILTER A.a)"
    run = lab.run(configure(lab, found + again))
    assert (run.verdicts, run.problems) == ({"all.A.a": "passed", "all.A.b": "failed", "smoke.A.a": "passed"}, [])


def test_the_project_s_usual_timeout_holds_unless_one_is_given(lab):
    build = configure(lab, "set(DART_TESTING_TIMEOUT 1)\ninclude(CTest)\n" + shell("slow", "sleep 1.5"))
    assert [lab.run(*options, build).statuses for options in ([], ["--timeout", 300])] == [["timed_out"], ["passed"]]


def test_a_malformed_pattern_costs_only_its_test(lab):
    run = lab.run(configure(lab, shell("odd", "true", 'FAIL_REGULAR_EXPRESSION "(a"') + shell("good", "true")))
    assert (run.verdicts, "malformed" in run["odd"]["message"]) == ({"odd": "not_run", "good": "passed"}, True)


def test_a_fixture_runs_only_in_the_shards_that_use_it(lab):
    tests = [
        shell("make", "mkdir made", "FIXTURES_SETUP folder"),
        shell("use", "test -d made", "FIXTURES_REQUIRED folder"),
        shell("remove", "rmdir made", "FIXTURES_CLEANUP folder"),
    ]
    build = configure(lab, "".join(tests))
    runs = [lab.run("--shard", f"{index}/3", build) for index in (1, 2, 3)]
    assert sorted((run.code, len(run.statuses)) for run in runs) == [(0, 0), (0, 0), (0, 3)]


def ctest_passes(lab, build):
    return (
        subprocess.run(["ctest", "--test-dir", build], cwd=lab.folder, env=lab.env, capture_output=True).returncode == 0
    )


@pytest.mark.parametrize("options", [[], ["--split"], ["--isolate=case"]])
def test_a_whole_binary_s_timeout_is_for_all_its_cases(lab, options):
    build = configure(lab, binary("all", lab.suite({f"A.c{n}": "sleep 300" for n in range(5)}), "TIMEOUT 1"))
    run = lab.run(*options, build, jobs=2)
    assert (run.code, run.statuses.count("timed_out") + run.problems.count("timeout")) == (1, 1)


@pytest.mark.parametrize(
    ("command", "properties", "status"),
    [
        ("echo go; sleep 2", "TIMEOUT_AFTER_MATCH [[0.3;go]]", "timed_out"),
        ("echo go; sleep 0.8", "TIMEOUT 0.5 TIMEOUT_AFTER_MATCH [[9;go]]", "passed"),
        ("yes | head -c 5000000; echo BAD; yes | head -c 5000000", "FAIL_REGULAR_EXPRESSION BAD", "failed"),
    ],
)
def test_output_is_watched_as_ctest_watches_it(lab, command, properties, status):
    build = configure(lab, shell("test", command, properties))
    assert (lab.run(build).statuses, ctest_passes(lab, build)) == ([status], status == "passed")


@pytest.mark.parametrize(
    ("kind", "cases", "pattern"),
    [
        ("gtest", {"A.a": "print no device%0a;skip later", "A.b": "pass"}, "no.device"),
        ("gtest", {"A.a": "print opened%0a", "A.b": "print again%0a"}, "opened.*again"),
        ("catch2", {"A.a": "skip later", "A.b": "pass"}, "SKIPPED"),
        ("doctest", {"A.a": "pass"}, "test.cases:"),
    ],
)
def test_a_fail_pattern_sees_all_that_a_whole_binary_prints(lab, kind, cases, pattern):
    build = configure(lab, binary("all", lab.suite(cases, kind), f"FAIL_REGULAR_EXPRESSION {pattern}"))
    assert (lab.run(build).code, ctest_passes(lab, build)) == (1, False)


@pytest.mark.parametrize("failing", ["", "PRE", "POST"])
def test_the_custom_commands_run_before_and_after_the_tests(lab, failing):
    build = configure(lab, shell("test", "echo test >> order"))
    (lab.folder / build / "CTestCustom.cmake").write_text(
        "".join(
            f'set(CTEST_CUSTOM_{moment}_TEST [[sh -c "echo {moment} >> order"]] {str(moment != failing).lower()})\n'
            for moment in ("PRE", "POST")
        )
    )
    assert lab.run(build, jobs=2).code == (1 if failing else 0)
    order = (lab.folder / build / "order").read_text().split()
    assert order == (["PRE", "POST"] if failing == "PRE" else ["PRE", "test", "POST"])


def test_a_folder_with_no_tests_is_refused_beside_another_target(lab):
    run = lab.call("run", configure(lab, ""), lab.suite({"A.a": "pass"}))
    assert (run.code, "has no tests" in run.err) == (2, True)
