#!/usr/bin/env python3
"""On a GPU host: times gpu-testd beside plain pytest and xdist, on made-up suites or on a project's own."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from paths import BINARY
from projects import tally
from versus_ctest import timed

TORCH_MODULE = """
import pytest
import torch

@pytest.mark.parametrize("size", range(1, 301))
def test_gather(size):
    values = torch.arange(size, device="cuda")
    index = torch.tensor([size if {faults} else size - 1], device="cuda")
    assert values[index].item() == (-1 if {fails} else size - 1)
"""

JAX_MODULE = """
import jax.numpy as jnp
import pytest

@pytest.mark.parametrize("size", range(1, 105))
def test_sum(size):
    if size % 13 == 0:
        assert float(jnp.ones((4 * 1024, 1024, 1024)).max()) == 1
    else:
        values = jnp.arange(size + 1.0)
        assert float((values * 2).sum()) == size * (size + 1)
"""

JIT_CACHES = ("CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR", "CUDA_CACHE_PATH")


class Bench:
    def __init__(self, scratch: Path, reports: Path | None) -> None:
        self.scratch = self.folder = scratch
        self.reports = reports or scratch
        self.count = 0

    def fresh(self) -> Path:
        self.count += 1
        return self.scratch / f"fresh-{self.count}"

    def pytest(self, label: str, *arguments: str) -> float:
        start = time.perf_counter()
        done = subprocess.run(["pytest", "-q", *arguments], cwd=self.folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        print(f"{label}: pytest {seconds:.2f} s ({done.stdout.strip().splitlines()[-1]})", flush=True)
        return seconds

    def ours(self, label: str, *arguments: object, store: Path | None = None) -> float:
        """With no store it has no history."""
        store = store or self.fresh()
        seconds = timed([BINARY, "run", "--db", store, *arguments], self.folder)
        report = subprocess.check_output([BINARY, "show", "--db", store, "--json", "-"])
        (self.reports / f"{label}.json").write_bytes(report)
        print(f"{label}: gpu-testd {seconds:.2f} s ({tally(json.loads(report))})", flush=True)
        return seconds

    def beside_plain(self, label: str, targets: Sequence[str], rounds: int) -> tuple[float, float]:
        """The median seconds of plain pytest, and of a session that is not split."""
        self.pytest("warming up", "--collect-only", *targets)
        pairs = [(self.pytest(label, *targets), self.ours(label, *(targets or ["."]))) for _ in range(rounds)]
        theirs, ours = map(statistics.median, zip(*pairs, strict=True))
        print(f"{label}: {ours / theirs:.2f} of pytest's time")
        return theirs, ours

    def torch(self) -> None:
        module = self.folder / "test_torch.py"
        times = {}
        for label, faults, fails in [("passing", "0", "0"), ("100 failing", "0", "size % 3 == 0")]:
            module.write_text(TORCH_MODULE.format(faults=faults, fails=fails))
            times[label] = self.beside_plain(label, [], 3)
        module.write_text(TORCH_MODULE.format(faults="size % 15 == 0", fails="0"))
        ours = self.ours("20 asserts", ".")
        start, passing = times["passing"]
        print(f"20 asserts: {(ours - passing) / 20:.2f} s a fault, {20 * start / ours:.1f}x a pytest for each stretch")

    def jax(self) -> None:
        (self.folder / "test_jax.py").write_text(JAX_MODULE)
        self.pytest("warming up", "--collect-only")
        theirs, store = self.pytest("JAX"), self.fresh()
        cold = [self.ours("JAX", "--split", ".", store=store if run == 0 else None) for run in range(5)]
        warm = [self.ours("JAX with history", "--split", ".", store=store) for _ in range(5)]
        print(f"JAX: {theirs / statistics.median(cold):.2f}x, and {theirs / statistics.median(warm):.2f}x with history")

    def project(self, folder: Path, targets: Sequence[str], workers: Sequence[str], skips_cold: bool) -> None:
        self.folder, store, name = folder, self.fresh(), folder.name
        self.pytest("warming up", "--collect-only", *targets)
        theirs = []
        for count in [] if skips_cold else workers:
            os.environ.update(dict.fromkeys(JIT_CACHES, str(self.fresh())))
            theirs.append(self.pytest(f"{name} cold -n {count}", "-n", count, *targets))
        os.environ.update(dict.fromkeys(JIT_CACHES, str(self.fresh())))
        ours = self.ours(f"{name} cold", "--split", *targets, store=store)
        if theirs:
            print(f"{name} with no history and cold caches: {min(theirs) / ours:.2f}x xdist")
        theirs = [self.pytest(f"{name} warm -n {count}", "-n", count, *targets) for count in workers]
        ours = self.ours(f"{name} warm", "--split", *targets, store=store)
        print(f"{name} with history and warm caches: {min(theirs) / ours:.2f}x xdist")

    def whole(self, folder: Path, targets: Sequence[str], rounds: int) -> None:
        self.folder = folder
        self.beside_plain(f"{folder.name} not split", targets, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", help="torch, jax, or a project's folder")
    parser.add_argument("targets", nargs="*", help="files or folders of that project")
    parser.add_argument("--workers", nargs="+", default=["4", "8", "16"], help="the -n to try for xdist")
    parser.add_argument("--skip-cold", action="store_true", help="do not time xdist with empty JIT caches")
    parser.add_argument("--whole", type=int, metavar="ROUNDS", help="time it beside plain pytest, and not split")
    parser.add_argument("--reports", type=Path, help="a folder to keep gpu-testd's reports in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.reports)
        if options.work in ("torch", "jax"):
            getattr(bench, options.work)()
        elif options.whole:
            bench.whole(Path(options.work).resolve(), options.targets, options.whole)
        else:
            bench.project(Path(options.work).resolve(), options.targets, options.workers, options.skip_cold)


if __name__ == "__main__":
    main()
