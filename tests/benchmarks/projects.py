#!/usr/bin/env python3
"""On a GPU host: times gpu-testd on a CMake project, and times the diagnosis of a fault."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections import Counter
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


def cmake(folder: Path) -> None:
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


def diagnosis(folder: Path) -> None:
    scripted(folder, ["gpu use", "gpu wild", "gpu use"])
    rounds = [(run(folder, "--no-diagnose", "suite")[0], run(folder, "suite")) for _ in range(3)]
    without = statistics.median(each[0] for each in rounds)
    diagnosed = statistics.median(each[1][0] for each in rounds)
    message = rounds[0][1][1]["cases"][1]["message"].splitlines()[0]
    print(f"a wild store: {without:.2f} s; diagnosed: {diagnosed:.2f} s, {diagnosed - without:.2f} s more\n{message}")


def main() -> None:
    work = {"cmake": cmake, "diagnosis": diagnosis}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=list(work))
    options = parser.parse_args()
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            work[name](Path(folder))


if __name__ == "__main__":
    main()
