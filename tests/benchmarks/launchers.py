#!/usr/bin/env python3
"""Times gpu-testd on MPI cases and on a script, and counts how often it blames the right case and rank.

`mpiexec` must be on PATH, and MPI_LIBRARY must name its libmpi.so. Only `script` works with no GPU.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from paths import BUILD
from projects import run, tally
from versus_ctest import PROCESSORS, timed

RUNS = 10

TORCH_MODULE = """
import os, torch, torch.distributed as dist
def test_start(): dist.init_process_group("gloo"); torch.zeros(1, device="cuda")
def test_trouble():
    if dist.get_rank() == 1: {}
    dist.barrier()
def test_next(): pass
"""


class Trouble(NamedTuple):
    status: str
    actions: str
    python: str


TROUBLES = {
    "a late fault": Trouble(
        "faulted", "on 1 gpu late", "torch.cuda._sleep(10**8); torch._assert_async(torch.zeros((), device='cuda'))"
    ),
    "a failure": Trouble("failed", "on 1 fail no", "assert False"),
    "a death before a barrier": Trouble("crashed", "on 1 segv;mpi Barrier", "os.abort()"),
}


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


def is_blamed_rightly(report: Any, status: str) -> bool:
    case = report["cases"][1]
    has_rank = any(failure["ranks"] == [1] for failure in case["failures"]) or case["message"].startswith("rank 1: ")
    statuses = [each["status"] for each in report["cases"]]
    return statuses == ["passed", status, "passed"] and not report["problems"] and has_rank


def seconds_to_blame(report: Any) -> float:
    """From the start of the case that goes wrong until all ranks of its launch have ended."""
    attempt = report["cases"][1]["attempts"][0]
    (launch,) = [child for child in report["children"] if child["child"] == attempt["child"]]
    return float(launch["ended_s"] - attempt["started_s"])


def blame(folder: Path, launcher: str, target: str, write: Callable[[Trouble], object]) -> None:
    for name, trouble in TROUBLES.items():
        write(trouble)
        with ThreadPoolExecutor(max(1, PROCESSORS // 3)) as pool:
            runs = [pool.submit(run, folder, "--no-diagnose", "--launcher", launcher, target) for _ in range(RUNS)]
        reports = [each.result()[1] for each in runs]
        right = sum(is_blamed_rightly(report, trouble.status) for report in reports)
        print(f"{name}: right in {right} of {RUNS}, within {max(map(seconds_to_blame, reports)):.1f} s", flush=True)


def mpiexec(folder: Path) -> None:
    blame(
        folder, "mpiexec -n 2", "suite", lambda each: write_suite(folder, ["mpi Barrier", each.actions, "mpi Barrier"])
    )


def torchrun(folder: Path) -> None:
    module, launcher = folder / "test_ring.py", "torchrun --standalone --nproc-per-node 2"
    blame(folder, launcher, module.name, lambda each: module.write_text(TORCH_MODULE.format(each.python)))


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
    work = {"discovered": discovered, "mpiexec": mpiexec, "torchrun": torchrun, "script": script}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=list(work))
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as folder:
            work[name](Path(folder))


if __name__ == "__main__":
    main()
