"""Under `--changed`: tells the tracer which of the project's functions, files and variables each case uses.

The tracer sees the interpreter open every module and list every folder on its path. This says which of that was only
to import, and so makes a finer judgement possible. Before Python 3.12 it stays silent, and whole files count.
"""

from __future__ import annotations

import atexit
import inspect
import itertools
import linecache
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Any

import pytest

from . import coverage, jit, tracer
from .code_kinds import is_called_back, lies_outside_functions, only_passes_on
from .hazards import is_standard
from .link import libc
from .outline import CONSTRUCTOR
from .running import Wrapper
from .tracer import asked_by_runner, frames_above, note

# The two numbers of sys.monitoring that no kind of tool has been given.
FINDER, FOLLOWER = 3, 4

# To stop watching a function for the rest of a case costs about as much as to watch this many calls of it.
MOST_CALLS = 4
# But the callers of some functions are noted, for this many calls in each case.
MOST_NOTED_CALLS = 64

READ_AT_START = ("PYTHON", "PYTEST_", "LC_", "LANG", "PY_")
IMPORTANT_AT_START = ("PYTEST_ADDOPTS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTHONPATH", "PYTHONWARNINGS", "CI")


def only_shows_source(frame: FrameType | None) -> bool:
    """`inspect` is watched by itself, and a traceback or a warning changes no verdict."""
    modules = (os.path.basename(each.f_code.co_filename) for each in frames_above(frame) if is_standard(each))
    return any(name in ("inspect.py", "traceback.py", "warnings.py", "_py_warnings.py") for name in modules)


