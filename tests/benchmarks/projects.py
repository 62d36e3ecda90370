#!/usr/bin/env python3
"""On a GPU host: times gpu-testd on a CMake project and on a PyTorch suite, and times the diagnosis of a fault."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any

from paths import BINARY, BUILD
from versus_ctest import PROCESSORS, timed

CMAKE_LISTS = """
cmake_minimum_required(VERSION 4.4)
project(discovered NONE)
enable_testing()
include(GoogleTest)
add_executable(suite IMPORTED)
set_target_properties(suite PROPERTIES IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/suite)
gtest_discover_tests(suite DISCOVERY_MODE PRE_TEST)
"""

TORCH_CASES = 300
TORCH_CONFTEST = 'import torch\n\ntorch.zeros(1, device="cuda")\n'
TORCH_MODULE = f"""
import pytest
import torch

@pytest.mark.parametrize("size", range(1, {TORCH_CASES} + 1))
def test_gather(size):
    values = torch.arange(size, device="cuda")
    index = torch.tensor([size if size == 100 else size - 1], device="cuda")
    assert values[index].item() == size - 1
"""

STORES = count()


def run(folder: Path, *arguments: object) -> tuple[float, Any]:
    """With a new store, and so no history."""
    store = folder / f"{next(STORES)}.db"
    seconds = timed([BINARY, "run", "--db", store, *arguments], folder)
    return seconds, json.loads(subprocess.check_output([BINARY, "show", "--db", store, "--json", "-"]))


def tally(report: Any) -> str:
    counts = Counter(case["status"] for case in report["cases"])
    return ", ".join(
        [*(f"{number} {status}" for status, number in counts.items()), f"{len(report['problems'])} problems"]
    )


def scripted(folder: Path, actions: list[str]) -> None:
    (folder / "suite").symlink_to(BUILD / "tests/fixtures/scripted_gtest_gpu")
    (folder / "suite.script").write_text("".join(f"Group.case{n}\t{action}\n" for n, action in enumerate(actions)))


def cmake(folder: Path, _: argparse.Namespace) -> None:
    scripted(folder, ["gpu use"] * 250)
    (folder / "CMakeLists.txt").write_text(CMAKE_LISTS)
    subprocess.run(["cmake", "-B", "build"], cwd=folder, check=True, capture_output=True)
    # The first listing does the discovery, for both.
    subprocess.run(["ctest", "-N"], cwd=folder / "build", check=True, capture_output=True)
    rounds = [(run(folder, "build"), run(folder, "suite")[0], timed([folder / "suite"], folder)) for _ in range(5)]
    ours = statistics.median(project[0] for project, _, _ in rounds)
    direct = statistics.median(each[1] for each in rounds)
    bare = statistics.median(each[2] for each in rounds)
    print(
        f"build folder: {ours:.3f} s ({tally(rounds[0][0][1])}); its binary: {direct:.3f} s; bare: {bare:.3f} s",
        flush=True,
    )
    ctest = timed(["ctest", "-j", PROCESSORS], folder / "build")
    print(f"ctest -j{PROCESSORS}: {ctest:.1f} s, {ctest / ours:.0f}x", flush=True)


def pytorch(folder: Path, options: argparse.Namespace) -> None:
    (folder / "conftest.py").write_text(TORCH_CONFTEST)
    (folder / "test_torch.py").write_text(TORCH_MODULE)
    start = time.perf_counter()
    plain = subprocess.run(["pytest", "-q", "--tb=no"], cwd=folder, capture_output=True, text=True)
    print(f"plain pytest: {time.perf_counter() - start:.1f} s ({plain.stdout.splitlines()[-1]})", flush=True)
    ours, report = run(folder, "test_torch.py")
    print(f"gpu-testd: {ours:.1f} s ({tally(report)})", flush=True)

    cases = [f"test_torch.py::test_gather[{size}]" for size in range(1, options.sample + 1)]
    for jobs in options.jobs:
        start = time.perf_counter()
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda case: timed(["pytest", "-q", case], folder), cases))
        took = time.perf_counter() - start
        whole = took * TORCH_CASES / len(cases)
        print(
            f"a process a case, -j{jobs}: {took:.1f} s for {len(cases)}, {whole:.0f} s for all, {whole / ours:.1f}x",
            flush=True,
        )


def diagnosis(folder: Path, _: argparse.Namespace) -> None:
    scripted(folder, ["gpu use", "gpu wild", "gpu use"])
    rounds = [(run(folder, "--no-diagnose", "suite")[0], run(folder, "suite")) for _ in range(3)]
    without = statistics.median(each[0] for each in rounds)
    diagnosed = statistics.median(each[1][0] for each in rounds)
    message = rounds[0][1][1]["cases"][1]["message"].splitlines()[0]
    print(f"a wild store: {without:.2f} s; diagnosed: {diagnosed:.2f} s, {diagnosed - without:.2f} s more\n{message}")


def main() -> None:
    work = {"cmake": cmake, "pytorch": pytorch, "diagnosis": diagnosis}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=list(work))
    parser.add_argument("--sample", type=int, default=TORCH_CASES, help="PyTorch cases to time with a process each")
    parser.add_argument(
        "--jobs", type=int, nargs="+", default=[PROCESSORS // 2, PROCESSORS], help="the -j to try for those"
    )
    options = parser.parse_args()
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            work[name](Path(folder), options)


if __name__ == "__main__":
    main()
