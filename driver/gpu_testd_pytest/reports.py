"""pytest's reports as the driver and the journal take them."""

from __future__ import annotations

from typing import Any, Union

import pytest

from .link import MAX_TEXT, Event, clean

Report = Union[pytest.TestReport, pytest.CollectReport]


def failure_of(report: Report) -> Event:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return {"file": clean(crash.path), "line": crash.lineno, "message": clean(crash.message)[:MAX_TEXT]}
    lines = report.longreprtext.strip().splitlines() or ["failed"]
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return {"message": clean((errors or lines)[-1])[:MAX_TEXT]}


def is_printed(title: str) -> bool:
    return title.startswith(("Captured stdout", "Captured stderr"))


def printed_in(report: Report) -> str:
    return "".join(text for title, text in report.sections if is_printed(title))


def output_of(report: Report) -> str:
    """A case's log has what it printed already."""
    has_log = isinstance(report, pytest.TestReport)
    sections = [f"{title}\n{text}" for title, text in report.sections if not (has_log and is_printed(title))]
    return clean("\n".join([report.longreprtext, *sections]))[-MAX_TEXT:] + "\n"


def skip_reason(report: Report) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "skipped"
    return clean(reason).removeprefix("Skipped: ")


def serialise(config: pytest.Config, report: Report) -> Event:
    if report.longrepr is None and type(report) is pytest.TestReport:
        return {**vars(report), "$report_type": "TestReport"}
    data: Event = config.hook.pytest_report_to_serializable(config=config, report=report)
    return data


def restore(config: pytest.Config, data: Event) -> Any:
    """JSON has made lists of tuples."""
    for name in ("location", "longrepr"):
        if isinstance(data.get(name), list):
            data[name] = tuple(data[name])
    for name in ("sections", "user_properties"):
        if name in data:
            data[name] = list(map(tuple, data[name]))
    return config.hook.pytest_report_from_serializable(config=config, data=data)
