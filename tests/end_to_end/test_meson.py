"""Meson build folders, made by the real meson, and held to what `meson test` makes of them."""

import json
import subprocess

import pytest
from harness import BUILD

COARSE = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def configure(lab, *tests):
    (lab.folder / "meson.build").write_text("\n".join(["project('lab')", "sh = find_program('sh')", *tests]))
    subprocess.run(["meson", "setup", "build"], cwd=lab.folder, check=True, capture_output=True)
    return "build"


def shell(name, command, options="", kind="test"):
    return f"{kind}('{name}', sh, args: ['-c', '''{command} '''], {options})"


def tap(name, *lines, code=0):
    return shell(name, "".join(f'echo "{line}"; ' for line in lines) + f"exit {code}", "protocol: 'tap'")


def meson_verdicts(lab):
    subprocess.run(["meson", "test", "-C", "build", "-j", "4"], cwd=lab.folder, env=lab.env, capture_output=True)
    results = map(json.loads, (lab.folder / "build/meson-logs/testlog.json").read_text().splitlines())
    return {result["name"].split()[-1].rpartition(":")[2]: COARSE.get(result["result"], "failed") for result in results}


def test_verdicts_equal_those_of_meson_test(lab):
    lab.env["LIST"] = "b"
    build = configure(
        lab,
        "env = environment({'A': '1'})\nenv.prepend('LIST', 'a')\nenv.append('LIST', 'c')",
        shell("passes", "true"),
        shell("fails", "false"),
        shell("skips", "exit 77"),
        shell("should_fail", "false", "should_fail: true"),
        shell("should_fail_and_aborts", "kill -ABRT $$", "should_fail: true"),
        shell("should_fail_but_passes", "true", "should_fail: true"),
        shell("should_fail_but_errs", "exit 99", "should_fail: true"),
        shell("slow", "sleep 30", "timeout: 1"),
        shell("environment", 'test "$A $LIST" = "1 a:b:c"', "env: env"),
        shell("directory", "test -f meson.build", "workdir: meson.project_source_root()"),
        shell("default_directory", "test -f build.ninja"),
        tap("tap_passes", "1..3", "ok 1", "ok 2 # SKIP no", "not ok 3 # TODO later"),
        tap("tap_fails", "1..2", "ok 1", "not ok 2 - sums"),
        tap("tap_skips", "1..0 # Skipped: no GPU"),
        tap("tap_short", "1..2", "ok 1"),
        tap("tap_bails", "ok 1", "Bail out! no disk"),
        tap("tap_exits", "1..1", "ok 1", code=3),
        shell("tap_stderr", 'echo "not ok 1" >&2; echo 1..1; echo ok', "protocol: 'tap'"),
    )
    run = lab.run(build, jobs=4)
    coarse = {name: status if status in ("passed", "skipped") else "failed" for name, status in run.verdicts.items()}
    assert coarse == meson_verdicts(lab)
    assert [run.verdicts[name] for name in ("environment", "directory", "slow")] == ["passed", "passed", "timed_out"]
    assert (run["tap_fails"]["message"], run["tap_skips"]["message"]) == ("not ok 2 - sums", "no GPU")


def test_suites_benchmarks_and_frameworks(lab):
    suite = lab.suite({"A.a": "pass", "A.late": "gpu late"})
    build = configure(
        lab,
        f"test('cases', find_program('{suite}'), protocol: 'gtest', suite: 'gpu')",
        shell("same", "sleep 0.2", "suite: 'one', is_parallel: false"),
        shell("same", "sleep 0.2", "suite: 'two'"),
        shell("timing", "true", kind="benchmark"),
    )
    assert lab.run(build, "-L", "^gpu$").verdicts == {"A.a": "passed", "A.late": "faulted"}
    assert list(lab.run(build, "--benchmarks").verdicts) == ["timing"]
    run = lab.run(build, "-LE", "gpu", jobs=4)
    assert list(run.verdicts) == ["lab:one / same", "lab:two / same"]
    assert not run.overlap(*run.verdicts)


def test_the_project_runs_its_own_tests(lab):
    if not (BUILD / "meson-private").exists():
        pytest.skip("this is an unpacked archive, not a build folder")
    run = lab.run(BUILD, "--filter", "Judge.*")
    assert (run.code, len(run.children)) == (0, 1)
    assert len(run.statuses) > 3


def test_priority_outranks_the_durations_of_earlier_runs(lab):
    build = configure(
        lab,
        shell("use", "rm made && sleep 0.2"),
        shell("prepare", "touch made", "priority: 10, is_parallel: false"),
    )
    assert [lab.run(build, jobs=2).code for _ in range(2)] == [0, 0]


def test_sanitizers_halt_and_a_tap_program_s_exit_code_is_an_error(lab):
    build = configure(
        lab,
        shell("halts", 'echo "$UBSAN_OPTIONS" | grep halt_on_error=1'),
        shell("exits", "echo 1..1; echo ok 1; exit 1", "protocol: 'tap', should_fail: true"),
    )
    assert lab.run(build).verdicts == {"halts": "passed", "exits": "failed"}


def test_the_default_set_up_applies_and_another_can_be_chosen(lab):
    (lab.folder / "meson.build").write_text("""
project('setups')
sh = find_program('sh')
add_test_setup('usual', is_default: true, env: {'STRICT': '1'}, exclude_suites: ['soak'])
add_test_setup('loose', exe_wrapper: ['env', 'WRAPPED=1'], timeout_multiplier: 3)
test('strict', sh, args: ['-c', 'test -z "$STRICT"'])
test('soak', sh, args: ['-c', 'sleep 1.2; test -n "$WRAPPED"'], suite: 'soak', timeout: 1)
""")
    subprocess.run(["meson", "setup", "build"], cwd=lab.folder, check=True, capture_output=True)
    assert lab.run("build").verdicts == {"strict": "failed"}
    assert lab.run("--setup", "loose", "build").verdicts == {"strict": "passed", "soak": "passed"}
    unknown = lab.call("run", "--setup", "none", "build")
    assert (unknown.code, "no test set-up setups:none" in unknown.err) == (2, True)
