#!/usr/bin/env python3
"""Times gpu-testd on inputs far past the usual size, each at two sizes, to show how time and memory grow."""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from paths import BINARY, BUILD
from versus_ctest import peak_megabytes, timed

Maker = Callable[[Path, int], Path]


def scripted(folder: Path, kind: str, actions: list[str], name: str = "suite") -> Path:
    program = folder / name
    program.symlink_to(BUILD / f"tests/fixtures/scripted_{kind}")
    Path(f"{program}.script").write_text("".join(f"G{n // 100}.c{n}\t{action}\n" for n, action in enumerate(actions)))
    return program


def one_binary(kind: str) -> Maker:
    return lambda folder, size: scripted(folder, kind, ["pass"] * size)


def binaries(folder: Path, size: int) -> Path:
    programs = [scripted(folder, "gtest", ["pass"] * 5, f"suite{number}") for number in range(size)]
    (folder / "CTestTestfile.cmake").write_text("".join(f"add_test({path.name} {path})\n" for path in programs))
    return folder


def discovered(folder: Path, size: int) -> Path:
    program = scripted(folder, "gtest", ["pass"] * size)
    names = (f"G{number // 100}.c{number}" for number in range(size))
    (folder / "CTestTestfile.cmake").write_text(
        "".join(f"add_test({name} {program} --gtest_filter={name})\n" for name in names)
    )
    return folder


def states(folder: Path, size: int) -> Path:
    program = scripted(folder, "google_benchmarks", [])
    Path(f"{program}.script").write_text("".join(f"state{number}=1\tpass\n" for number in range(size)))
    return program


def pytest_module(folder: Path, size: int) -> Path:
    module = folder / "test_many.py"
    module.write_text(f"import pytest\n@pytest.mark.parametrize('n', range({size}))\ndef test_n(n): pass\n")
    return module


WORK: dict[str, tuple[str, int, Maker]] = {
    "gtest": ("GoogleTest cases in one binary", 100_000, one_binary("gtest")),
    "catch2": ("Catch2 cases in one binary", 100_000, one_binary("catch2")),
    "catch2-v2": ("Catch2 v2 cases in one binary", 100_000, one_binary("catch2_v2")),
    "doctest": ("doctest cases in one binary", 100_000, one_binary("doctest")),
    "pytest": ("pytest cases", 10_000, pytest_module),
    "binaries": ("binaries in a CTest folder", 2_000, binaries),
    "discovered": ("discovered tests in a CTest folder", 20_000, discovered),
    "output": ("MiB printed by one case", 1_000, lambda folder, size: scripted(folder, "gtest", [f"flood {size}"])),
    "assertions": (
        "failed assertions in one case",
        100_000,
        lambda folder, size: scripted(folder, "gtest", [f"check-fails {size}"]),
    ),
    "states": ("Google Benchmark states", 5_000, states),
}


def measure(name: str, make: Maker, size: int) -> str:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        target = make(folder, size)
        seconds = timed([BINARY, "run", "--db", "timed.db", target], folder)
        (run,) = json.loads(subprocess.check_output([BINARY, "runs", "--db", folder / "timed.db", "--json", "-"]))[
            "items"
        ]
        assert run["total"] == run["counts"]["failed" if name == "assertions" else "passed"] > 0, run
        memory = peak_megabytes([BINARY, "run", "--db", "memory.db", target], folder)
        return f"{size:,} | {seconds:.2f} s | {memory:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORK", help=f"any of {', '.join(WORK)}")
    names = parser.parse_args().names or list(WORK)
    if unknown := set(names) - set(WORK):
        parser.error(f"unknown work: {', '.join(unknown)}")
    print("| work | size | time | driver's memory | size | time | driver's memory |\n|---|---|---|---|---|---|---|")
    for name in names:
        title, size, make = WORK[name]
        print(f"| {title} | {measure(name, make, size // 10)} | {measure(name, make, size)} |", flush=True)
    print(f"\n--help: {1e3 * statistics.median(timed([BINARY, '--help'], Path.cwd()) for _ in range(101)):.1f} ms")


if __name__ == "__main__":
    main()
