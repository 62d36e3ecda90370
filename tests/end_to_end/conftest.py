import ctypes
import functools
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest
from harness import Lab


@functools.cache
def why_no_gpu():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "this host has no NVIDIA driver"
    # In a process of its own, so that this one holds nothing of the card's.
    check = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"
    return "this host has no usable GPU" if subprocess.run([sys.executable, "-c", check]).returncode else None


def pytest_configure(config):
    # xdist would otherwise start with the files that have the most tests.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that no worker is left with one of them at the end."""
    slowest = ("pytest_plugins", "launchers", "verdicts", "differential", "changed_code", "slurm", "kubernetes")
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in slowest)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and why_no_gpu():
        pytest.skip(why_no_gpu())


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    made.close()


@pytest.fixture(params=[pytest.param("", id="imitation"), pytest.param("_gpu", id="real", marks=pytest.mark.gpu)])
def device(request):
    """What to add to a kind of suite, for it to use the stand-in for CUDA or the real thing."""
    return request.param


@pytest.fixture
def card(lab, device):
    """One card, real or not. Returns the kind of suite for it."""
    if not device:
        lab.fake_gpus(1)
    lab.env["CUDA_VISIBLE_DEVICES"] = "0"
    return "gtest" + device


MODULE_HEAD = """
import ctypes, os, signal, time
import pytest

def gpu(action):
    return ctypes.CDLL(os.environ["FAKE_CUDA"]).fake_device_action(action.encode())
"""


@pytest.fixture
def write(lab):
    """Writes a module for pytest, which loads no plugin unasked."""
    lab.env["PATH"] = f"{Path(sys.executable).parent}:{lab.env['PATH']}"
    lab.env.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONDONTWRITEBYTECODE="1")

    def write_module(text, name="test_a.py"):
        (lab.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (lab.folder / name).write_text(MODULE_HEAD + dedent(text))
        return name

    return write_module
