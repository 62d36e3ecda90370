"""Keeps a waiting copy of this process, made before CUDA starts. Later children fork from it.

A fork goes on from where the copy was made: it returns from `Copies.renew` as if it were the first process.
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import random
import signal
import socket
import stat
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from .hazards import Hazards, open_files
from .link import CAPTURED, CONTROL, FORK_REQUESTS, INPUT, OUTPUT, Event, Link, libc

# After each copy, the process pays a fault for each page that it writes to. Every worker of a split session gains by a
# recent copy, but a whole session needs one only when something goes wrong.
SPLIT_INTERVAL, WHOLE_INTERVAL = 0.3, 1.0
COST_SHARE = 1 / 30  # Of the time between two copies, this much may go to making one.

PR_SET_NAME, PR_GET_NAME = 15, 16
SPARED_NAME = b"gpu-testd-copy"  # A keeper leaves such a process alone.


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return os.fork()


def identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


class Descriptors:
    """The open files of a process, as they were when it was copied."""

    def __init__(self, log: os.stat_result) -> None:
        self.files = open_files()
        self.roles = {identity(self.files[n]): n for n in (*CAPTURED, INPUT, OUTPUT)} | {identity(log): 2}
        self.offsets = {
            number: os.lseek(number, 0, os.SEEK_CUR)
            for number, status in self.files.items()
            if stat.S_ISREG(status.st_mode) and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        }

    def replace(self, given: dict[int, int]) -> None:
        """pytest has copied the log's descriptor and others, so they are found by their files."""
        for number, status in self.files.items():
            if (role := self.roles.get(identity(status))) is not None:
                os.dup2(given[role], number, os.get_inheritable(number))
            elif number in self.offsets:
                with suppress(OSError), open(f"/proc/self/fd/{number}", "rb", buffering=0) as own:
                    own.seek(self.offsets[number])
                    os.dup2(own.fileno(), number, os.get_inheritable(number))


class Copies:
    def __init__(self, link: Link, on_fork: Callable[[], None]) -> None:
        self.link = link
        self.on_fork = on_fork
        self.hazards = Hazards()
        self.is_renewing = link.is_probed and link.role == "list" and os.path.lexists(f"/proc/self/fd/{FORK_REQUESTS}")
        self.is_split = False
        self.is_fork = False
        self.log = os.fstat(2)
        self.environment = dict(os.environ)
        self.latest: int | None = None
        self.children: set[int] = set()
        self.made_at = time.monotonic()
        self.due = 0.0
        sys.meta_path.insert(0, self)

    @property
    def interval(self) -> float:
        return SPLIT_INTERVAL if self.is_split else WHOLE_INTERVAL

    def find_spec(self, *_: Any) -> None:
        """The start of an import is a moment at which a process is fit to be copied."""
        self.renew_when_due()

    def renew_when_due(self) -> None:
        if self.is_renewing and time.monotonic() >= self.due:
            self.renew()

    def renew(self) -> None:
        if not self.is_renewing or not self.link.is_owner:
            return
        start = time.monotonic()
        self.due = start + self.interval
        if self.hazards.forbid_copies() or (self.is_split and self.hazards.knows_worker):
            self.is_renewing = False
        if not self.is_renewing or self.hazards.delay_copies(self.children):
            return
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream is not None and not stream.closed:
                stream.flush()
        descriptors, state = Descriptors(self.log), random.getstate()
        # The copy takes orders by signals, which must wait until it is ready.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
        if (copy := fork()) == 0:
            self.wait_as_copy(descriptors)
            random.setstate(state)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if copy == 0:
            self.on_fork()
            return
        self.children.add(copy)
        self.is_renewing = not self.hazards.has_native_threads()
        needless, self.latest = (self.latest, copy) if self.is_renewing else (copy, self.latest)
        if needless is not None:
            self.discard(needless)
        if self.is_renewing:
            self.made_at = time.monotonic()
            self.due = self.made_at + max(self.interval, (self.made_at - start) / COST_SHARE)

    def discard(self, copy: int) -> None:
        os.kill(copy, signal.SIGKILL)
        # One that is listening could still take a request with it.
        while copy not in self.children and os.path.lexists(f"/proc/{copy}/fd/{FORK_REQUESTS}"):
            time.sleep(0.001)

    def release(self) -> Event:
        """Lets the latest copy serve the driver. Tells how many seconds of work a new child will have to repeat."""
        self.is_renewing = False
        if self.latest is not None and self.latest in self.children:
            os.kill(self.latest, signal.SIGUSR1)
        with suppress(OSError):
            os.close(FORK_REQUESTS)
        return {"event": "copy", "exists": self.latest is not None, "seconds": time.monotonic() - self.made_at}

    def leave_no_trace(self) -> None:
        self.hazards.end()
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        while self.children:
            with suppress(ChildProcessError):
                os.waitpid(self.children.pop(), 0)
        # Forks would otherwise all draw the same numbers.
        if self.is_fork and not self.hazards.has_seeded:
            random.seed()

    def wait_as_copy(self, descriptors: Descriptors) -> None:
        """Returns only in a fork that the driver has asked for."""
        try:
            signal.sigwait({signal.SIGUSR1})
            name = ctypes.create_string_buffer(16)
            libc.prctl(PR_GET_NAME, name)
            libc.prctl(PR_SET_NAME, SPARED_NAME)
            os.setsid()
            # No test is to find it among its children.
            if fork() != 0:
                os._exit(0)
            self.latest, self.children = libc.getpid(), set()
            given = self.await_request()
            libc.prctl(PR_SET_NAME, name)
            self.become_child(descriptors, given)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)

    @staticmethod
    def await_request() -> dict[int, int]:
        """A request holds descriptors, and for each a byte with the number that it stands for."""
        handler = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        requests = socket.socket(fileno=FORK_REQUESTS)
        requests.setblocking(True)
        while True:
            numbers, received, _, _ = socket.recv_fds(requests, 32, 32)
            if not received:
                os._exit(0)
            if fork() == 0:
                requests.detach()
                signal.signal(signal.SIGCHLD, handler)
                return dict(zip(numbers, received))
            for number in received:
                os.close(number)

    def become_child(self, descriptors: Descriptors, given: dict[int, int]) -> None:
        """Descriptor 0 of the request holds the variables that differ for this child."""
        descriptors.replace(given)
        text = os.fsdecode(os.pread(given[0], os.fstat(given[0]).st_size, 0))
        variables = dict(entry.split("=", 1) for entry in text.split("\0") if entry)
        self.log = os.fstat(given[2])
        group = libc.gpu_testd_found_session()
        if (child := fork()) != 0:
            # The group lasts only while it has a member, and the keeper may be quicker than the child.
            with suppress(OSError):
                os.setpgid(child, group)
            self.become_keeper(child, given[CONTROL])
        for number in given.values():
            os.close(number)
        settings = variables.pop("GPU_TESTD_PROBE")
        # What the project has set since the start outranks what the driver would have given it.
        os.environ.update({k: v for k, v in variables.items() if os.environ.get(k) == self.environment.get(k)})
        self.environment.update(variables)
        self.hazards.is_individual = False
        libc.gpu_testd_adopt(settings.encode(), group)
        self.link.begin()
        self.is_fork = True
        self.is_renewing = self.link.role == "list"
        self.made_at = time.monotonic()
        self.due = self.made_at + self.interval
        self.hazards.expect_present_channels()

    def become_keeper(self, child: int, control: int) -> NoReturn:
        os.dup2(control, CONTROL)
        os.close(FORK_REQUESTS)
        keeper = self.link.settings["keeper"]
        os.execve(keeper, [keeper, str(child)], {})
