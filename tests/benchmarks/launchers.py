#!/usr/bin/env python3
"""Times gpu-testd on MPI cases and on a script, and counts how often it blames the right case and rank.

`mpiexec` must be on PATH, and MPI_LIBRARY must name its libmpi.so. Only `script` works with no GPU.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from paths import BUILD
from projects import run, tally
from versus_ctest import PROCESSORS, timed

TROUBLES = {
    "a late fault": ("on 1 gpu late", "faulted"),
    "a failure": ("on 1 fail no", "failed"),
    "a death before a barrier": ("on 1 segv;mpi Barrier", "crashed"),
}
RUNS = 10


def write_suite(folder: Path, actions: list[str]) -> None:
    program = folder / "suite"
    if not program.exists():
        program.symlink_to(BUILD / "tests/fixtures/scripted_gtest_gpu")
    cases = "".join(f"A.c{number}\tgpu use;{action}\n" for number, action in enumerate(actions))
    Path(f"{program}.script").write_text(f"@start\tmpi Init\n@teardown\tmpi Finalize\n{cases}")
    tests = [f"add_test(A.c{n} mpiexec -n 2 {program} --gtest_filter=A.c{n})\n" for n in range(len(actions))]
    (folder / "CTestTestfile.cmake").write_text("".join(tests))


def discovered(folder: Path) -> None:
    write_suite(folder, ["mpi Barrier"] * 100)
    runs = [run(folder, ".") for _ in range(3)]
    ours = statistics.median(seconds for seconds, _ in runs)
    theirs = timed(["ctest", "-j", PROCESSORS // 2], folder)
    print(f"100 MPI cases: {ours:.2f} s ({tally(runs[0][1])}); CTest: {theirs:.1f} s, {theirs / ours:.1f}x")


def blame(folder: Path) -> None:
    for name, (actions, status) in TROUBLES.items():
        write_suite(folder, ["mpi Barrier", actions, "mpi Barrier"])
        runs = [run(folder, "--no-diagnose", "--launcher", "mpiexec -n 2", "suite") for _ in range(RUNS)]
        right = sum(
            [case["status"] for case in report["cases"]] == ["passed", status, "passed"]
            and not report["problems"]
            and any(
                failure["ranks"] == [1] if failure else report["cases"][1]["message"].startswith("rank 1: ")
                for failure in report["cases"][1]["failures"] or [None]
            )
            for _, report in runs
        )
        print(f"{name}: right in {right} of {RUNS}, whole runs of at most {max(each[0] for each in runs):.1f} s")


def script(folder: Path) -> None:
    program = folder / "many.sh"
    program.write_text('#!/bin/sh\nfor _ in $(seq "$1"); do /bin/true; done\n')
    program.chmod(0o755)
    rounds = [
        (run(folder, program, "--", 1000)[0] - run(folder, program, "--", 0)[0], timed([program, 1000], folder))
        for _ in range(21)
    ]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print(f"1,000 short programs: {ours:.3f} s more than none; bare: {bare:.3f} s; {ours / bare - 1:+.1%}")


def main() -> None:
    work = {"discovered": discovered, "blame": blame, "script": script}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=list(work))
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as folder:
            work[name](Path(folder))


if __name__ == "__main__":
    main()
