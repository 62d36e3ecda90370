"""Random projects, each run under its own tool and under gpu-testd, which must agree on whether it passes.

DIFFERENTIAL_PROJECTS=2000 is the long mode. A failure names its seed, which `-k` then selects.
"""

import os
import random
import shutil
import subprocess

import pytest
from harness import PATIENCE

COUNT = int(os.environ.get("DIFFERENTIAL_PROJECTS", 40))
WAYS = ["fail no", "segv", "exit 1", "throw up"]


def random_cases(chance, unit, is_merged):
    """Cases and moments. Files lie in the folder `files`, which is emptied before each run."""
    count = chance.randint(1, 12)
    actions = [[] for _ in range(count)]
    moments = {}

    def pair():
        return sorted(chance.sample(range(count), 2)) if count > 1 else (0, 0)

    for number in range(chance.choice([0, 1, 1, 2, 3])):
        flag, file = f"flag{number}", f"files/{unit}-{number}"
        early, late = pair()
        way = chance.choice(WAYS)
        trait = chance.choice(
            ["leak", "leak", "runtime", "order", "file", "end", "end-of-two", "set-up", "bug", "once"]
        )
        if trait == "leak" and early != late:
            actions[early].insert(0, f"set {flag}")
            actions[late].append(f"if {flag};{way}")
        elif trait == "runtime":
            for each in actions:
                each.insert(0, f"set-once {flag}")
        # A merged case that passes only thanks to an earlier one is the one stated difference.
        elif trait == "order" and not is_merged:
            actions[early].insert(0, f"set {flag}")
            actions[late].append(f"unless {flag};{way}")
        # Discovered tests that share a file fail under `ctest -j` too, at times.
        elif trait == "file" and not is_merged:
            for each in actions:
                each.insert(0, f"hold-file {file}")
        elif trait == "end":
            actions[early].insert(0, "set spoilt")
            moments["@exit"] = f"if spoilt;{chance.choice(['exit 3', 'abort'])}"
        elif trait == "end-of-two" and early != late:
            actions[early].insert(0, f"set {flag}")
            actions[late].append(f"if {flag};set spoilt")
            moments["@exit"] = "if spoilt;exit 3"
        elif trait == "set-up" and early // 4 != late // 4:
            actions[early].insert(0, f"set {flag}")
            moments[f"G{late // 4}.@setup"] = f"if {flag};{way}"
        elif trait == "bug":
            actions[early].insert(0, way)
        elif trait == "once" and not actions[early]:
            actions[early].append(f"once {file};{way}")
    return {**{f"G{n // 4}.{unit}_{n}": ";".join(each) or "pass" for n, each in enumerate(actions)}, **moments}


def make_project(lab, chance):
    """Returns its own tool's command, the target, and whether a split keeps each case with those that it needs."""
    tool = chance.choice(["bare", "ctest", "ctest", "ctest", "meson"])
    units, lines, scripts = [], [], []
    for unit in [f"u{number}" for number in range(1 if tool == "bare" else chance.randint(1, 2))]:
        kind = chance.choice(["gtest", "gtest", "gtest_stripped", "catch2", "catch2_v2", "doctest"])
        is_merged = tool == "ctest" and chance.random() < 0.7
        cases = random_cases(chance, unit, is_merged)
        scripts += [] if is_merged else cases.values()
        # Catch2 3 shuffles unless it is told not to.
        order = ["--order", "decl"] if kind == "catch2" else []
        if is_merged:
            lines.append(f"subdirs({lab.discovered(cases, kind, unit)})\n")
            continue
        path = lab.suite(cases, kind, unit)
        units.append([path, *order])
        lines.append(
            f"test('{unit}', find_program('{path}'), args: {order}, workdir: '{lab.folder}')\n"
            if tool == "meson"
            else f"add_test({unit} {path} {' '.join(order)})\n"
        )
    can_split = not any(word in script for script in scripts for word in ("if flag", "unless", "hold-file", "set-once"))
    if tool == "bare":
        return units[0], [units[0][0], "--", *units[0][1:]], can_split
    if tool == "ctest":
        (lab.folder / "CTestTestfile.cmake").write_text("".join(lines))
        return ["ctest", "-j2"], ["."], can_split
    (lab.folder / "meson.build").write_text("project('random')\n" + "".join(lines))
    subprocess.run(["meson", "setup", "build"], cwd=lab.folder, check=True, capture_output=True)
    return ["meson", "test", "--no-rebuild", "-C", "build"], ["build"], can_split


def empty_files(lab):
    shutil.rmtree(lab.folder / "files", ignore_errors=True)
    (lab.folder / "files").mkdir()


@pytest.mark.parametrize("seed", range(COUNT))
def test_green_here_is_green_under_its_own_tool(lab, seed):
    chance = random.Random(seed)
    if chance.random() < 0.3:
        lab.fake_gpus(chance.randint(1, 2))
    command, target, can_split = make_project(lab, chance)
    empty_files(lab)
    theirs = subprocess.run(command, cwd=lab.folder, env=lab.env, capture_output=True, timeout=PATIENCE)
    jobs = chance.randint(1, 4)
    # The second run has the first for its history.
    for options in ([], [], *([["--split"]] if can_split else [])):
        empty_files(lab)
        ours = lab.run(*options, *target, jobs=jobs)
        assert ours.code == (1 if theirs.returncode else 0), f"{options}\n{ours.out}\n{theirs.stdout.decode()}"
