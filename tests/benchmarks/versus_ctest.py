#!/usr/bin/env python3
"""Times gpu-testd beside the bare binary and beside CTest with a process a case, and prints a Markdown table."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from paths import BINARY, BUILD

PROCESSORS = len(os.sched_getaffinity(0))
FAULTS = {20: "gpu trap", 60: "gpu wild", 100: "gpu late", 140: "gpu trap", 180: "gpu wild"}


@dataclass
class Workload:
    name: str
    program: Path
    actions: Sequence[str] = ()  # The script of a fixture. A third-party suite has none.
    jobs: int = PROCESSORS
    runs: int = 7
    ctest_runs: int = 3
    bare: bool = True
    options: Sequence[str] = ("--no-diagnose",)
    discovered: bool = False  # gpu-testd is given the CTest folder, not the binary.


def workloads(third_party: Sequence[Path]) -> dict[str, list[Workload]]:
    host = BUILD / "tests/fixtures/scripted_gtest"
    device = BUILD / "tests/fixtures/scripted_gtest_gpu"
    faulty = [FAULTS.get(number, "gpu use") for number in range(200)]
    broken = ["gpu use;fail no", "gpu use"] * 100
    illegal = ["gpu use", "gpu wild", "gpu use", "gpu use"] * 50
    return {
        "trivial": [Workload("2,000 trivial cases", host, ["pass"] * 2000)],
        "sleeping": [
            Workload("48 cases of 250 ms, -j 8", host, ["sleep 250"] * 48, jobs=8, runs=3, bare=False, discovered=True)
        ],
        "failing": [Workload("500 cases that fail", host, ["fail no"] * 500, runs=15, ctest_runs=15, bare=False)],
        "gpu": [Workload("300 short GPU cases", device, ["gpu use"] * 300, ctest_runs=1)],
        "faults": [Workload("200 GPU cases, 5 faults", device, faulty, runs=20, ctest_runs=1, bare=False)],
        "broken": [
            Workload("200 GPU cases, 100 fail on one line", device, broken, ctest_runs=0),
            Workload("the same, as discovered tests", device, broken, ctest_runs=1, bare=False, discovered=True),
        ],
        "illegal": [
            Workload(
                "200 GPU cases, 50 illegal addresses",
                device,
                illegal,
                runs=1,
                ctest_runs=1,
                bare=False,
                options=(),
                discovered=True,
            )
        ],
        "third-party": [Workload(path.name, path.resolve(), ctest_runs=1) for path in third_party],
    }


def timed(command: Sequence[object], folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run([str(word) for word in command], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_megabytes(command: Sequence[object], folder: Path) -> float:
    """The driver's own high-water mark, as last seen before it ended."""
    peak = 0.0
    with subprocess.Popen([str(word) for word in command], cwd=folder, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM"):
                    peak = int(line.split()[1]) * 1024 / 1e6
            time.sleep(0.001)
    return peak


def prepare(work: Workload, folder: Path) -> Path:
    program = folder / work.program.name
    program.symlink_to(work.program)
    script = "".join(f"Group{number // 50}.case{number}\t{action}\n" for number, action in enumerate(work.actions))
    Path(f"{program}.script").write_text(script)
    listing = json.loads(subprocess.check_output([BINARY, "list", "--json", "-", program]))
    (folder / "CTestTestfile.cmake").write_text(
        "".join(
            f"add_test([=[{case['name']}]=] [=[{program}]=] [=[--gtest_filter={case['name']}]=])\n"
            for case in listing["items"]
        )
    )
    return program


def blamed(store: Path) -> set[int]:
    report = json.loads(subprocess.check_output([BINARY, "show", "--db", store, "--json", "-"]))
    assert not report["problems"], report["problems"]
    assert len(report["cases"]) == report["total"] > 0
    return {case["index"] for case in report["cases"] if case["status"] not in ("passed", "skipped")}


def measure(work: Workload, folder: Path) -> str:
    program = prepare(work, folder)
    expected = {number for number, action in enumerate(work.actions) if action.endswith(("fail no", *FAULTS.values()))}
    ours, bare, peer, right = [], [], [], 0
    command = [BINARY, "run", "-j", work.jobs, *work.options, folder if work.discovered else program]
    for number in range(work.runs):
        # A new store each time: no run has a history to plan from.
        store = folder / f"{number}.db"
        ours.append(timed([*command, "--db", store], folder))
        right += blamed(store) == expected
        if work.bare:
            bare.append(timed([program], folder))
        # In turn, so that a host whose speed drifts favours neither.
        if number < work.ctest_runs:
            peer.append(timed(["ctest", "-j", work.jobs], folder))
    memory = peak_megabytes([*command, "--db", folder / "memory.db"], folder)
    median = statistics.median(ours)
    cells = [work.name, f"{median:.3f} s", f"{statistics.median(bare):.3f} s" if bare else ""]
    cells += [f"{statistics.median(peer):.2f} s", f"{statistics.median(peer) / median:.2f}x"] if peer else ["", ""]
    cells += [f"{memory:.0f} MB", f"{right} of {work.runs}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORK", help=f"any of {', '.join(workloads([]))}")
    parser.add_argument("--third-party", type=Path, action="append", default=[], help="a GoogleTest binary that passes")
    parser.add_argument("--runs", type=int, default=20, help="the most runs of each")
    arguments = parser.parse_args()
    known = workloads(arguments.third_party)
    names = arguments.names or ["trivial", "sleeping", "failing"]
    if unknown := set(names) - set(known):
        parser.error(f"unknown work: {', '.join(unknown)}")

    print("| work | gpu-testd | bare | CTest | CTest / gpu-testd | driver's memory | runs with every verdict right |")
    print("|---|---|---|---|---|---|---|")
    for name in names:
        for work in known[name]:
            work.runs = min(work.runs, arguments.runs)
            with tempfile.TemporaryDirectory() as folder:
                print(measure(work, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
