"""A split session looks to plugins as it does under xdist: one controller that runs no case, and workers."""

from __future__ import annotations

import base64
import os
import pickle
import sys
import traceback
import uuid
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pytest

from .link import Event, Link, clean

IDENTITY = ("workerid", "slaveid")


def pack(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()


def unpack(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))


def call_hook(owner: pytest.Config, name: str, /, **arguments: object) -> None:
    """Without xdist, a hook of its exists only if some plugin implements it."""
    if hook := getattr(owner.hook, name, None):
        hook(**arguments)


def wants_split(options: Any, settings: Event) -> bool:
    is_asked = getattr(options, "numprocesses", None) or getattr(options, "tx", None)
    # pytest-benchmark turns itself off in a worker, and its check would go with it.
    needs_one = any(getattr(options, name, None) for name in ("benchmark_compare_fail", "benchmark_only", "stepwise"))
    if settings["split"] is False or getattr(options, "numprocesses", None) == 0:
        return False
    return bool(is_asked or (settings["split"] and not needs_one))


def count_workers(config: pytest.Config, lanes: int) -> int:
    """Call it after xdist has made `--tx` of `-n`."""
    specs = getattr(config.option, "tx", [])
    if getattr(config.option, "dist", "no") == "each":
        raise pytest.UsageError("gpu-testd cannot honour --dist each: use its --repeat")
    counts = [spec.removesuffix("popen").removesuffix("*") or "1" for spec in specs]
    if not all(map(str.isdigit, counts)):
        raise pytest.UsageError("gpu-testd cannot honour --tx with anything but popen")
    return sum(map(int, counts)) or lanes


class Node:
    """What plugins use of xdist's account of one worker."""

    def __init__(self, config: pytest.Config, number: int, count: int, run: str) -> None:
        name = f"gw{number}"
        self.config = config
        self.workerinput = {"workerid": name, "workercount": count, "testrunuid": run, "mainargv": sys.argv}
        self.workerinfo = {"id": name, "sysplatform": sys.platform, "version_info": sys.version_info}
        self.workerinfo["executable"] = sys.executable
        self.nodemanager = SimpleNamespace(roots=set(), testrunuid=run, config=config)
        spec = SimpleNamespace(id=name, popen=True, chdir=None, python=None, ssh=None, socket=None, env={})
        self.gateway = SimpleNamespace(id=name, spec=spec, node=self, _rinfo=lambda: sys)
        self.workeroutput: Event = {}


def make_nodes(link: Link, config: pytest.Config, count: int, first_environment: dict[str, str]) -> list[Node]:
    """In the controller. The journal takes their input to the workers, with the variables that it has set."""
    run = getattr(config.option, "testrunuid", None) or uuid.uuid4().hex
    nodes = [Node(config, number, count, run) for number in range(count)]
    call_hook(config, "pytest_xdist_setupnodes", config=config, specs=[node.gateway.spec for node in nodes])
    for node in nodes:
        call_hook(config, "pytest_configure_node", node=node)
        call_hook(config, "pytest_testnodeready", node=node)
    factory = getattr(config, "_tmp_path_factory", None)
    link.record(
        "nodes",
        inputs=pack([node.workerinput for node in nodes]),
        basetemp=factory and factory.getbasetemp(),
        variables=dict(os.environ.items() - first_environment.items()),
    )
    return nodes


class WorkerInput(dict[str, Any]):
    """Tells when it is asked which worker this is."""

    on_identity: Callable[[], None]

    def __getitem__(self, key: str) -> Any:
        if key in IDENTITY:
            self.on_identity()
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Worker:
    def __init__(self, link: Link, on_identity: Callable[[], None]) -> None:
        self.link = link
        self.input = WorkerInput()
        self.input.on_identity = on_identity
        self.basetemp: str | None = None
        self.has_inherited = False

    def take_identity(self) -> None:
        nodes, slot = self.link.first_record("nodes"), self.link.order["slot"]
        inputs = unpack(nodes["inputs"])
        own = {**inputs[slot % len(inputs)], "workerid": f"gw{slot}"}
        self.input.update(own)
        self.basetemp = nodes["basetemp"] and f"{nodes['basetemp']}/popen-gw{slot}"
        if not self.has_inherited:
            os.environ.update(nodes["variables"])
        self.has_inherited = True
        os.environ["PYTEST_XDIST_WORKER"] = own["workerid"]
        os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(own["workercount"])
        os.environ["PYTEST_XDIST_TESTRUNUID"] = own["testrunuid"]
        # These would each take most of the card.
        if not any(name.startswith("XLA_PYTHON_CLIENT_") for name in os.environ):
            os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

    def configure(self, config: Any) -> None:
        config.workerinput, config.workeroutput = self.input, {}
        plain = {"dist": "no", "distload": False, "numprocesses": None, "maxprocesses": None, "loadgroup": False}
        vars(config.option).update(plain, maxfail=0, usepdb=False)

    def run(self, session: pytest.Session, items: dict[int, pytest.Item]) -> None:
        """Asks for more cases whenever it has run those that it was given."""
        order = self.link.order
        while True:
            portion = [items[position] for position in order["cases"] if position in items]
            if portion:
                self.tear_down_for(session, portion[0])
                last = self.guess_next(order["cases"][-1], items) if order["pulls"] else None
                for item, following in zip(portion, [*portion[1:], last]):
                    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
                    if session.shouldfail or session.shouldstop:
                        return
            if not order["pulls"]:
                return
            self.link.send({"event": "wants"})
            if not self.link.await_order():
                self.tear_down_for(session, None)
                return

    @staticmethod
    def guess_next(position: int, items: dict[int, pytest.Item]) -> pytest.Item | None:
        """pytest keeps the fixtures that the next case needs, and that case is not known yet. So keep the most."""
        neighbours = [items[each] for each in (position + 1, position - 1) if each in items and position in items]
        return max(neighbours, key=lambda item: item.parent is items[position].parent, default=None)

    def tear_down_for(self, session: pytest.Session, item: pytest.Item | None) -> None:
        try:
            session._setupstate.teardown_exact(item)
        except (Exception, pytest.fail.Exception) as error:
            message = traceback.format_exception_only(type(error), error)[-1].strip()
            event = {"message": clean(f"a shared fixture: {message}"), "output": clean(traceback.format_exc())}
            self.link.send({"event": "problem", "kind": "teardown", **event})

    def report_end(self, config: Any) -> None:
        self.link.record("output", slot=self.link.order["slot"], output=pack(config.workeroutput))
