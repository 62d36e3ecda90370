#!/usr/bin/env python3
"""On a GPU host: times gputest's harness beside nvbench and CUPTI (`timing`), and tries the gate (`gate`)."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from paths import BINARY, BUILD

OURS = BUILD / "tests/benchmarks/workloads_gputest"
Figures = dict[str, list[float]]


def call(folder: Path, command: str, *arguments: object) -> Any:
    words = [str(word) for word in (BINARY, command, "--db", folder / "runs.db", "--json", "-", *arguments)]
    return json.loads(subprocess.run(words, capture_output=True).stdout)


def launch(folder: Path, count: int, program: Path, *arguments: str) -> tuple[Figures, Figures]:
    """Each kernel's median, and the time spent on sampling it, in each launch."""
    times: Figures = defaultdict(list)
    sampling: Figures = defaultdict(list)
    for case in call(folder, "run", "--repeat", count, program, "--", *arguments)["cases"]:
        assert case["status"] == "passed", case["message"]
        for attempt in case["attempts"]:
            figures = {each["name"]: each["value"] for each in attempt["measurements"]}
            times[case["name"].partition("=")[2]].append(figures["time"])
            sampling[case["name"].partition("=")[2]].append(figures["sampling_time"])
    return times, sampling


def spread(values: list[float]) -> str:
    return f"{statistics.stdev(values) / statistics.mean(values):.2%}"


def timing(folder: Path, nvbench: Path, launches: int) -> None:
    ours, our_sampling = launch(folder, launches, OURS)
    entropy, entropy_sampling = launch(folder, launches, nvbench, "--stopping-criterion", "entropy")
    default, default_sampling = launch(folder, 1, nvbench)
    reference = subprocess.check_output([BUILD / "tests/benchmarks/workloads_cupti"], text=True)

    print("| kernel | CUPTI | gputest | its worst error | nvbench | spread: gputest | spread: nvbench, entropy |")
    print("|---|---|---|---|---|---|---|")
    for name, text in map(str.split, reference.splitlines()):
        truth = float(text)
        worst = max((time - truth for time in ours[name]), key=abs)
        cells = [f"{1e6 * time:.2f} us" for time in (truth, statistics.median(ours[name]), worst, default[name][0])]
        print(f"| {name} | {' | '.join(cells)} | {spread(ours[name])} | {spread(entropy[name])} |")

    own, by_entropy, by_default = (
        sum(map(statistics.median, each.values())) for each in (our_sampling, entropy_sampling, default_sampling)
    )
    print(f"\nsampling: gputest {own:.3f} s; nvbench {by_default:.1f} s, {by_default / own:.0f}x; ", end="")
    print(f"its entropy criterion {by_entropy:.3f} s, {by_entropy / own:.1f}x")
    print("gputest by kernel:", ", ".join(f"{1e3 * statistics.median(each):.1f} ms" for each in our_sampling.values()))


def gate(folder: Path, rounds: int) -> None:
    slower = folder / "workloads_slower"
    slower.symlink_to(OURS)
    trials = (("a planted 4% slowdown", slower, "*math*"), ("a binary against itself", OURS, "*"))
    for title, candidate, glob in trials:
        reports = [call(folder, "compare", "--filter", glob, OURS, candidate)["comparisons"] for _ in range(rounds)]
        alarms = [{each["name"] for each in report if each["verdict"] == "slower"} for report in reports]
        planted = {"work Kernel=math_100us"} if candidate == slower else set()
        launches = statistics.mean(max(each["base_launches"] for each in report) for report in reports)
        print(f"{title}: right in {alarms.count(planted)} of {rounds}, with {launches:.1f} launches a side", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["timing", "gate"])
    parser.add_argument("--nvbench", type=Path, help="workloads_nvbench.cu, built against nvbench")
    parser.add_argument("--count", type=int, help="launches for `timing` (8), or comparisons for `gate` (20)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "gate":
            gate(Path(folder), arguments.count or 20)
        elif arguments.nvbench:
            timing(Path(folder), arguments.nvbench.resolve(), arguments.count or 8)
        else:
            parser.error("timing needs --nvbench")


if __name__ == "__main__":
    main()
