"""A session of several processes is closed by one more, which hears every report again and so writes whole files."""

from __future__ import annotations

import warnings

import pytest

from .link import Event, Link
from .reports import restore
from .workers import Node, call_hook, unpack


def reports_of(config: pytest.Config, record: Event) -> list[pytest.TestReport]:
    if record["kind"] == "case":
        return [restore(config, data) for data in record["reports"]]
    nodeid, location = record["nodeid"], tuple(record["location"])
    return [
        pytest.TestReport(nodeid, location, {}, "failed", "its process ended while it ran", "call"),
        pytest.TestReport(nodeid, location, {}, "passed", None, "teardown"),
    ]


def replay_case(config: pytest.Config, record: Event, nodes: list[Node]) -> None:
    hook, reports = config.hook, reports_of(config, record)
    if not reports:
        return
    where = {"nodeid": reports[0].nodeid, "location": reports[0].location}
    hook.pytest_runtest_logstart(**where)
    for report in reports:
        if nodes:
            vars(report).update(node=nodes[0], worker_id=nodes[0].gateway.id)
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(**where)
    for text, name, file, line, when, nodeid in record.get("warnings", ()):
        category = type(name, (Warning,), {})
        message = warnings.WarningMessage(category(text), category, file, line)
        arguments = {"warning_message": message, "when": when, "nodeid": nodeid, "location": None}
        hook.pytest_warning_recorded.call_historic(kwargs=arguments)


def replay(link: Link, session: pytest.Session, nodes: list[Node]) -> None:
    """`nodes` is empty unless this is the controller of a split session. A case's latest attempt counts."""
    config = session.config
    cases: dict[int, Event] = {}
    outputs = []
    for record in link.records():
        if record["kind"] in ("start", "case"):
            cases[record["position"]] = record
        elif record["kind"] == "output":
            outputs.append(record)
        elif record["kind"] == "listing" and nodes:
            for data in record["reports"]:
                config.hook.pytest_collectreport(report=restore(config, data))
            names = [place[0] for place in record["places"]]
            for node in nodes:
                call_hook(config, "pytest_xdist_node_collection_finished", node=node, ids=names)
    session.testscollected = len(cases)
    for position in sorted(cases):
        replay_case(config, cases[position], nodes)
    for record in outputs:
        node = nodes[record["slot"] % len(nodes)]
        node.workeroutput = unpack(record["output"])
        call_hook(config, "pytest_testnodedown", node=node, error=None)
