"""Under `--changed`: tells the tracer which of the project's functions, files and variables each case uses.

The tracer sees the interpreter open every module and list every folder on its path. This says which of that was only
to import, and so makes a finer judgement possible. Before Python 3.12 it stays silent, and whole files count.
"""

from __future__ import annotations

import ctypes
import inspect
import linecache
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Any

import pytest

from . import coverage
from .hazards import is_standard
from .link import libc
from .running import Wrapper

# These are fixed by probe/trace.hpp.
CASE_RESUMED, OUTSIDE, READ, LIST = 3, 4, 7, 8
VARIABLE, ALL_VARIABLES, OBSTACLE, INTERPRETER, UNSTEADY_LIST = 16, 17, 20, 21, 22
FOR_ALL_CASES, FOR_LATER_CASES = 2, 4

# The two numbers of sys.monitoring that no kind of tool has been given.
FINDER, FOLLOWER = 3, 4

# A compiler's class that wraps a kernel, and its attribute that holds the Python function.
KERNEL_CLASSES = {"JITCallable": "fn", "JITFunction": "fn", "CUDADispatcher": "py_func", "_JitRawKernel": "_func"}
RUNNERS = ("/_pytest/", "/pluggy/", "/gpu_testd_pytest/")
ONLY_DESCRIBES = ("signature", "_has_code_flag", "getfullargspec", "getargspec", "is_generator")
READ_AT_START = ("PYTHON", "PYTEST_", "LC_", "LANG", "PY_")
IMPORTANT_AT_START = ("PYTEST_ADDOPTS", "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "PYTHONPATH", "PYTHONWARNINGS", "CI")


def frames_above(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def is_runner(frame: FrameType) -> bool:
    return any(part in frame.f_code.co_filename for part in RUNNERS)


def asked_by_runner(frame: FrameType | None) -> bool:
    """Whether pytest or an import, and no case or library, wanted what the standard library is doing."""
    for each in frames_above(frame):
        if "importlib" in each.f_code.co_filename and "resources" not in each.f_code.co_filename:
            return True
        if not is_standard(each):
            return is_runner(each)
    return True


def only_shows_source(frame: FrameType | None) -> bool:
    """`inspect` is watched by itself, and a traceback or a warning changes no verdict."""
    modules = (os.path.basename(each.f_code.co_filename) for each in frames_above(frame) if is_standard(each))
    return any(name in ("inspect.py", "traceback.py", "warnings.py", "_py_warnings.py") for name in modules)


def note(kind: int, text: Any = "") -> None:
    libc.gpu_testd_trace_note(kind, os.fsencode(text))


class Tracing:
    def __init__(self) -> None:
        self.monitoring: Any = getattr(sys, "monitoring")  # noqa: B009
        self.events = self.monitoring.events.PY_START | self.monitoring.events.PY_RESUME
        self.files: dict[str, int] = {}
        self.watched: dict[int, Callable[[FrameType], None]] = {}
        self.entered: list[CodeType] = []
        self.used: set[tuple[int, int]] = set()
        self.depth = 0  # Of fixtures that outlive a case.
        libc.gpu_testd_trace_source.restype = ctypes.c_uint64
        libc.gpu_testd_trace_entered.argtypes = (ctypes.c_uint64, ctypes.c_uint64, ctypes.c_int)
        for tool, callback in ((FINDER, self.on_first_call), (FOLLOWER, self.on_call)):
            self.monitoring.use_tool_id(tool, "gpu-testd")
            self.monitoring.register_callback(tool, self.monitoring.events.PY_START, callback)
            self.monitoring.register_callback(tool, self.monitoring.events.PY_RESUME, callback)
        self.note_the_past()
        self.watch(type(os.environ).__getitem__.__code__, self.on_variable)
        self.watch(type(os.environ).__iter__.__code__, self.on_all_variables)
        self.watch(inspect.findsource.__code__, self.on_source)
        self.watch(linecache.getlines.__code__, self.on_lines)
        self.monitoring.set_events(FINDER, self.events)
        sys.addaudithook(self.on_audit)
        note(INTERPRETER)

    def note_the_past(self) -> None:
        """What a module of the project's did before this plugin was loaded is not known."""
        for module in list(sys.modules.values()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and "gpu_testd_pytest" not in file and self.id_of(file):
                note(READ, file)
                note(LIST, os.path.dirname(file))
                note(ALL_VARIABLES)
        for name in (*IMPORTANT_AT_START, *(name for name in os.environ if name.startswith(READ_AT_START))):
            note(VARIABLE, name)

    def id_of(self, file: str) -> int:
        """0 unless it is a source file of the project's."""
        if file not in self.files:
            self.files[file] = 0
            if file.endswith(".py") and "gpu_testd_pytest" not in file:
                self.files[file] = libc.gpu_testd_trace_source(os.fsencode(os.path.realpath(file)))
        return self.files[file]

    def watch(self, code: CodeType, handler: Callable[[FrameType], None]) -> None:
        self.watched[id(code)] = handler
        self.monitoring.set_local_events(FOLLOWER, code, self.monitoring.events.PY_START)

    def on_first_call(self, code: CodeType, _: int) -> object:
        owner, _dot, method = code.co_qualname.partition(".")
        if self.id_of(code.co_filename):
            self.enter(code, sys._getframe(1))
        elif owner in KERNEL_CLASSES and method not in ("", "__init__") and "." not in method:
            self.watch(code, self.on_kernel)
            self.on_kernel(sys._getframe(1))
        return self.monitoring.DISABLE

    def on_call(self, code: CodeType, _: int) -> None:
        if handler := self.watched.get(id(code)):
            handler(sys._getframe(1))
        else:
            self.monitoring.set_local_events(FOLLOWER, code, 0)
            self.enter(code, sys._getframe(1))

    def enter(self, code: CodeType, frame: FrameType) -> None:
        if code.co_name == "<module>":
            # What it calls is for all cases, even if this one has called it before.
            self.follow_again()
            return
        self.entered.append(code)
        above = [each.f_code for each in frames_above(frame.f_back) if self.files.get(each.f_code.co_filename)]
        caller = self.files[above[0].co_filename] + above[0].co_firstlineno if above else 0
        flags = FOR_ALL_CASES if any(each.co_name == "<module>" for each in above) else 0
        libc.gpu_testd_trace_entered(self.files[code.co_filename] + code.co_firstlineno, caller, flags)

    def follow_again(self) -> None:
        entered, self.entered = self.entered, []
        self.used = set()
        for code in entered:
            self.monitoring.set_local_events(FOLLOWER, code, self.events)

    def use(self, code: CodeType, flags: int) -> None:
        """For a function that is read, and not entered."""
        if (file := self.id_of(code.co_filename)) and (file + code.co_firstlineno, flags) not in self.used:
            self.used.add((file + code.co_firstlineno, flags))
            is_import = any(
                each.f_code.co_name == "<module>" and self.files.get(each.f_code.co_filename)
                for each in frames_above(sys._getframe())
            )
            libc.gpu_testd_trace_entered(file + code.co_firstlineno, 0, flags | (FOR_ALL_CASES * is_import))

    @staticmethod
    def function_of(kernel: Any) -> FunctionType | None:
        """Through the wrappers that tune a kernel."""
        for _ in range(8):
            held = getattr(kernel, "__dict__", {})
            kernel = next((held[name] for name in KERNEL_CLASSES.values() if name in held), None)
            if kernel is None or isinstance(kernel, FunctionType):
                return kernel
        return None

    def on_kernel(self, frame: FrameType) -> None:
        """A kernel's wrapper is being used. The device functions that it names come with it."""
        function = self.function_of(frame.f_locals.get("self"))
        if function is None or (id(function), -1) in self.used or self.is_wrapping(frame):
            return
        pending = [function]
        while pending:
            function = pending.pop()
            if (id(function), -1) in self.used:
                continue
            self.used.add((id(function), -1))
            self.use(function.__code__, 0)
            pending += filter(None, map(self.function_of, self.values_named_by(function)))

    @staticmethod
    def values_named_by(function: FunctionType) -> list[Any]:
        names: set[str] = set()
        codes = [function.__code__]
        for code in codes:
            names.update(code.co_names)
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        values = [function.__globals__.get(name) for name in names] + list(function.__defaults__ or ())
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                values.append(cell.cell_contents)
        seen = set()
        for value in values:
            if (inspect.ismodule(value) or inspect.isclass(value)) and id(value) not in seen:
                seen.add(id(value))
                values += [vars(value).get(name) for name in names]
        return values

    @staticmethod
    def is_wrapping(frame: FrameType | None) -> bool:
        """A wrapper reads its kernel when it is made, but that matters only to those who use it."""
        return any(
            each.f_code.co_name == "__init__" and each.f_code.co_qualname.partition(".")[0] in KERNEL_CLASSES
            for each in frames_above(frame)
        )

    def is_read_by_compiler(self, frame: FrameType | None) -> bool:
        for each in frames_above(frame):
            name = each.f_code.co_qualname
            # What a kernel's wrapper reads is found from the kernel.
            if name.partition(".")[0] in KERNEL_CLASSES or (
                is_standard(each) and any(part in name for part in ONLY_DESCRIBES)
            ):
                return False
            if is_runner(each):
                break
        return not asked_by_runner(frame)

    def on_source(self, frame: FrameType) -> None:
        source = frame.f_locals["object"]
        if inspect.ismodule(source) or inspect.isclass(source):
            if not asked_by_runner(frame):
                with suppress(TypeError, OSError):
                    note(READ, inspect.getfile(source))
        elif isinstance(source, CodeType) and self.is_read_by_compiler(frame):
            self.use(source, FOR_LATER_CASES)

    def on_lines(self, frame: FrameType) -> None:
        file = frame.f_locals["filename"]
        if (
            isinstance(file, str)
            and self.files.get(file)
            and not only_shows_source(frame)
            and not asked_by_runner(frame)
        ):
            note(READ, file)

    @staticmethod
    def on_variable(frame: FrameType) -> None:
        key = frame.f_locals["key"]
        # To copy the environment is to read each of its variables.
        is_copy = frame.f_back is not None and frame.f_back.f_code.co_name in ("copy", "__iter__")
        asker = next((each for each in frames_above(frame) if not is_standard(each)), frame)
        if isinstance(key, (str, bytes)) and not is_copy and "gpu_testd_pytest" not in asker.f_code.co_filename:
            note(VARIABLE, key)

    @staticmethod
    def on_all_variables(frame: FrameType) -> None:
        if not asked_by_runner(frame):
            note(ALL_VARIABLES)

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "object.__getattr__":
            if (
                arguments[1] == "__code__"
                and (frame := sys._getframe(0).f_back)
                and frame.f_code.co_filename != __file__
            ):
                code = getattr(arguments[0], "__code__", None)
                if code and self.files.get(code.co_filename) and self.is_read_by_compiler(frame):
                    self.use(code, FOR_LATER_CASES)
        elif event == "open":
            if isinstance(arguments[0], (str, bytes)) and os.fsencode(arguments[0]).endswith(b".py"):
                frame = sys._getframe(0).f_back
                if not arguments[2] & os.O_CREAT and not asked_by_runner(frame) and not only_shows_source(frame):
                    note(READ, arguments[0])
        elif event in ("os.listdir", "os.scandir") and not asked_by_runner(sys._getframe(0).f_back):
            folder = "." if arguments[0] is None else arguments[0]
            note(LIST, os.readlink(f"/proc/self/fd/{folder}") if isinstance(folder, int) else folder)

    def change_scope(self, kind: int) -> None:
        libc.gpu_testd_trace_scope(kind)
        self.follow_again()

    def enter_shared(self) -> None:
        self.depth += 1
        if self.depth == 1:
            self.change_scope(OUTSIDE)

    def leave_shared(self) -> None:
        if self.depth == 1:
            self.change_scope(CASE_RESUMED)
        self.depth = max(0, self.depth - 1)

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
        self.depth = 0
        self.follow_again()
        yield
        self.follow_again()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_ignore_collect(self) -> Wrapper:
        """pytest looks at every file in a folder of tests, and cares only whether it is a folder."""
        libc.gpu_testd_trace_ignore_looks(True)
        yield
        libc.gpu_testd_trace_ignore_looks(False)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        options = vars(session.config.option)
        if options.get("lf") or options.get("stepwise"):
            note(UNSTEADY_LIST)
        if coverage.plugin_of(session.config):
            note(OBSTACLE, "measures coverage, which needs every case")


def start(manager: pytest.PytestPluginManager) -> None:
    if not hasattr(libc, "gpu_testd_trace_note"):
        return
    monitoring = getattr(sys, "monitoring", None)
    if monitoring is not None and not any(map(monitoring.get_tool, (FINDER, FOLLOWER))):
        manager.register(Tracing())
    else:
        note(UNSTEADY_LIST)
