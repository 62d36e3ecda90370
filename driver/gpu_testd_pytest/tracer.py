"""The tracer's side of `--changed`, and what the frames on a stack tell of who is asking."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .hazards import is_standard
from .link import libc

# These are fixed by probe/trace.hpp.
CASE_RESUMED, OUTSIDE, READ, LIST = 3, 4, 7, 8
VARIABLE, ALL_VARIABLES, OBSTACLE, INTERPRETER, UNSTEADY_LIST, GIT_ASIDE = 16, 17, 20, 21, 22, 24
FOR_ALL_CASES, FOR_LATER_CASES = 2, 4

RUNNERS = ("/_pytest/", "/pluggy/", "/gpu_testd_pytest/")


def is_loaded() -> bool:
    if not hasattr(libc, "gpu_testd_trace_note"):
        return False
    libc.gpu_testd_trace_source.restype = ctypes.c_uint64
    libc.gpu_testd_trace_entered.argtypes = (ctypes.c_uint64, ctypes.c_uint64, ctypes.c_int)
    return True


def note(kind: int, text: Any = "") -> None:
    libc.gpu_testd_trace_note(kind, os.fsencode(text))


class Files(dict[str, int]):
    """For each file, the number that a function's line is added to. It is 0 unless the file is the project's."""

    def __missing__(self, file: str) -> int:
        self[file] = 0
        if file.endswith(".py") and "gpu_testd_pytest" not in file:
            self[file] = libc.gpu_testd_trace_source(os.fsencode(os.path.realpath(file)))
        return self[file]


def frames_above(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_runner(frame: FrameType) -> bool:
    return any(part in frame.f_code.co_filename for part in RUNNERS)


def asked_by_runner(frame: FrameType | None) -> bool:
    """Whether pytest or an import, and no case or library, wanted what the standard library is doing."""
    for each in frames_above(frame):
        file = each.f_code.co_filename
        if not is_standard(each) and not file.endswith("gpu_testd_pytest/hazards.py"):
            return is_runner(each)
        if "importlib" in file and "resources" not in file:
            return True
    return True
