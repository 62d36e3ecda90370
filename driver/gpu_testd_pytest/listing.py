"""Lists the cases, and finds them again in a process that has collected for itself."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pytest

from .groups import groups_of, shared_scope_of
from .link import Event, Link, clean
from .reports import failure_of, output_of, serialise, skip_reason


class Place(NamedTuple):
    """Where a case was listed. Its id is not enough: files outside the root folder share theirs."""

    name: str
    file: str
    position: int = 0  # Among the cases of its function.
    siblings: int = 0  # How many those are.

    @property
    def function(self) -> tuple[str, str]:
        return self.name.partition("[")[0], self.file


def places_of(items: list[pytest.Item]) -> list[Place]:
    places = [Place(clean(item.nodeid), clean(item.path)) for item in items]
    functions = [place.function for place in places]
    siblings = Counter(functions)
    positions: dict[tuple[str, str], Iterator[int]] = defaultdict(itertools.count)
    return [Place(*place[:2], next(positions[key]), siblings[key]) for place, key in zip(places, functions)]


def match(listed: list[Place], items: list[pytest.Item]) -> dict[int, pytest.Item]:
    """By position in the listing."""
    by_name: dict[tuple[str, str], list[pytest.Item]] = defaultdict(list)
    by_position = {}
    for place, item in zip(places_of(items), items):
        by_name[place[:2]].append(item)
        by_position[place.function, place[2:]] = item
    # An id can hold an address or a time, which is another in each process.
    unsteady = {place.function for place in listed if place[:2] not in by_name}
    found = {}
    for number, place in enumerate(listed):
        if place.function not in unsteady and by_name[place[:2]]:
            found[number] = by_name[place[:2]].pop(0)
        elif place.function in unsteady and (place.function, place[2:]) in by_position:
            found[number] = by_position[place.function, place[2:]]
    return found


def own_limit(item: pytest.Item) -> float:
    """The seconds that `@pytest.mark.timeout` allows, or 0."""
    marker = item.get_closest_marker("timeout")
    seconds = marker and (marker.args[0] if marker.args else marker.kwargs.get("timeout"))
    return float(seconds) if isinstance(seconds, (int, float)) else 0


class Listing:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.skipped: list[pytest.CollectReport] = []
        self.errors: list[pytest.CollectReport] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            (self.errors if report.failed else self.skipped).append(report)

    def record(self, session: pytest.Session) -> None:
        reports = [serialise(session.config, report) for report in (*self.errors, *self.skipped)]
        self.link.record("listing", places=places_of(session.items), reports=reports)

    def find_listed(self, session: pytest.Session) -> dict[int, pytest.Item]:
        places = self.link.first_record("listing")["places"]
        return match([Place(*place) for place in places], session.items)

    def events(self, items: list[pytest.Item], distribution: str | None) -> list[Event]:
        """`distribution` is xdist's mode, or None if the session is not split."""
        events: list[Event] = [
            {"event": "case", "name": clean(item.nodeid), "limit": own_limit(item)} for item in items
        ]
        scopes: dict[str, int] = {}
        for event, item, group in zip(events, items, groups_of(items, distribution)):
            event["group"] = group
            if distribution is not None:
                event["scope"] = scopes.setdefault(shared_scope_of(item), len(scopes))
        if self.errors:
            causes = [
                f"{clean(each.nodeid)} could not be collected: {failure_of(each)['message']}" for each in self.errors
            ]
            output = "".join(map(output_of, self.errors))
            events.append({"event": "problem", "message": "\n".join(causes), "output": output})
        return events + [
            {"event": "case", "name": clean(each.nodeid), "skip": skip_reason(each)} for each in self.skipped
        ]
