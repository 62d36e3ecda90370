"""Reports each case. What goes wrong in a fixture that outlives the case is a problem of the suite."""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections.abc import Generator
from types import CodeType
from typing import Any

import pytest

from . import coverage
from .link import MAX_TEXT, Event, Link, clean
from .reports import failure_of, output_of, printed_in, serialise, skip_reason

PACKAGE_FIXTURES = ("setup_module", "setUpModule", "teardown_module", "tearDownModule")
POSITION = pytest.StashKey[int]()

Wrapper = Generator[None, Any, None]


def describe(warning: warnings.WarningMessage, when: str, nodeid: str) -> list[object]:
    return [str(warning.message), warning.category.__name__, warning.filename, warning.lineno, when, nodeid]


class Running:
    def __init__(self, link: Link, config: pytest.Config) -> None:
        self.link = link
        self.config = config
        self.shared_fixtures: dict[CodeType, str] = {}
        self.open_fixtures: set[str] = set()
        self.culprit: str | None = None
        self.failures = 0
        self.warnings: list[list[object]] = []
        self.end: Event = {}
        self.problems: list[Event] = []
        self.reports: list[pytest.TestReport] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.failures += report.failed

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str, nodeid: str) -> None:
        # A closer that collects has its own warnings of that time.
        if when == "runtest" or (when == "collect" and hasattr(self.config, "workerinput")):
            self.warnings.append(describe(warning_message, when, nodeid))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
            return
        name, body, key = fixturedef.argname, fixturedef.func, self.key_of(fixturedef, request)

        def refuse(*_: object, **__: object) -> None:
            raise BrokenFixtureError(name)

        # A set-up that has ended one process is not tried again.
        if key in self.link.order.get("broken", ()):
            fixturedef.func = refuse
        self.enter_shared(name, key)
        yield
        fixturedef.func = body
        self.leave_shared(name)
        for function in (inspect.unwrap(fixturedef.func), *fixturedef._finalizers):
            if code := getattr(function, "__code__", None):
                self.shared_fixtures[code] = name
        fixturedef.addfinalizer(lambda: self.enter_shared(name, ""))

    @staticmethod
    def key_of(fixturedef: Any, request: Any) -> str:
        return clean(f"{fixturedef.baseid}::{fixturedef.argname} {request.param_index} {request.node.nodeid}")

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        self.leave_shared(fixturedef.argname)

    def enter_shared(self, name: str, key: str) -> None:
        """Says what becomes of the case if the process ends in this fixture."""
        self.open_fixtures.add(name)
        outcome = {**self.end, "event": "shared", "fixture": key}
        if outcome.get("status") == "not_run":
            outcome["message"] = f"its set-up failed: {clean(name)} ended the process"
        self.link.send(outcome)

    def leave_shared(self, name: str) -> None:
        if self.open_fixtures == {name}:
            self.link.send({"event": "own"})
        self.open_fixtures.discard(name)

    def shared_fixture_in(self, error: BaseException) -> str | None:
        if isinstance(error, BrokenFixtureError):
            return ""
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
        self.problems, self.reports = [], []
        position = item.stash.get(POSITION, -1)
        is_recorded = self.link.order["records"]
        if is_recorded:
            self.link.record("start", position=position, nodeid=item.nodeid, location=item.location)
        self.link.send({"event": "start", "position": position})
        outcome = yield
        if self.reports:
            self.link.log(printed_in(self.reports[-1]))
            recorded = self.reports[-1].user_properties
            self.end["properties"] = [{"name": clean(name), "value": clean(value)} for name, value in recorded]
        # An exception here, such as that of pytest.exit, ends the process in this case.
        if outcome.excinfo is not None:
            return
        if is_recorded:
            reports = [serialise(self.config, report) for report in self.reports]
            self.link.record("case", position=position, reports=reports, warnings=self.warnings)
            coverage.save(self.config)
        self.warnings = []
        self.link.send(self.end)
        for problem in self.problems:
            self.link.send(problem)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.failures += report.failed
        if self.link.role != "close":
            self.reports.append(report)
            self.take_failure(report) if report.failed else self.take_other(report)

    def take_failure(self, report: pytest.TestReport) -> None:
        end, failure = self.end, failure_of(report)
        if self.culprit == "":
            end["message"] = f"its set-up failed: {failure['message'].rpartition(' ')[2]} ended an earlier process"
        elif self.culprit is not None:
            cause = f"{clean(self.culprit)}: {failure['message']}"
            self.problems.append(
                {"event": "problem", "kind": report.when, "message": cause, "output": output_of(report)}
            )
            if report.when == "setup":
                end["message"] = f"its set-up failed: {cause}"
        else:
            failure["message"] += {"setup": "\nin its set-up", "teardown": "\nin its teardown"}.get(
                report.when or "", ""
            )
            end["status"] = "failed"
            end["failures"].append(failure)
            end["output"] = (end["output"] + output_of(report))[-MAX_TEXT:]

    def take_other(self, report: pytest.TestReport) -> None:
        end = self.end
        is_subtest = hasattr(report, "context")
        if not report.passed and not report.skipped:
            end["note"] = f"a plugin ran it again after: {failure_of(report)['message'].splitlines()[0]}"
        elif end["status"] == "failed" or is_subtest or report.when == "teardown":
            return
        elif hasattr(report, "wasxfail"):
            reason = clean(report.wasxfail).removeprefix("reason: ")
            if reason.startswith("[NOTRUN]"):
                end.update(status="skipped", message=reason.removeprefix("[NOTRUN]").strip() or "xfail")
            else:
                end.update(status="passed", xfail=reason, failed=report.skipped)
        elif report.skipped:
            end.update(status="skipped", message=skip_reason(report))
        elif report.when == "call":
            end["status"] = "passed"


class BrokenFixtureError(Exception):
    pass
