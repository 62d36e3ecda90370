"""The pytest plugin through which gpu-testd lists, selects and follows cases.

It writes one line of JSON an event. The driver's input names the cases to run. With no input the plugin lists them,
and then waits in case the driver wants this process, which has paid for its imports, to run some.
"""

from __future__ import annotations

import ctypes
import errno
import inspect
import itertools
import json
import os
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import pytest

# These are fixed by the probe's protocol.
INPUT = Path("/proc/self/fd/195")
OUTPUT = b"/proc/self/fd/196"
CHANNEL = 198
GO = b"g"

MAX_TEXT = 100_000
LISTED_NAME = pytest.StashKey[str]()

Event = dict[str, Any]
Wrapper = Generator[None, Any, None]


def clean(text: object) -> str:
    return str(text).encode(errors="backslashreplace").decode()


class Reports:
    def __init__(self) -> None:
        # The probe recognises its file when libc opens it.
        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        self.descriptor: int = libc.fileno(ctypes.c_void_p(libc.fopen(OUTPUT, b"we")))
        self.is_probed = hasattr(libc, "gpu_testd_measure")
        self.owner = os.getpid()
        # The probe has now left the environment, of which Python keeps a copy.
        libc.getenv.restype = ctypes.c_char_p
        for name in (b"LD_PRELOAD", b"GPU_TESTD_PROBE"):
            if value := libc.getenv(name):
                os.environb[name] = value
            else:
                os.environb.pop(name, None)

    def send(self, *events: Event) -> None:
        if os.getpid() != self.owner:
            return
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream is not None and not stream.closed:
                stream.flush()
        lines = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events)
        os.write(self.descriptor, lines.encode())


def failure_of(report: pytest.TestReport | pytest.CollectReport) -> Event:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return {"file": clean(crash.path), "line": crash.lineno, "message": clean(crash.message)[:MAX_TEXT]}
    lines = report.longreprtext.strip().splitlines() or ["failed"]
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return {"message": clean((errors or lines)[-1])[:MAX_TEXT]}


def output_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    sections = [f"{title}\n{text}" for title, text in report.sections]
    return clean("\n".join([report.longreprtext, *sections]))[-MAX_TEXT:] + "\n"


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "skipped"
    return clean(reason).removeprefix("Skipped: ")


def function_of(name: str) -> str:
    return name.partition("[")[0]


class Listing:
    """Lists the cases, and leaves in the session those that the driver wants."""

    def __init__(self, reports: Reports) -> None:
        self.reports = reports
        self.wanted = self.read_input()
        self.files = {file for _, file, _ in self.wanted}
        self.skipped: list[Event] = []
        self.errors: list[pytest.CollectReport] = []

    @staticmethod
    def read_input() -> list[tuple[str, str, int]]:
        """Each case's name and file, and its position among the cases of its function."""
        wanted: list[tuple[str, str, int]] = json.loads(INPUT.read_bytes() or b"[]")
        return wanted

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A child that has few cases does not import the modules of the others."""
        is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        return True if self.files and is_module and clean(collection_path) not in self.files else None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors.append(report)
        elif report.skipped:
            self.skipped.append({"event": "case", "name": clean(report.nodeid), "skip": skip_reason(report)})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if not self.wanted:
            self.list_cases(session.items)
            if self.reports.is_probed and os.read(CHANNEL, 1) == GO:
                self.wanted = self.read_input()
        chosen = self.choose(session.items)
        if len(chosen) < len(self.wanted) and self.files:
            # A module can need what importing another one does.
            self.files = set()
            session.perform_collect()
            chosen = self.choose(session.items)
        if len(chosen) < len(self.wanted):
            print(*map(output_of, self.errors))
        session.items[:] = chosen

    def choose(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """In the driver's order, whatever another plugin has shuffled."""
        by_name: dict[str, list[pytest.Item]] = defaultdict(list)
        by_function: dict[str, list[pytest.Item]] = defaultdict(list)
        for item in items:
            by_name[clean(item.nodeid)].append(item)
            by_function[function_of(clean(item.nodeid))].append(item)
        # An id can hold an address or a time, which is another in each process.
        unsteady = {function_of(name) for name, _, _ in self.wanted if name not in by_name}
        chosen = []
        for name, _, position in self.wanted:
            found = by_function[function_of(name)][position : position + 1]
            if function_of(name) not in unsteady:
                found = by_name[name]
            if found:
                chosen.append(found.pop(0))
                chosen[-1].stash[LISTED_NAME] = name
        return chosen

    def list_cases(self, items: list[pytest.Item]) -> None:
        positions: dict[str, Iterator[int]] = defaultdict(itertools.count)
        events: list[Event] = []
        for item in items:
            name = clean(item.nodeid)
            position = next(positions[function_of(name)])
            events.append({"event": "case", "name": name, "file": clean(item.path), "position": position})
        if self.errors:
            causes = [
                f"{clean(error.nodeid)} could not be collected: {failure_of(error)['message']}" for error in self.errors
            ]
            output = "".join(output_of(error) for error in self.errors)
            events.append({"event": "problem", "message": "\n".join(causes), "output": output})
        self.reports.send(*events, *self.skipped, {"event": "listed"})


