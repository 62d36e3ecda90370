"""Finds what would make a copy of this process differ from a process that started afresh."""

from __future__ import annotations

import ctypes
import os
import random
import socket
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

import pytest

STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), "<frozen")
CUDA_NOT_INITIALISED = 3
OWN_VARIABLES = ("PYTEST_XDIST_WORKER", "GPU_TESTD_LANE", "GPU_TESTD_ARTIFACTS")


def has_started_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p())) != CUDA_NOT_INITIALISED)


def has_native_threads() -> bool:
    """Ask right after a fork, for which OpenBLAS ends its own."""
    return len(os.listdir("/proc/self/task")) > 1


def open_files() -> dict[int, os.stat_result]:
    found = {}
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            found[int(name)] = os.fstat(int(name))
    return found


def channels() -> set[str]:
    """Sockets, pipes and their like, which two processes cannot read apart."""
    found = set()
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            found.add(os.readlink(f"/proc/self/fd/{name}"))
    return {target for target in found if not target.startswith("/")}


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def called_by_project(depth: int = 2) -> bool:
    frame: FrameType | None = sys._getframe(depth)
    while (
        frame and frame.f_code.co_filename.startswith(STANDARD_LIBRARY) and not is_installed(frame.f_code.co_filename)
    ):
        frame = frame.f_back
    return frame is not None and not is_installed(file := frame.f_code.co_filename) and "gpu_testd_pytest" not in file


class Hazards:
    """Watches while pytest starts and collects."""

    def __init__(self) -> None:
        self.is_individual = False  # It has used something that must differ between children, such as a free port.
        self.knows_worker = False  # It has asked which of xdist's workers it is.
        self.has_seeded = False
        self.expect_present_channels()
        self.patches = pytest.MonkeyPatch()
        for owner, name in [(os, "getpid"), (os, "urandom"), (tempfile, "_get_candidate_names")]:
            self.watch(owner, name, lambda *_: self.note_individual())
        self.watch(socket.socket, "bind", lambda *_: self.note_individual(), whoever_calls=True)
        self.watch(random, "seed", lambda *_: setattr(self, "has_seeded", True), whoever_calls=True)
        self.watch(type(os.environ), "__getitem__", self.note_variable, whoever_calls=True)

    def expect_present_channels(self) -> None:
        self.expected_channels = channels()

    def watch(self, owner: object, name: str, note: Callable[..., None], whoever_calls: bool = False) -> None:
        real = getattr(owner, name)

        def watched(*args: Any, **options: Any) -> Any:
            if whoever_calls or called_by_project():
                note(*args)
            return real(*args, **options)

        self.patches.setattr(owner, name, watched)

    def note_individual(self) -> None:
        self.is_individual = True

    def note_variable(self, _environment: object, name: object) -> None:
        if name in OWN_VARIABLES and sys._getframe(2).f_code.co_name not in ("copy", "__iter__"):
            if name == "PYTEST_XDIST_WORKER":
                self.knows_worker = True
            elif called_by_project(3):
                self.is_individual = True

    def end(self) -> None:
        self.patches.undo()

    def forbid_copies(self) -> bool:
        """For good."""
        return self.is_individual or has_started_cuda()

    def delay_copies(self, own_children: set[int]) -> bool:
        """For now."""
        if threading.active_count() > 1 or not channels() <= self.expected_channels:
            return True
        with suppress(OSError), open("/proc/thread-self/children") as children:
            return not set(map(int, children.read().split())) <= own_children
        return False
