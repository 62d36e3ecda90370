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
OWN_VARIABLES = ("GPU_TESTD_LANE", "GPU_TESTD_ARTIFACTS")


def has_started_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuCtxGetCurrent(ctypes.byref(ctypes.c_void_p())) != CUDA_NOT_INITIALISED)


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


def is_standard(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(STANDARD_LIBRARY) and not is_installed(frame.f_code.co_filename)


def called_directly_by_project(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not is_standard(frame) and not is_installed(file) and "gpu_testd_pytest" not in file


def called_by_project(frame: FrameType) -> bool:
    """Perhaps through the standard library, and through what watches that."""
    while frame.f_back is not None and (is_standard(frame) or frame.f_code.co_filename == __file__):
        frame = frame.f_back
    return called_directly_by_project(frame)


class Hazards:
    """Watches while pytest starts and collects."""

    def __init__(self) -> None:
        self.is_individual = False  # It has used something that must differ between children, such as a free port.
        self.knows_worker = False  # It has asked which of xdist's workers it is.
        self.has_seeded = False
        self.temporary_paths: list[str] = []
        self.harmless_threads: list[threading.Thread] = []
        self.expect_present_channels()
        self.patches = pytest.MonkeyPatch()
        self.watch(os, "getpid", self.note_individual, called_directly_by_project)
        self.watch(os, "urandom", self.note_individual, called_by_project)
        self.watch(socket.socket, "bind", self.note_individual, called_by_project)
        self.watch(tempfile, "mkdtemp", lambda path, *_: self.temporary_paths.append(path), called_by_project)
        self.watch(tempfile, "_mkstemp_inner", lambda made, *_: self.temporary_paths.append(made[1]), called_by_project)
        self.watch(random, "seed", lambda *_: setattr(self, "has_seeded", True), lambda _: True)
        self.watch(
            type(os.environ),
            "__getitem__",
            self.note_variable,
            lambda frame: frame.f_code.co_name not in ("copy", "__iter__"),
        )

    def expect_present_channels(self) -> None:
        self.expected_channels = channels()

    def tolerate(self, connection: socket.socket) -> None:
        """A fork has no use for this socket, nor for the thread that serves it."""
        self.expected_channels.add(os.readlink(f"/proc/self/fd/{connection.fileno()}"))
        for thread in threading.enumerate():
            if getattr(getattr(getattr(thread, "_target", None), "__self__", None), "sock", None) is connection:
                self.harmless_threads.append(thread)

    def watch(self, owner: object, name: str, note: Callable[..., None], counts: Callable[[FrameType], bool]) -> None:
        """`note` gets the result and the arguments of each call whose caller counts."""
        real = getattr(owner, name)

        def watched(*args: Any, **options: Any) -> Any:
            result = real(*args, **options)
            if counts(sys._getframe(1)):
                note(result, *args)
            return result

        self.patches.setattr(owner, name, watched)

    def note_individual(self, *_: object) -> None:
        self.is_individual = True

    def note_variable(self, _value: object, _environment: object, name: object = None, *_: object) -> None:
        if name == "PYTEST_XDIST_WORKER":
            self.knows_worker = True
        elif name in OWN_VARIABLES and called_by_project(sys._getframe(2)):
            self.is_individual = True

    def end(self) -> None:
        self.patches.undo()

    def forbid_copies(self) -> bool:
        """For good."""
        return self.is_individual or has_started_cuda()

    def delay_copies(self, own_children: set[int]) -> bool:
        """For now."""
        if threading.active_count() > self.expected_threads() or not channels() <= self.expected_channels:
            return True
        if any(map(os.path.lexists, self.temporary_paths)):
            return True
        with suppress(OSError), open("/proc/thread-self/children") as children:
            return not set(map(int, children.read().split())) <= own_children
        return False

    def expected_threads(self) -> int:
        return 1 + sum(thread.is_alive() for thread in self.harmless_threads)

    def has_native_threads(self) -> bool:
        """Ask right after a fork, for which OpenBLAS ends its own."""
        return len(os.listdir("/proc/self/task")) > self.expected_threads()
