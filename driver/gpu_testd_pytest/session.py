"""Takes a pytest process through the role that the driver has for it."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import pytest

from . import closing, coverage
from .copies import Copies
from .garbage import Collector
from .link import MAX_TEXT, Link, clean
from .listing import Listing
from .output import Terminal, capture_into_drivers_files, show_stack_when_stopped
from .running import POSITION, Running, Wrapper
from .workers import Node, Worker, count_workers, make_nodes, wants_split

PINNED = ("randomly_seed", "random_order_seed")
NO_TERMINAL = "a debugger needs the terminal: use gpu-testd debug CASE"


def rerunfailures_socket(config: pytest.Config) -> Any:
    return getattr(getattr(config, "failures_db", None), "sock", None)


class Session:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.collector = Collector()
        self.copies = Copies(link, self.follow_order)
        self.config: pytest.Config | None = None
        self.worker: Worker | None = None
        self.is_controller = False
        self.nodes: list[Node] = []
        self.items: dict[int, pytest.Item] = {}
        self.distribution: str | None = None
        self.follow_order()
        self.copies.renew()

    def follow_order(self) -> None:
        """A fork gets its order at whatever point its copy was made."""
        order = self.link.order
        if "slot" in order:
            self.worker = self.worker or Worker(self.link, lambda: setattr(self.copies.hazards, "knows_worker", True))
            self.worker.take_identity()
            self.copies.is_split = True
            self.copies.hazards.knows_worker = False
        if self.config is not None:
            coverage.follow_fork(self.config)
            self.choose_temporary_folder(self.config)
            if self.worker is not None and (connection := rerunfailures_socket(self.config)):
                connection.close()
                sys.modules["pytest_rerunfailures"].pytest_configure(self.config)
                self.tolerate_rerunfailures(self.config)

    def tolerate_rerunfailures(self, config: pytest.Config) -> None:
        """Beside xdist it opens a socket before any import. A worker's fork connects anew, and no other uses it."""
        if connection := rerunfailures_socket(config):
            self.copies.hazards.tolerate(connection)

    def choose_temporary_folder(self, config: pytest.Config) -> None:
        """pytest empties a folder that it is given."""
        factory = getattr(config, "_tmp_path_factory", None)
        if factory is None:
            return
        if self.worker is not None and self.worker.basetemp:
            factory._given_basetemp, factory._basetemp = Path(self.worker.basetemp), None
        elif config.option.basetemp and self.link.role not in ("list", "whole"):
            Path(config.option.basetemp).mkdir(parents=True, exist_ok=True)
            factory._given_basetemp = Path(config.option.basetemp).resolve() / f"child-{self.link.owner}"
            factory._basetemp = None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True, specname="pytest_load_initial_conftests")
    def pytest_load_initial_conftests_wrapper(self, early_config: pytest.Config) -> Wrapper:
        self.config = early_config
        options = early_config.known_args_namespace
        self.copies.is_split = self.link.is_probed and wants_split(options, self.link.settings)
        if self.copies.is_split and getattr(options, "dist", "no") == "no":
            options.dist = "load"
        elif not self.copies.is_split:
            vars(options).update(dist="no", numprocesses=None, distload=False)
        if self.link.first_record("session"):
            coverage.keep_earlier_data(options)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        capture_into_drivers_files(early_config)
        show_stack_when_stopped(self.copies.log)

    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        """This comes after xdist's own, and keeps it from starting workers."""
        if getattr(config.option, "usepdb", False) or getattr(config.option, "trace", False):
            raise pytest.UsageError(NO_TERMINAL)
        if self.copies.is_split and self.worker is None:
            self.copies.renew()
        options = vars(config.option)
        if self.copies.is_split:
            self.worker_count = count_workers(config, self.link.settings["lanes"])
            self.distribution = options["dist"] if options.get("dist", "no") != "no" else "load"
            self.is_controller = self.worker is None
        options.update(tx=[], dist=self.distribution or "no", continue_on_collection_errors=True)
        if self.is_controller:
            self.link.send(self.copies.release())
            options.update(numprocesses=self.worker_count, maxfail=0)
            config.pluginmanager.register(object(), "dsession")
        elif self.worker is not None:
            self.worker.configure(config)
        elif "numprocesses" in options:
            options["numprocesses"] = None
        if first := self.link.first_record("session"):
            options.update(first["seeds"], stepwise=False)
            # Other children may have rewritten the last failures by which the listing chose.
            if self.link.role != "list":
                options["lf"] = False

    def pytest_configure(self, config: pytest.Config) -> None:
        self.listing, self.running = Listing(self.link), Running(self.link, config)
        config.pluginmanager.register(self.listing)
        config.pluginmanager.register(self.running)
        self.choose_temporary_folder(config)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Wrapper:
        config = session.config
        self.choose_temporary_folder(config)
        self.tolerate_rerunfailures(config)
        self.terminal = Terminal(config)
        yield
        if not self.link.first_record("session"):
            options = vars(config.option)
            seeds = {name: value for name, value in options.items() if name.endswith("seed") and type(value) is int}
            self.link.record("session", seeds=seeds)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool | None:
        if not self.is_controller:
            return None
        self.nodes = make_nodes(self.link, session.config, self.worker_count, self.copies.environment)
        self.copies.leave_no_trace()
        self.collector.resume(spares_imports=True)
        self.link.send({"event": "controls", "workers": self.worker_count})
        self.await_order()
        return True

    def pytest_enter_pdb(self) -> None:
        pytest.fail(NO_TERMINAL, pytrace=False)

    def pytest_collectstart(self) -> None:
        self.copies.renew_when_due()

    def await_order(self) -> None:
        if not self.link.await_order():
            sys.stdout.flush()
            os._exit(0)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Wrapper:
        """Other plugins see only the cases that are to run, as if the others had been deselected."""
        if not self.items and sys.exc_info()[0] is None:
            self.select(session)
        yield

    def select(self, session: pytest.Session) -> None:
        if self.link.role == "list":
            self.listing.record(session)
            self.items = dict(enumerate(session.items))
            self.copies.renew()
        else:
            self.items = self.listing.find_listed(session)
        copy = self.copies.release()
        if self.link.role == "list":
            cases = self.listing.events(session.items, self.distribution)
            seeds = self.link.first_record("session")["seeds"].items()
            pins = [
                {"event": "pin", "argument": f"--{name.replace('_', '-')}={seed}"}
                for name, seed in seeds
                if name in PINNED
            ]
            self.link.send(*cases, *pins, copy, {"event": "listed"})
        self.copies.leave_no_trace()
        if self.link.role in ("list", "wait"):
            self.await_order()
        self.collector.resume(spares_imports=self.link.role == "close")
        for position, item in self.items.items():
            item.stash[POSITION] = position
        if self.worker is not None:
            return
        chosen = [self.items[position] for position in self.link.order["cases"] if position in self.items]
        others = set(session.items).difference(chosen)
        if others:
            session.config.hook.pytest_deselected(items=[item for item in session.items if item in others])
        session.items[:] = chosen

    @pytest.hookimpl(hookwrapper=True, trylast=True, specname="pytest_runtestloop")
    def pytest_runtestloop_wrapper(self, session: pytest.Session) -> Wrapper:
        yield
        if reason := session.shouldfail or session.shouldstop:
            self.link.send({"event": "stopped", "message": clean(reason)})
        if self.link.role == "aside":
            # Its fixtures are torn down. The rest would only overwrite the session's files.
            self.link.send({"event": "done", "explains_exit_code": True})
            os._exit(0)
        if self.link.role == "part":
            coverage.leave_report_to_closer(session.config)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.config.option.collectonly:
            return None
        if self.link.role == "close":
            session.config.option.maxfail = 0
            closing.replay(self.link, session, self.nodes)
        elif self.worker is not None:
            self.worker.run(session, self.items)
        else:
            return None
        return True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> Wrapper:
        before = session.exitstatus
        self.terminal.end_progress()
        outcome = yield
        # A plugin fails a session by raising, by setting its status, or by counting one more failure.
        is_untouched = outcome.excinfo is None and session.exitstatus == before
        failed = before == pytest.ExitCode.TESTS_FAILED and 0 < session.testsfailed <= self.running.failures
        is_explained = is_untouched and (failed or before == pytest.ExitCode.NO_TESTS_COLLECTED)
        if self.worker is not None and self.link.order.get("records"):
            self.worker.report_end(session.config)
        summary = clean(self.terminal.take())[-MAX_TEXT:]
        self.link.log(summary and summary + "\n")
        self.link.send({"event": "done", "explains_exit_code": is_explained, "summary": summary})