class Running:
    """Reports each case. What goes wrong in a fixture that outlives the case is a problem of the suite."""

    def __init__(self, reports: Reports) -> None:
        self.reports = reports
        self.shared_fixtures: dict[CodeType, str] = {}
        self.culprit: str | None = None
        self.end: Event = {}
        self.problems: list[Event] = []
        self.failures = 0

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.failures += report.failed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        code = getattr(inspect.unwrap(fixturedef.func), "__code__", None)
        if fixturedef.scope != "function" and code is not None:
            self.shared_fixtures[code] = fixturedef.argname
        yield

    def shared_fixture_in(self, error: BaseException) -> str | None:
        culprits = [self.shared_fixture_in(part) for part in getattr(error, "exceptions", ())]
        if culprits:
            return culprits[0] if all(culprits) else None
        traceback = error.__traceback__
        while traceback is not None and traceback.tb_frame.f_code not in self.shared_fixtures:
            traceback = traceback.tb_next
        return None if traceback is None else self.shared_fixtures[traceback.tb_frame.f_code]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        error = call.excinfo if call.when != "call" else None
        self.culprit = None if error is None else self.shared_fixture_in(error.value)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        self.end = {
            "event": "end",
            "status": "not_run",
            "message": "pytest did not run it",
            "failures": [],
            "output": "",
        }
        self.problems = []
        try:
            self.reports.send({"event": "start", "name": item.stash.get(LISTED_NAME, clean(item.nodeid))})
        except OSError as error:
            if error.errno == errno.ECANCELED:
                pytest.exit("the other cases run elsewhere", returncode=0)
            raise
        outcome = yield
        # An exception here, such as that of pytest.exit, ends the process in this case.
        if outcome.excinfo is None:
            self.reports.send(self.end)
            for problem in self.problems:
                self.reports.send(problem)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.failures += report.failed
        end = self.end
        is_subtest = hasattr(report, "context")
        if report.failed and self.culprit is not None:
            cause = f"{clean(self.culprit)}: {failure_of(report)['message']}"
            self.problems.append(
                {"event": "problem", "kind": report.when, "message": cause, "output": output_of(report)}
            )
            if report.when == "setup":
                end["message"] = f"its set-up failed: {cause}"
        elif report.failed:
            failure = failure_of(report)
            if report.when != "call":
                failure["message"] += "\nin its " + {"setup": "set-up", "teardown": "teardown"}[report.when]
            end["status"] = "failed"
            end["failures"].append(failure)
            end["output"] = (end["output"] + output_of(report))[-MAX_TEXT:]
        elif end["status"] == "failed" or is_subtest or report.when == "teardown":
            return
        elif hasattr(report, "wasxfail"):
            reason = clean(report.wasxfail).removeprefix("reason: ")
            if reason.startswith("[NOTRUN]"):
                end.update(status="skipped", message=reason.removeprefix("[NOTRUN]").strip() or "xfail")
            else:
                note = "failed, as its xfail allows" if report.skipped else "passed, in spite of its xfail"
                end.update(status="passed", note=f"{note}: {reason}" if reason else note)
        elif report.skipped:
            end.update(status="skipped", message=skip_reason(report))
        elif report.passed and report.when == "call":
            end["status"] = "passed"

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport | pytest.CollectReport) -> tuple[str, str, str]:
        """No dots in the logs."""
        return report.outcome, "", ""

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        # A plugin fails a session, for too little coverage, say, by counting one more failure.
        explained = exitstatus == pytest.ExitCode.TESTS_FAILED and 0 < session.testsfailed <= self.failures
        self.reports.send({"event": "done", "explains_exit_code": explained})


def leave_environment() -> None:
    """The driver put this file's folder last."""
    search_path, _, _ = os.environ.pop("PYTHONPATH", "").rpartition(os.pathsep)
    if search_path:
        os.environ["PYTHONPATH"] = search_path


leave_environment()
REPORTS = Reports()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Wrapper:
    """The driver decides what runs where, and when to stop."""
    overrides = {
        "numprocesses": 0,
        "dist": "no",
        "maxfail": 0,
        "continue_on_collection_errors": True,
        "stepwise": False,
    }
    for name, value in overrides.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    yield


def pytest_configure(config: pytest.Config) -> None:
    reconfigure = getattr(sys.__stdout__, "reconfigure", None)
    if reconfigure is not None:
        reconfigure(line_buffering=True)
    config.pluginmanager.register(Listing(REPORTS))
    config.pluginmanager.register(Running(REPORTS))


def pytest_sessionstart(session: pytest.Session) -> None:
    terminal = session.config.pluginmanager.get_plugin("terminalreporter")
    if terminal is not None:
        terminal.showfspath = False
