#!/usr/bin/env python3
"""Measures what gputest's device checks cost: `gpu` on a GPU host, `compile` where there is a checkout and nvcc."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from paths import BINARY, BUILD, ROOT


def run(folder: Path, *options: str) -> Any:
    command = [str(BINARY), "run", "--db", f"{folder}/runs.db", "--json", "-", *options]
    return json.loads(subprocess.run([*command, BUILD / "tests/benchmarks/device_checks"], capture_output=True).stdout)


def median_of(name: str, attempts: list[Any]) -> float:
    values: list[float] = [one["value"] for each in attempts for one in each["measurements"] if one["name"] == name]
    return statistics.median(values)


def on_gpu(folder: Path) -> None:
    attempts = run(folder, "--filter", "Passing.*")["cases"][0]["attempts"]
    plain, checked = median_of("without", attempts), median_of("with", attempts)
    print(f"two passing checks: {checked * 1e6:.1f} us against {plain * 1e6:.1f} us, {checked / plain - 1:+.2%}")

    stops = run(folder, "--filter", "Stop.*", "--isolate", "case", "-j", "1", "--repeat", "5")["cases"]
    require, trap = (median_of("stop", case["attempts"]) for case in stops)
    print(f"a failed REQUIRE: {require * 1e3:.1f} ms against {trap * 1e3:.1f} ms for a trap, {trap / require:.1f}x")

    report = run(folder, "--filter", "Hundred/*")
    right = sum(
        case["status"] == "failed" and [failure["values"] for failure in case["failures"]] == [f"{number} == -1"]
        for number, case in enumerate(report["cases"])
    )
    print(f"100 failed checks: {right} verdicts with their values, in {report['duration_s']:.1f} s")


def compile_time(folder: Path, nvcc: str) -> None:
    def seconds(source: str) -> float:
        (folder / "unit.cu").write_text(source)
        start = time.perf_counter()
        command = [nvcc, "-std=c++17", "-arch=sm_90", f"-I{ROOT}/kernels/include", "-c", "unit.cu"]
        subprocess.run(command, cwd=folder, check=True)
        return time.perf_counter() - start

    kernel = "__global__ void kernel(int* value) { %s *value = 1; }\n"
    sources = (kernel % "", "#include <gputest/check.cuh>\n" + kernel % "GPUTEST_CHECK(*value == 0);")
    plain, checked = map(statistics.median, zip(*([*map(seconds, sources)] for _ in range(7)), strict=True))
    print(f"check.cuh and one check: {checked:.2f} s against {plain:.2f} s, {checked - plain:+.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["gpu", "compile"])
    parser.add_argument("--nvcc", default="nvcc")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "gpu":
            on_gpu(Path(folder))
        else:
            compile_time(Path(folder), arguments.nvcc)


if __name__ == "__main__":
    main()
