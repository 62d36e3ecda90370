"""The manual's sessions at a terminal, replayed on a sample project.

A block of the language `console` has commands after "$ ". One of `toml` becomes the project's gpu-testd.toml.
With GPU_TESTD_REWRITE_GUIDES their output is rewritten.
"""

import json
import os
import re
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest
from harness import BINARY, PATIENCE, ROOT, Lab
from served import Daemon

PAGES = [page for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")] if "```console" in page.read_text()]
BLOCK = re.compile(r"^```(console|toml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHOWN_FOLDER = "/src/sort"
SHOWN_DAEMON = "http://127.0.0.1:7878"

LIBRARY = """#include <dlfcn.h>

void scan(int size) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    reinterpret_cast<int (*)(const char*)>(dlsym(driver, "fake_device_action"))(size > 1024 ? "late" : "use");
}

int merged_size(int left, int right) { return 2 * left; }
"""

HEAD = """#include <gtest/gtest.h>
#include <unistd.h>
#include <vector>
void scan(int size);
int merged_size(int left, int right);
"""

SORT_TESTS = """#include "head.hpp"

TEST(Scan, Small) { scan(32); }
TEST(Scan, Large) { scan(4096); }
TEST(Merge, Even) { EXPECT_EQ(merged_size(3, 3), 6); }
TEST(Merge, Odd) {
    const int count = merged_size(3, 4);
    EXPECT_EQ(count, 7);
}

int first_digit(const std::vector<int>& keys) { return *keys.data() % 10; }
void wait_for_queue() { pause(); }

TEST(Radix, Empty) { first_digit({}); }
TEST(Queue, Drains) { wait_for_queue(); }
"""

PYTHON_TESTS = """import ctypes

import pytest


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_rotates(dtype):
    assert dtype


def test_gathers():
    ctypes.CDLL("libcuda.so.1").fake_device_action(b"late")


def test_scales():
    assert 2 * 3 == 6
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("program"))
    (lab.folder / "head.hpp").write_text(HEAD)
    (lab.folder / "sort_test.cpp").write_text(SORT_TESTS)
    (lab.folder / "sort.cpp").write_text(LIBRARY)
    lab.shell("g++ -shared -fPIC sort.cpp -o libsort.so")
    flags = f"-g -ffile-prefix-map={lab.folder}={SHOWN_FOLDER} -I {sys.prefix}/include -L. -Wl,-rpath,'$ORIGIN'"
    lab.shell(f"g++ {flags} {lab.folder}/sort_test.cpp -lsort -lgtest_main -lgtest -pthread -ldl -o sort_tests")
    return lab.folder / "sort_tests"


@pytest.fixture
def project(lab, program):
    """It has a stand-in for a GPU, and for compute-sanitizer."""
    lab.fake_gpus(1)
    sanitizer = (ROOT / "tests/fixtures/fake_sanitizer.py").read_text()
    names = {"real_device.cu": "scan.cu", "put(": "store(", "store(int *, long long)": "scan(int *, int)"}
    sanitizer = re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], sanitizer)
    lab.env["GPU_TESTD_SANITIZER"] = str(lab.program("sanitizer", sanitizer))
    lab.env["PATH"] = f"{BINARY.parent}:{Path(sys.executable).parent}:{lab.env['PATH']}"
    lab.env.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONDONTWRITEBYTECODE="1")

    lab.folder /= "sort"
    (lab.folder / "tests").mkdir(parents=True)
    (lab.folder / "tests/test_rope.py").write_text(PYTHON_TESTS)
    (lab.folder / "build").mkdir()
    (lab.folder / "sort.cpp").write_text(LIBRARY)
    lab.program("compile", "#!/bin/sh\ng++ -shared -fPIC sort.cpp -o build/libsort.so\n")
    lab.shell(f"cp {program} {program.with_name('libsort.so')} build/; git init -q -b main")
    path = lab.folder / "build/sort_tests"
    cases = [f"{suite}.{name}" for suite, name in re.findall(r"TEST\((\w+), (\w+)\)", SORT_TESTS)]
    tests = "".join(f"add_test({case} {path} --gtest_filter={case})\n" for case in cases[:4])
    (lab.folder / "build/CTestTestfile.cmake").write_text(tests)
    return lab


def mend(lab):
    """Takes the planted faults out of the library."""
    (lab.folder / "sort.cpp").write_text(LIBRARY.replace('"late"', '"use"').replace("2 * left", "left + right"))
    lab.shell("./compile")


def serve(lab):
    lab.env["GPU_TESTD_TOKEN"] = "a-token-for-the-sample"
    Daemon(lab)


def record_a_break(lab):
    """Four commits, of which the first and the last have a run. The third breaks Merge.Odd."""
    for who in ("AUTHOR", "COMMITTER"):
        lab.env |= {f"GIT_{who}_NAME": "A", f"GIT_{who}_EMAIL": "a@example.org", f"GIT_{who}_DATE": "1798761600 +0000"}
    mend(lab)
    commit = "git commit -q --allow-empty -m step"
    lab.shell(f"{commit} && gpu-testd run build && {commit}")
    lab.shell(f"sed -i 's/left + right/2 * left/' sort.cpp && ./compile && {commit} && {commit}")
    assert lab.call("run", "build").code == 1


def write_benchmark_results(lab):
    for name, times in {"old.json": (13.6, 101.2), "new.json": (13.6, 151.9)}.items():
        rows = [
            {"name": state, "run_type": "iteration", "iterations": 1, "real_time": time, "time_unit": "us"}
            for state, time in zip(("copy/4096", "scan/4096"), times, strict=True)
        ]
        (lab.folder / name).write_text(json.dumps({"context": {"executable": "bench"}, "benchmarks": rows}))


PREPARATIONS = {
    "docs/benchmarks.md": [write_benchmark_results],
    "docs/guides/many-hosts.md": [mend, serve],
    "docs/guides/only-changed.md": [mend],
    "docs/history.md": [record_a_break],
    "docs/server.md": [serve],
}


def replay(lab, session):
    text = ""
    for command in re.findall(r"^\$ (.*)", session, re.MULTILINE):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": PATIENCE}
        output = subprocess.run(command, shell=True, cwd=lab.folder, env=lab.env, **options).stdout
        text += f"$ {command}\n{output.replace(str(lab.folder), SHOWN_FOLDER)}"
    text = text.replace(lab.env.get("GPU_TESTD_SERVER", SHOWN_DAEMON), SHOWN_DAEMON)
    return re.sub(" +$", "", text, flags=re.MULTILINE)


def steady(session):
    """Without times, the frames of a stack that are the framework's or libc's, and the order in which cases end."""
    session = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|[\d.]+ (us|ms|s)\b", "TIME", session)
    lines = [" ".join(line.split()) for line in session.splitlines()]
    lines = [line for line in lines if not re.search(r"testing::|^(in |main|pause|_|\?\?)|\.so|\.\.\.", line)]
    runs = groupby(lines, lambda line: line.startswith(("passed ", "failed ", "faulted ", "crashed ", "cached ")))
    return [line for are_results, run in runs for line in (sorted(run) if are_results else run)]


@pytest.mark.parametrize("name", sorted(str(page.relative_to(ROOT)) for page in PAGES))
def test_a_page_shows_what_happens(project, name):
    page = ROOT / name
    for prepare in PREPARATIONS.get(name, []):
        prepare(project)
    pairs = []

    def run_block(block):
        if block[1] == "toml":
            (project.folder / "gpu-testd.toml").write_text(block[2])
            return block[0]
        pairs.append((block[2], replay(project, block[2])))
        return f"```console\n{pairs[-1][1]}```"

    rewritten = BLOCK.sub(run_block, page.read_text())
    assert pairs
    if "GPU_TESTD_REWRITE_GUIDES" in os.environ:
        page.write_text(rewritten)
        return
    for shown, happened in pairs:
        assert steady(shown) == steady(happened)
