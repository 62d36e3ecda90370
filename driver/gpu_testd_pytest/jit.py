"""Functions that a compiler reads, and Python never runs."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FrameType, FunctionType
from typing import Any

from .hazards import is_standard
from .tracer import asked_by_runner, frames_above, is_runner

# The classes of Triton, Numba and CuPy that wrap a kernel, and the attribute that holds its Python function.
KERNEL_CLASSES = {"JITCallable": "fn", "JITFunction": "fn", "CUDADispatcher": "py_func", "_JitRawKernel": "_func"}
ONLY_DESCRIBES = ("signature", "_has_code_flag", "getfullargspec", "is_generator")


def method_of_wrapper(code: CodeType) -> str:
    """Its name, if it is a method of one of those classes."""
    owner, _, method = getattr(code, "co_qualname", "").partition(".")
    return str(method) if owner in KERNEL_CLASSES else ""


def is_wrapping(frame: FrameType) -> bool:
    """A wrapper reads its kernel when it is made, but that matters only to those who use it."""
    return any(method_of_wrapper(each.f_code) == "__init__" for each in frames_above(frame))


def is_other_compiler(frame: FrameType) -> bool:
    """Whether something that is not known is reading a function. What a wrapper reads is found from its kernel."""
    if asked_by_runner(frame):
        return False
    for each in frames_above(frame):
        code = each.f_code
        if method_of_wrapper(code) or (is_standard(each) and any(part in code.co_name for part in ONLY_DESCRIBES)):
            return False
        if is_runner(each):
            break
    return True


def function_of(kernel: Any) -> FunctionType | None:
    """Through the wrappers that tune a kernel."""
    for _ in range(8):
        held = getattr(kernel, "__dict__", {})
        kernel = next((held[name] for name in KERNEL_CLASSES.values() if name in held), None)
        if kernel is None or isinstance(kernel, FunctionType):
            return kernel
    return None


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


def with_device_functions(kernel: FunctionType) -> Iterator[FunctionType]:
    functions = [kernel]
    for function in functions:
        yield function
        for other in map(function_of, values_named_by(function)):
            if other is not None and other not in functions:
                functions.append(other)
