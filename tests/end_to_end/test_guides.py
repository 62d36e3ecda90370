"""The guides' sessions at a terminal, replayed on a sample project.

A block of the language `console` has commands after "$ ". One of `toml` becomes the project's gpu-testd.toml.
With GPU_TESTD_REWRITE_GUIDES their output is rewritten.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, PATIENCE, ROOT, Lab

GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
BLOCK = re.compile(r"^```(console|toml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHOWN_FOLDER = "/src/sort"

HEAD = """#include <gtest/gtest.h>
#include <dlfcn.h>
#include <unistd.h>
#include <vector>
inline void launch(const char* action) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    reinterpret_cast<int (*)(const char*)>(dlsym(driver, "fake_device_action"))(action);
}
"""

SORT_TESTS = """#include "head.hpp"

TEST(Scan, Small) { launch("use"); }
TEST(Scan, Large) { launch("late"); }
TEST(Merge, Even) { launch("use"); }
TEST(Merge, Odd) {
    const int count = 6;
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
    flags = f"-g -ffile-prefix-map={lab.folder}={SHOWN_FOLDER} -isystem {sys.prefix}/include"
    lab.shell(f"g++ {flags} {lab.folder}/sort_test.cpp -lgtest_main -lgtest -pthread -ldl -o sort_tests")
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
    lab.shell(f"cp {program} build/; git init -q -b main")
    path = lab.folder / "build/sort_tests"
    cases = [f"{suite}.{name}" for suite, name in re.findall(r"TEST\((\w+), (\w+)\)", SORT_TESTS)]
    tests = "".join(f"add_test({case} {path} --gtest_filter={case})\n" for case in cases[:4])
    (lab.folder / "build/CTestTestfile.cmake").write_text(tests)
    return lab


def replay(lab, session):
    text = ""
    for command in re.findall(r"^\$ (.*)", session, re.MULTILINE):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": PATIENCE}
        output = subprocess.run(command, shell=True, cwd=lab.folder, env=lab.env, **options).stdout
        text += f"$ {command}\n{output.replace(str(lab.folder), SHOWN_FOLDER)}"
    return re.sub(" +$", "", text, flags=re.MULTILINE)


def steady(session):
    """Without times, and without the frames of a stack that are the framework's or libc's."""
    session = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|[\d.]+ (us|ms|s)\b", "TIME", session)
    lines = [" ".join(line.split()) for line in session.splitlines()]
    return [line for line in lines if not re.search(r"testing::|^(in |main|pause|_|\?\?)|\.so|\.\.\.", line)]


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.name)
def test_a_guide_shows_what_happens(project, guide):
    pairs = []

    def run_block(block):
        if block[1] == "toml":
            (project.folder / "gpu-testd.toml").write_text(block[2])
            return block[0]
        pairs.append((block[2], replay(project, block[2])))
        return f"```console\n{pairs[-1][1]}```"

    rewritten = BLOCK.sub(run_block, guide.read_text())
    assert pairs
    if "GPU_TESTD_REWRITE_GUIDES" in os.environ:
        guide.write_text(rewritten)
        return
    for shown, happened in pairs:
        assert steady(shown) == steady(happened)
