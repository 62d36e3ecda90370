#!/usr/bin/env python3
"""Times the commands that read and write results, each at two sizes, to show how their time grows."""

import argparse
import json
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from paths import BINARY
from scale import scripted

SIZES = (10_000, 100_000)

# In this order: each may need what an earlier one stored or wrote.
COMMANDS = [
    "list suite",
    "run --framework tap tap",
    "import junit.xml",
    "import namesakes.xml",
    "import google.json",
    "import nvbench.json",
    "compare google.json google.json",
    "export 2 --json run.json",
    "export 2 --junit out.xml",
    "export 2 --csv out.csv",
    "export 2 --markdown out.md",
    "export 2 --html out.html",
    "import run.json --db other.db",
    "show 2",
    "changes 2 3",
    "history G.c7",
    "health",
    "trend",
    "runs",
    "backup copy.db",
    "prune --older-than 0d",
]


def write_inputs(folder: Path, size: int) -> None:
    """One case in a hundred fails, and there is a benchmark for every ten cases."""
    scripted(folder, "gtest", ["pass"] * size)
    (folder / "tap").write_text(f"#!/bin/sh\necho 1..{size}\nseq --format 'ok %.0f - c' {size}\n")
    (folder / "tap").chmod(0o755)
    for name, distinct in (("junit.xml", size), ("namesakes.xml", 1)):
        cases = (
            f'<testcase classname="G" name="c{number % distinct}" time="0.01">'
            + (f'<failure message="{number} is wrong"/>' if number % 100 == 0 else "")
            + "</testcase>\n"
            for number in range(size)
        )
        (folder / name).write_text(f'<testsuite name="suite">\n{"".join(cases)}</testsuite>\n')

    names = [f"Size={number}" for number in range(size // 10)]
    runs = [{"name": name, "real_time": 5.0, "cpu_time": 5.0, "time_unit": "us"} for name in names]
    (folder / "google.json").write_text(json.dumps({"context": {}, "benchmarks": runs}, indent=2))
    summary = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "type": "float64", "value": "5e-6"}]}
    states = [{"name": name, "is_skipped": False, "summaries": [summary]} for name in names]
    benchmarks = [{"name": "copy", "states": states}]
    (folder / "nvbench.json").write_text(json.dumps({"devices": [], "benchmarks": benchmarks}, indent=2))


def measure(size: int) -> list[float]:
    times = []
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), size)
        for command in COMMANDS:
            words = ["env", "GPU_TESTD_DB=store.db", str(BINARY), *shlex.split(command)]
            start = time.perf_counter()
            ended = subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            times.append(time.perf_counter() - start)
            assert ended.returncode in (0, 1), (command, ended.stderr)
    return times


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"| command | {' | '.join(f'{size:,} cases' for size in SIZES)} |\n|---|---|---|")
    for command, *times in zip(COMMANDS, *map(measure, SIZES), strict=True):
        print(f"| `{command}` | {' | '.join(f'{1e3 * each:.0f} ms' for each in times)} |")


if __name__ == "__main__":
    main()