class Tracing:
    def __init__(self) -> None:
        self.monitoring: Any = getattr(sys, "monitoring")  # noqa: B009
        events = self.monitoring.events
        self.events = events.PY_START | events.PY_RESUME
        self.files = tracer.Files()
        self.watched: dict[tuple[str, int], Callable[[FrameType], None]] = {}
        self.calls: dict[int, int] = {}  # Of each function, in the present case.
        self.reported: set[tuple[int, int]] = set()  # Functions with their callers, in the present case.
        self.wrappers: set[int] = set()  # Those that only pass a call on.
        # Constructors, and what is called through a wrapper. No caller need name those, so each caller is noted.
        self.unnamed: set[int] = set()
        self.unwatched: list[CodeType] = []
        self.kernels: set[FunctionType] = set()
        self.copied: list[str] = []  # The variables that a copy of the environment has yet to read, in reverse.
        self.imports = 0  # Of the project's modules, under way.
        self.fixtures = 0  # That outlive a case, being set up or torn down.
        self.report = libc.gpu_testd_trace_entered
        for tool, callback in ((FINDER, self.on_first_call), (FOLLOWER, self.on_call)):
            self.monitoring.use_tool_id(tool, "gpu-testd")
            self.monitoring.register_callback(tool, events.PY_START, callback)
            self.monitoring.register_callback(tool, events.PY_RESUME, callback)
        self.monitoring.register_callback(FOLLOWER, events.PY_RETURN, self.on_imported)
        self.note_the_past()
        self.watch(type(os.environ).__getitem__.__code__, self.on_variable)
        self.watch(type(os.environ).__iter__.__code__, self.on_all_variables)
        self.watch(inspect.findsource.__code__, self.on_source)
        self.watch(linecache.getlines.__code__, self.on_lines)
        self.monitoring.set_events(FINDER, self.events)
        self.audited = {
            "open": self.on_open,
            "os.listdir": self.on_listing,
            "os.scandir": self.on_listing,
            "object.__getattr__": self.on_code,
        }
        sys.addaudithook(self.make_audit_hook())
        atexit.register(self.watch_the_end)
        note(tracer.INTERPRETER)

    def note_the_past(self) -> None:
        """What a module of the project's did before this plugin was loaded is not known."""
        files = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
        own = [file for file in files if isinstance(file, str) and self.files[file]]
        for file in own:
            note(tracer.READ, file)
            note(tracer.LIST, os.path.dirname(file))
            note(tracer.ALL_VARIABLES)
        # It asks git for the commit whenever it is loaded, and git then reads every file that was edited.
        if "pytest_benchmark" in sys.modules and not own:
            note(tracer.GIT_ASIDE)
        for name in (*IMPORTANT_AT_START, *(name for name in os.environ if name.startswith(READ_AT_START))):
            note(tracer.VARIABLE, name)

    def watch(self, code: CodeType, handler: Callable[[FrameType], None]) -> None:
        self.watched[code.co_filename, code.co_firstlineno] = handler
        self.monitoring.set_local_events(FOLLOWER, code, self.monitoring.events.PY_START)

    def on_first_call(self, code: CodeType, _: int) -> object:
        if not self.files[code.co_filename]:
            if (method := jit.method_of_wrapper(code)) and method != "__init__" and "." not in method:
                self.watch(code, self.on_kernel)
                self.on_kernel(sys._getframe(1))
        elif code.co_name == "<module>":
            # What it calls is for all cases, even if this one has called it before.
            self.imports += 1
            self.forget_calls()
            self.monitoring.set_local_events(FOLLOWER, code, self.monitoring.events.PY_RETURN)
        elif not lies_outside_functions(code):
            self.monitoring.set_local_events(FOLLOWER, code, self.events)
            function = self.files[code.co_filename] + code.co_firstlineno
            if only_passes_on(code):
                self.wrappers.add(function)
            if code.co_name == CONSTRUCTOR:
                self.unnamed.add(function)
            self.calls.setdefault(function, 1)
            self.enter(function, code, sys._getframe(1))
        return self.monitoring.DISABLE

    def on_imported(self, *_: object) -> None:
        self.imports = max(0, self.imports - 1)

    def on_call(self, code: CodeType, _: int) -> None:
        if not (file := self.files[code.co_filename]):
            self.watched[code.co_filename, code.co_firstlineno](sys._getframe(1))
            return
        function = file + code.co_firstlineno
        calls = self.calls.get(function, 0)
        if calls >= (MOST_NOTED_CALLS if function in self.unnamed else MOST_CALLS):
            self.monitoring.set_local_events(FOLLOWER, code, 0)
            self.unwatched.append(code)
            return
        self.calls[function] = calls + 1
        if calls == 0 or function in self.unnamed:
            self.enter(function, code, sys._getframe(1))

    def enter(self, function: int, own_code: CodeType, own: FrameType) -> None:
        caller, frame = 0, None if is_called_back(own_code, own) else own.f_back
        while frame is not None and not caller:
            code = frame.f_code
            caller = (file := self.files[code.co_filename]) and file + code.co_firstlineno
            if caller in self.wrappers:
                self.unnamed.add(function)
                caller = 0
            frame = frame.f_back if code.co_name != "_multicall" else None
        if (function, caller) not in self.reported:
            self.reported.add((function, caller))
            self.report(function, caller, self.imports and tracer.FOR_ALL_CASES)

    def watch_the_end(self) -> None:
        """The interpreter empties every module as it ends, and then runs destructors. So this uses no global."""
        files, report, disable = dict(self.files), self.report, self.monitoring.DISABLE

        def on_call(code: CodeType, *_: object) -> object:
            if file := files.get(code.co_filename):
                report(file + code.co_firstlineno, 0, 0)
            return disable

        self.audited.clear()
        events = self.monitoring.events
        for tool, event in itertools.product((FINDER, FOLLOWER), (events.PY_START, events.PY_RESUME, events.PY_RETURN)):
            self.monitoring.register_callback(tool, event, on_call)

    def forget_calls(self) -> None:
        unwatched, self.unwatched = self.unwatched, []
        for code in unwatched:
            self.monitoring.set_local_events(FOLLOWER, code, self.events)
        self.calls, self.reported, self.kernels = {}, set(), set()

    def use(self, code: CodeType, flags: int) -> None:
        """For a function that is read, and not entered."""
        if file := self.files[code.co_filename]:
            self.report(file + code.co_firstlineno, 0, tracer.FOR_ALL_CASES if self.imports else flags)

    def on_kernel(self, frame: FrameType) -> None:
        kernel = jit.function_of(frame.f_locals.get("self"))
        if kernel is not None and kernel not in self.kernels and not jit.is_wrapping(frame):
            self.kernels.add(kernel)
            for function in jit.with_device_functions(kernel):
                self.use(function.__code__, 0)

    def on_source(self, frame: FrameType) -> None:
        source = frame.f_locals["object"]
        if isinstance(source, CodeType) and jit.is_other_compiler(frame):
            self.use(source, tracer.FOR_LATER_CASES)
        elif (inspect.ismodule(source) or inspect.isclass(source)) and not asked_by_runner(frame):
            with suppress(TypeError, OSError):
                note(tracer.READ, inspect.getfile(source))

    def on_lines(self, frame: FrameType) -> None:
        file = frame.f_locals["filename"]
        if self.files.get(file) and not asked_by_runner(frame) and not only_shows_source(frame):
            note(tracer.READ, file)

    def on_variable(self, frame: FrameType) -> None:
        name = frame.f_locals["key"]
        if self.copied and self.copied[-1] == name:
            self.copied.pop()
        elif isinstance(name, (str, bytes)):
            self.copied = []
            note(tracer.VARIABLE, name)

    def on_all_variables(self, frame: FrameType) -> None:
        self.copied = [os.fsdecode(name) for name in reversed(frame.f_locals["self"]._data)]
        if not asked_by_runner(frame):
            note(tracer.ALL_VARIABLES)

    def make_audit_hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        """Python calls it for every look at a frame too, so it must be quick."""
        handlers = self.audited

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers and (event != "object.__getattr__" or arguments[1] == "__code__"):
                handlers[event](arguments, sys._getframe().f_back)

        return hook

    def on_code(self, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        function = arguments[0]
        file = function.__globals__.get("__file__")
        if frame is not None and self.files.get(file or "", 1) and jit.is_other_compiler(frame):
            self.use(function.__code__, tracer.FOR_LATER_CASES)

    @staticmethod
    def on_open(arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        path, _, flags = arguments
        is_source = isinstance(path, (str, bytes, os.PathLike)) and os.fsencode(path).endswith(b".py")
        if is_source and not flags & os.O_CREAT and not asked_by_runner(frame) and not only_shows_source(frame):
            note(tracer.READ, path)

    @staticmethod
    def on_listing(arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        folder = "." if arguments[0] is None else arguments[0]
        if not asked_by_runner(frame):
            note(tracer.LIST, os.readlink(f"/proc/self/fd/{folder}") if isinstance(folder, int) else folder)

    def enter_shared(self) -> None:
        self.fixtures += 1
        if self.fixtures == 1:
            libc.gpu_testd_trace_scope(tracer.OUTSIDE)
            self.forget_calls()

    def leave_shared(self) -> None:
        if self.fixtures == 1:
            libc.gpu_testd_trace_scope(tracer.CASE_RESUMED)
            self.forget_calls()
        self.fixtures = max(0, self.fixtures - 1)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
            return
        # Finalizers run in reverse, so these two enclose the fixture's own.
        fixturedef.addfinalizer(self.leave_shared)
        self.enter_shared()
        yield
        self.leave_shared()
        fixturedef.addfinalizer(self.enter_shared)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self) -> Wrapper:
        # An import that raised has not returned.
        self.fixtures = self.imports = 0
        self.forget_calls()
        yield
        self.forget_calls()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_ignore_collect(self) -> Wrapper:
        """pytest looks at every file in a folder of tests, and cares only whether it is a folder."""
        libc.gpu_testd_trace_ignore_looks(True)
        yield
        libc.gpu_testd_trace_ignore_looks(False)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        options = vars(session.config.option)
        if options.get("lf") or options.get("stepwise"):
            note(tracer.UNSTEADY_LIST)
        if coverage.plugin_of(session.config):
            note(tracer.OBSTACLE, "measures coverage, which needs every case")


def start(manager: pytest.PytestPluginManager) -> None:
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is not None and not any(map(monitoring.get_tool, (FINDER, FOLLOWER))):
        manager.register(Tracing())
    else:
        note(tracer.UNSTEADY_LIST)
