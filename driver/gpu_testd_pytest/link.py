"""The plugin's ways to the driver: events out, orders in, and a journal that all children of a suite share."""

from __future__ import annotations

import ctypes
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

# These descriptors are fixed by the probe's protocol.
CAPTURED = (190, 191)
JOURNAL = 192
FORK_REQUESTS = 193
INPUT = 195
OUTPUT = 196
CONTROL = 199

MAX_TEXT = 100_000

Event = dict[str, Any]

libc = ctypes.CDLL(None)

# A fixture's mocks can outlive its case, and some replace what a module has imported by name too.
_kept: dict[str, Any] = {
    "getpid": os.getpid,
    "write": os.write,
    "encode": json.JSONEncoder(separators=(",", ":"), default=str).encode,
}


def clean(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()


class Link:
    def __init__(self) -> None:
        # The probe recognises its file when libc opens it.
        libc.fopen.restype = ctypes.c_void_p
        self.descriptor: int = libc.fileno(ctypes.c_void_p(libc.fopen(b"/proc/self/fd/%d" % OUTPUT, b"we")))
        self.is_probed = hasattr(libc, "gpu_testd_measure")
        self.settings: Event = json.loads(os.environ.pop("GPU_TESTD_PYTEST"))
        # The probe has now left the environment, of which Python keeps a copy.
        libc.getenv.restype = ctypes.c_char_p
        for name in (b"LD_PRELOAD", b"GPU_TESTD_PROBE", b"ASAN_OPTIONS"):
            if value := libc.getenv(name):
                os.environb[name] = value
            else:
                os.environb.pop(name, None)
        self.begin()

    def begin(self) -> None:
        """Called again in a fork, which is another child to the driver."""
        self.owner = _kept["getpid"]()
        self.input_read = 0
        self.order: Event = {}
        self.read_order()
        for number in (*CAPTURED, JOURNAL, FORK_REQUESTS, INPUT):
            with suppress(OSError):
                os.set_inheritable(number, False)

    @property
    def is_owner(self) -> bool:
        return bool(_kept["getpid"]() == self.owner)

    @property
    def role(self) -> str:
        """`list`, `wait`, `whole`, `part`, `aside` or `close`. frameworks/pytest.cpp says what they mean."""
        return str(self.order["role"])

    def read_order(self) -> None:
        text = os.pread(INPUT, os.fstat(INPUT).st_size, self.input_read).partition(b"\n")[0]
        self.input_read += len(text) + 1
        self.order.update(json.loads(text))

    def await_order(self) -> bool:
        """Returns whether the driver has more for this process to do."""
        if not self.is_probed or not libc.gpu_testd_await_go() & 1:
            return False
        self.read_order()
        return True

    def send(self, *events: Event) -> None:
        if not self.is_owner:
            return
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream is not None and not stream.closed:
                stream.flush()
        _kept["write"](self.descriptor, "".join(_kept["encode"](event) + "\n" for event in events).encode())

    def log(self, text: str) -> None:
        """Call it only while pytest's capture is suspended."""
        rest = memoryview(text.encode(errors="backslashreplace"))
        with suppress(OSError):
            while rest and self.is_owner:
                rest = rest[_kept["write"](2, rest) :]

    def record(self, kind: str, **content: object) -> None:
        """Adds to the journal. The first line end closes what a killed process may have left open."""
        if self.is_owner:
            with suppress(OSError):
                _kept["write"](JOURNAL, f"\n{_kept['encode']({'kind': kind, **content})}\n".encode())

    @staticmethod
    def records(kind: str = "") -> Iterator[Event]:
        start = f'{{"kind":"{kind}"'.encode() if kind else b""
        with open(f"/proc/self/fd/{JOURNAL}", "rb") as journal:
            for line in journal:
                if line.startswith(start):
                    with suppress(ValueError):
                        yield json.loads(line)

    def first_record(self, kind: str) -> Event:
        return next(self.records(kind), {})
