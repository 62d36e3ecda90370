"""Where output goes. pytest captures and reports as it always does, but into places that the driver can read."""

from __future__ import annotations

import faulthandler
import io
import os
import signal
import sys
from typing import Any

import pytest

from .hazards import open_files
from .link import CAPTURED


def capture_into_drivers_files(config: pytest.Config) -> None:
    """What a case has printed then outlives a crash."""
    manager = config.pluginmanager.get_plugin("capturemanager")
    both = getattr(manager, "_global_capturing", None)
    for capture, number in zip((getattr(both, "out", None), getattr(both, "err", None)), CAPTURED):
        if not hasattr(capture, "targetfd"):
            continue
        own: Any = capture
        if os.path.sameopenfile(own.targetfd, own.tmpfile.fileno()):
            os.dup2(number, own.targetfd)
        os.dup2(number, own.tmpfile.fileno(), inheritable=False)
    reconfigure = getattr(sys.__stdout__, "reconfigure", None)
    if reconfigure is not None:
        reconfigure(line_buffering=True)


def show_stack_when_stopped(log: os.stat_result) -> None:
    """The driver ends a hung case with SIGTERM. Descriptor 2 may be captured, so this finds a copy of the log."""
    number = next(number for number, status in open_files().items() if os.path.samestat(status, log))
    faulthandler.register(signal.SIGTERM, os.dup(number), chain=True)


class Terminal:
    """Keeps pytest's progress out of the cases' logs, and its summary for the run's own."""

    def __init__(self, config: pytest.Config) -> None:
        self.text = io.StringIO()
        self.reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
        if self.reporter is None:
            return
        self.reporter._tw._file = self.text
        self.reporter._tw.hasmarkup = False
        # The driver has these already.
        for part in ("summary_errors", "summary_failures", "short_test_summary", "summary_stats"):
            setattr(self.reporter, part, lambda: None)

    def take(self) -> str:
        text = self.text.getvalue()
        self.text.seek(0)
        self.text.truncate()
        return text.strip()

    def end_progress(self) -> None:
        if self.reporter is not None:
            self.reporter.ensure_newline()
        self.take()
