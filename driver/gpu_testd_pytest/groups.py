"""Which cases must stay in one process, in their order, when a session is divided."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import pytest

ORDERING_MARKS = ("order", "run", "dependency", "depends", "incremental")


def ties_of(item: pytest.Item, distribution: str | None) -> Iterator[str]:
    """Cases that have a tie in common are one group."""
    module = str(item.path)
    if distribution == "loadfile" or item.config.getoption("update_snapshots", False):
        yield module
    if distribution == "loadscope":
        yield f"{module} {item.nodeid.partition('[')[0].rpartition('::')[0]}"
    for mark in item.iter_markers():
        if mark.name == "xdist_group":
            yield f"group {mark.args[0] if mark.args else mark.kwargs.get('name', 'default')}"
        elif mark.name in ORDERING_MARKS:
            yield f"ordered in {module}"


def reaches_other_modules(item: pytest.Item) -> bool:
    return any(
        mark.kwargs.get("scope") in ("session", "package") or mark.name in ("order", "run", "depends")
        for mark in item.iter_markers()
        if mark.name in ORDERING_MARKS
    )


def relatives_of(item: pytest.Item) -> set[str]:
    """The functions or classes that its marks place it before or after. Those need no mark of their own."""
    names: list[str] = []
    for mark in item.iter_markers():
        for key in ("before", "after", "on") if mark.name in ORDERING_MARKS else ():
            value = mark.kwargs.get(key, ())
            names += [value] if isinstance(value, str) else value
    return {name.rpartition("::")[2].partition("[")[0] for name in names}


def groups_of(items: list[pytest.Item], distribution: str | None) -> list[int]:
    """A number for each item: that of its group, or 0."""
    leaders: dict[str, str] = {}

    def leader(tie: str) -> str:
        while leaders.setdefault(tie, tie) != tie:
            tie = leaders[tie]
        return tie

    ties = [list(ties_of(item, distribution)) for item in items]
    marked = [item for item, own in zip(items, ties) if own]
    is_order_wide = any(map(reaches_other_modules, marked))
    relatives = {name for item in marked for name in relatives_of(item)}
    for item, own in zip(items, ties):
        is_relative = relatives and any(node.name.partition("[")[0] in relatives for node in item.listchain())
        if is_relative or (is_order_wide and any(tie.startswith("ordered") for tie in own)):
            own.append("ordered")
        for tie in own[1:]:
            leaders[leader(tie)] = leader(own[0])
    found = [leader(own[0]) if own else "" for own in ties]
    numbers = {name: number for number, (name, size) in enumerate(Counter(found).items(), 1) if name and size > 1}
    return [numbers.get(name, 0) for name in found]


def shared_scope_of(item: pytest.Item) -> str:
    """Equal for neighbours that share fixtures which last less than a session, so that parting them costs a set-up."""
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    scopes = {name: definitions[-1].scope for name, definitions in known.items() if definitions}
    indices = getattr(getattr(item, "callspec", None), "indices", {})
    parameters = [(name, index) for name, index in indices.items() if scopes.get(name, "function") != "function"]
    if "module" in scopes.values() or "package" in scopes.values():
        return f"{item.path} {parameters}"
    return f"{item.parent.nodeid if item.parent and 'class' in scopes.values() else ''} {parameters}"
