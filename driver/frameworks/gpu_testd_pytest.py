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
import traceback
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import pytest

# These are fixed by the probe's protocol.
INPUT = Path("/proc/self/fd/195")
OUTPUT = b"/proc/self/fd/196"

MAX_TEXT = 100_000
PACKAGE_FIXTURES = ("setup_module", "setUpModule", "teardown_module", "tearDownModule")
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
        # A fixture's mocks can outlive its case, and some replace what a module has imported by name too.
        self.getpid, self.write, self.dumps = os.getpid, os.write, json.dumps
        # The probe has now left the environment, of which Python keeps a copy.
        libc.getenv.restype = ctypes.c_char_p
        for name in (b"LD_PRELOAD", b"GPU_TESTD_PROBE"):
            if value := libc.getenv(name):
                os.environb[name] = value
            else:
                os.environb.pop(name, None)

    def send(self, *events: Event) -> None:
        if self.getpid() != self.owner:
            return
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream is not None and not stream.closed:
                stream.flush()
        lines = "".join(self.dumps(event, separators=(",", ":")) + "\n" for event in events)
        self.write(self.descriptor, lines.encode())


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


class Place(NamedTuple):
    """Where a case was listed. Its id is not enough: files outside the root folder share theirs."""

    name: str
    file: str
    position: int = 0  # Among the cases of its function.
    siblings: int = 0  # How many those are.

    @property
    def function(self) -> tuple[str, str]:
        return self.name.partition("[")[0], self.file


def by_place(items: list[pytest.Item]) -> dict[Place, pytest.Item]:
    places = [Place(clean(item.nodeid), clean(item.path)) for item in items]
    siblings = Counter(place.function for place in places)
    positions: dict[tuple[str, str], Iterator[int]] = defaultdict(itertools.count)
    return {
        place._replace(position=next(positions[place.function]), siblings=siblings[place.function]): items[index]
        for index, place in enumerate(places)
    }


class Listing:
    """Lists the cases, and leaves in the session those that the driver wants."""

    def __init__(self, reports: Reports) -> None:
        self.reports = reports
        self.wanted = self.read_input()
        self.files = {place.file for place in self.wanted}
        self.skipped: list[Event] = []
        self.errors: list[pytest.CollectReport] = []

    @staticmethod
    def read_input() -> list[Place]:
        return [Place(*place) for place in json.loads(INPUT.read_bytes() or b"[]")]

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
            if self.reports.is_probed and ctypes.CDLL(None).gpu_testd_await_go() & 1:
                self.wanted = self.read_input()
        collected = by_place(session.items)
        if self.files and not {place[:2] for place in collected}.issuperset(place[:2] for place in self.wanted):
            # A module can need what importing another one does. pytest 7 would pass over the files that it has seen.
            self.files = set()
            getattr(session.config.pluginmanager, "_duplicatepaths", set()).clear()
            session.perform_collect()
            collected = by_place(session.items)
        chosen = self.choose(collected)
        if len(chosen) < len(self.wanted):
            print(*map(output_of, self.errors))
        session.items[:] = chosen

    def choose(self, items: dict[Place, pytest.Item]) -> list[pytest.Item]:
        """In the driver's order, whatever another plugin has shuffled."""
        by_name: dict[tuple[str, str], list[pytest.Item]] = defaultdict(list)
        for place, item in items.items():
            by_name[place[:2]].append(item)
        by_position = {(place.function, place[2:]): item for place, item in items.items()}
        # An id can hold an address or a time, which is another in each process.
        unsteady = {place.function for place in self.wanted if place[:2] not in by_name}
        chosen = []
        for place in self.wanted:
            namesakes = by_name[place[:2]]
            if place.function in unsteady:
                found = by_position.get((place.function, place[2:]))
            else:
                found = namesakes.pop(0) if namesakes else None
            if found is not None:
                found.stash[LISTED_NAME] = place.name
                chosen.append(found)
        return chosen

    def list_cases(self, items: list[pytest.Item]) -> None:
        events: list[Event] = [{"event": "case", "name": place.name, "place": place} for place in by_place(items)]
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
        self.open_fixtures: set[str] = set()
        self.culprit: str | None = None
        self.end: Event = {}
        self.problems: list[Event] = []
        self.failures = 0

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.failures += report.failed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
            return
        name = fixturedef.argname
        self.enter_shared(name)
        yield
        self.leave_shared(name)
        for function in (inspect.unwrap(fixturedef.func), *fixturedef._finalizers):
            if code := getattr(function, "__code__", None):
                self.shared_fixtures[code] = name
        fixturedef.addfinalizer(lambda: self.enter_shared(name))

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self.leave_shared(fixturedef.argname)

    def enter_shared(self, name: str) -> None:
        """Says what becomes of the case if the process ends in this fixture."""
        self.open_fixtures.add(name)
        outcome = {**self.end, "event": "shared"}
        if outcome.get("status") == "not_run":
            outcome["message"] = f"its set-up failed: {clean(name)} ended the process"
        self.reports.send(outcome)

    def leave_shared(self, name: str) -> None:
        if self.open_fixtures == {name}:
            self.reports.send({"event": "own"})
        self.open_fixtures.discard(name)

    def shared_fixture_in(self, error: BaseException) -> str | None:
        culprits = [self.shared_fixture_in(part) for part in getattr(error, "exceptions", ())]
        if culprits:
            return culprits[0] if all(culprits) else None
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code in self.shared_fixtures or frame.f_code.co_name in PACKAGE_FIXTURES:
                return self.shared_fixtures.get(frame.f_code, frame.f_code.co_name)
        return None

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
    overrides: dict[str, object] = {
        "numprocesses": 0,
        "dist": "no",
        "maxfail": 0,
        "continue_on_collection_errors": True,
        "stepwise": False,
    }
    # Each child would empty the one folder, and rewrite the last failures by which the listing chose.
    if base := getattr(config.option, "basetemp", None):
        Path(base).mkdir(parents=True, exist_ok=True)
        os.environ["PYTEST_DEBUG_TEMPROOT"] = str(Path(base).resolve())
        overrides["basetemp"] = None
    if INPUT.read_bytes():
        overrides["lf"] = False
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
