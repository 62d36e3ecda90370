#!/usr/bin/env python3
"""Edits functions of the project in this folder one at a time, and holds --changed against a full run.

It first breaks a function, to count the failing cases that were not selected. It then edits it harmlessly, to time the
run. Each file is put back afterwards, but use a copy of the project. Arguments after -- go to `gpu-testd run`.
"""

import argparse
import ast
import json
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

from paths import BINARY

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


class Project:
    def __init__(self, build: str, arguments: list[str], folder: Path) -> None:
        self.build, self.arguments, self.folder = build, arguments, folder

    def call(self, store: str, *command: str) -> tuple[float, list[dict[str, object]]]:
        """Each call has a copy of that store."""
        for suffix in ("", "-wal"):
            Path(f"{self.folder}/used{suffix}").unlink(missing_ok=True)
            if Path(f"{self.folder}/{store}{suffix}").exists():
                shutil.copy(f"{self.folder}/{store}{suffix}", f"{self.folder}/used{suffix}")
        chosen = ["--db", f"{self.folder}/used"] if Path(f"{self.folder}/used").exists() or command[0] == "run" else []
        start = time.monotonic()
        done = subprocess.run([BINARY, *command, *chosen, "--json", "-", *self.arguments], capture_output=True)
        report = json.loads(done.stdout or "{}")
        return time.monotonic() - start, report.get("cases", report.get("items", []))

    def plant(self, site: Site, text: str, statement: str) -> bool:
        site.file.write_text(text[: site.offset] + statement + text[site.offset :])
        return subprocess.run(self.build, shell=True, capture_output=True).returncode == 0


def names(cases: list[dict[str, object]], *statuses: str) -> set[tuple[object, object]]:
    return {(case["suite"], case["name"]) for case in cases if case.get("status") not in statuses}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", default="true", help="the command that builds the project")
    parser.add_argument("--sources", nargs="+", type=Path, required=True, help="the files to edit")
    parser.add_argument("--kernels", action="store_true", help="edit kernels, and not host functions")
    parser.add_argument("--edits", type=int, default=10, help="of functions that some case uses")
    parser.add_argument("--check-with", default="", help="more options for the full runs that are not timed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("arguments", nargs="+")
    options = parser.parse_args()
    find = {".py": python_sites}
    sites = [site for file in options.sources for site in find.get(file.suffix, native_sites)(file, options.kernels)]
    random.Random(options.seed).shuffle(sites)

    with tempfile.TemporaryDirectory() as folder:
        project = Project(options.build, options.arguments, Path(folder))
        check = ["none", "run", "--no-diagnose", *options.check_with.split()]
        project.call(*check)
        full, cases = project.call("none", "run")
        recording, _ = project.call("none", "run", "--changed")
        for each in Path(folder).glob("used*"):
            each.rename(each.with_name(each.name.replace("used", "recorded")))
        unchanged, _ = project.call("recorded", "run", "--changed")
        always = names(project.call("recorded", "list", "--changed")[1])
        print(
            f"{len(cases)} cases, of which {len(always)} always run: {full:.2f} s in full, {recording:.2f} s to record"
        )
        print(f"{unchanged:.2f} s with nothing changed\n\nfile\tfailing\tselected\tmissed\tseconds", flush=True)
        rows: list[tuple[float, float, float]] = []
        for site in sites:
            if len(rows) == options.edits:
                break
            text = site.file.read_text()
            try:
                if not project.plant(site, text, site.breaking):
                    continue
                selected = names(project.call("recorded", "list", "--changed")[1]) - always
                failing = names(project.call(*check)[1], "passed", "skipped") - always
                project.plant(site, text, site.harmless)
                seconds = project.call("recorded", "run", "--changed")[0] if failing else 0
            finally:
                site.file.write_text(text)
            place = f"{site.file}:{text.count(chr(10), 0, site.offset) + 1}"
            print(place, len(failing), len(selected), len(failing - selected), f"{seconds:.2f}", sep="\t", flush=True)
            if failing:
                rows.append((len(failing) / len(cases), len(selected) / len(cases), full / seconds))
        subprocess.run(options.build, shell=True, capture_output=True)
    failed, chosen, ratio = map(statistics.median, zip(*rows, strict=True))
    print(f"\nmedians: {failed:.1%} of the cases use an edit, {chosen:.1%} are selected, {ratio:.1f} times less time")


if __name__ == "__main__":
    main()
