#!/usr/bin/env python3
"""Edits functions of the project in this folder one at a time, and holds --changed against a full run.

It first breaks a function, to count the failing cases that were not selected. It then edits it harmlessly, to time the
run. Each file is put back afterwards, but use a copy of the project. Arguments after -- go to `gpu-testd run`.
"""

import argparse
import ast
import itertools
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from paths import BINARY

Names = set[tuple[object, object]]  # Of cases, each with its suite.

DEFINITION = re.compile(r"^(?!namespace|struct|class|enum|static_assert|#)\w[^;{}=]*\([^;{}]*\)[\w\s]*\{", re.MULTILINE)


@dataclass
class Site:
    file: Path
    offset: int
    breaking: str
    harmless: str


def python_sites(file: Path, kernels: bool) -> Iterator[Site]:
    text = file.read_text()
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    for node in ast.walk(ast.parse(text)):
        if not isinstance(node, ast.FunctionDef) or kernels != any("jit" in ast.dump(d) for d in node.decorator_list):
            continue
        body = node.body[1:] if ast.get_docstring(node) else node.body
        if body and body[0].lineno > node.lineno and not getattr(body[0], "decorator_list", None):
            indent = " " * body[0].col_offset
            breaking = "tl.static_assert(False)" if kernels else "raise RuntimeError"
            yield Site(file, starts[body[0].lineno - 1], f"{indent}{breaking}\n", f"{indent}unused_name = 0\n")


def native_sites(file: Path, kernels: bool) -> Iterator[Site]:
    for match in DEFINITION.finditer(file.read_text()):
        if kernels and "__global__" in match[0]:
            yield Site(file, match.end(), "return;", "__threadfence_block();")
        elif not kernels and "constexpr" not in match[0] and "__device__" not in match[0]:
            yield Site(file, match.end(), 'asm volatile("ud2");', 'asm volatile("pause");')


def copy_store(folder: Path, source: str, target: str) -> Path:
    """An SQLite file, with its log. The copy is empty if there is no source."""
    for suffix in ("", "-wal"):
        (folder / f"{target}{suffix}").unlink(missing_ok=True)
        if (folder / f"{source}{suffix}").exists():
            shutil.copy(folder / f"{source}{suffix}", folder / f"{target}{suffix}")
    return folder / target


class Project:
    def __init__(self, build: str, arguments: list[str], folder: Path) -> None:
        self.build, self.arguments, self.folder = build, arguments, folder

    def call(self, store: str, *command: str) -> tuple[float, list[dict[str, object]]]:
        """Each call has a copy of that store, named `used`."""
        used = copy_store(self.folder, store, "used")
        start = time.monotonic()
        done = subprocess.run([BINARY, *command, "--db", used, "--json", "-", *self.arguments], capture_output=True)
        report = json.loads(done.stdout or "{}")
        return time.monotonic() - start, report.get("cases", report.get("items", []))

    def call_testmon(self, store: str, *options: str) -> tuple[float, set[str]]:
        """Likewise. With --collect-only, it gives the cases that pytest-testmon selects."""
        environment = {**os.environ, "TESTMON_DATAFILE": str(copy_store(self.folder, store, "used"))}
        command = ["pytest", "-q", "--testmon", *options, *self.arguments]
        start = time.monotonic()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return time.monotonic() - start, set(re.findall(r"^\S+::.*", done.stdout, re.MULTILINE))

    def plant(self, site: Site, text: str, statement: str) -> bool:
        site.file.write_text(text[: site.offset] + statement + text[site.offset :])
        return subprocess.run(self.build, shell=True, capture_output=True).returncode == 0


def names(cases: list[dict[str, object]], *statuses: str) -> Names:
    return {(case["suite"], case["name"]) for case in cases if case.get("status") not in statuses}


class Trial(NamedTuple):
    """What one tool made of one edit."""

    selected: Names
    seconds: float


def try_edit(project: Project, site: Site, check: list[str], with_testmon: bool) -> tuple[Names, list[Trial]]:
    """Gives the cases that fail when the site is broken, and a trial for each tool."""
    text = site.file.read_text()
    try:
        if not project.plant(site, text, site.breaking):
            return set(), []
        cases = project.call(*check)[1]
        failing = names(cases, "passed", "skipped")
        selections = [names(project.call("recorded", "list", "--changed")[1])]
        if with_testmon:
            ids = project.call_testmon("testmon", "--collect-only")[1]
            selections.append({(suite, name) for suite, name in names(cases) if name in ids})
        project.plant(site, text, site.harmless)
        times = [project.call("recorded", "run", "--changed")[0]]
        if with_testmon:
            times.append(project.call_testmon("testmon")[0])
        return failing, list(map(Trial, selections, times))
    finally:
        site.file.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", default="true", help="the command that builds the project")
    parser.add_argument("--sources", nargs="+", type=Path, required=True, help="the files to edit")
    parser.add_argument("--kernels", action="store_true", help="edit kernels, and not host functions")
    parser.add_argument("--edits", type=int, default=10, help="of functions that some case uses")
    parser.add_argument("--check-with", default="", help="more options for the full runs that are not timed")
    parser.add_argument("--testmon", action="store_true", help="try pytest-testmon too, which must be installed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    find = {".py": python_sites}
    sites = [site for file in options.sources for site in find.get(file.suffix, native_sites)(file, options.kernels)]
    random.Random(options.seed).shuffle(sites)
    check = ["none", "run", "--no-diagnose", *options.check_with.split()]

    with tempfile.TemporaryDirectory() as folder:
        project = Project(options.build, options.arguments, Path(folder))
        project.call(*check)
        full, cases = project.call("none", "run")
        recording, _ = project.call("none", "run", "--changed")
        copy_store(project.folder, "used", "recorded")
        unchanged, _ = project.call("recorded", "run", "--changed")
        always = names(project.call("recorded", "list", "--changed")[1])
        print(f"{len(cases)} cases, of which {len(always)} always run: {full:.2f} s in full")
        print(f"{recording:.2f} s to record, {unchanged:.2f} s with nothing changed", flush=True)
        if options.testmon:
            print(f"pytest-testmon: {project.call_testmon('none')[0]:.2f} s to record")
            copy_store(project.folder, "used", "testmon")

        print("\nfile\tfailing\tthen for each tool: selected, missed, seconds", flush=True)
        edits: list[tuple[Names, list[Trial]]] = []
        for site in itertools.takewhile(lambda _: len(edits) < options.edits, sites):
            failing, trials = try_edit(project, site, check, options.testmon)
            failing -= always
            place = f"{site.file}:{site.file.read_text().count(chr(10), 0, site.offset) + 1}"
            cells = [f"{len(own - always)} {len(failing - own)} {seconds:.2f}" for own, seconds in trials]
            print(place, len(failing), *cells, sep="\t", flush=True)
            if failing:
                edits.append((failing, trials))
        subprocess.run(options.build, shell=True, capture_output=True)

    print(f"\nmedians: {statistics.median(len(failing) for failing, _ in edits) / len(cases):.1%} use an edit")
    for tool, own in zip(
        ("gpu-testd", "pytest-testmon"), zip(*(trials for _, trials in edits), strict=True), strict=False
    ):
        share = statistics.median(len(trial.selected - always) for trial in own) / len(cases)
        ratio = full / statistics.median(trial.seconds for trial in own)
        print(f"{tool}: {share:.1%} selected, {ratio:.1f} times less time")


if __name__ == "__main__":
    main()
