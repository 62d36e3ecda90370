"""What a code object's own instructions tell of it, for `--changed`."""

from __future__ import annotations

import dis
import inspect
from types import CodeType, FrameType

from .outline import CHANGING_FUNCTIONS, CHANGING_METHODS
from .tracer import frames_above

TAKES_ANY = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def lies_outside_functions(code: CodeType) -> bool:
    """A class's body, or a lambda or generator expression, that no function holds. All cases depend on those."""
    is_function = code.co_flags & inspect.CO_NEWLOCALS and not code.co_name.startswith("<")
    return not is_function and "<locals>" not in getattr(code, "co_qualname", "<locals>")


def only_passes_on(code: CodeType) -> bool:
    """A wrapper that takes any arguments, changes nothing and returns in one place, and so keeps no result.

    One such wrapper may serve hundreds of functions. As their caller, it would tie each to the users of all others.
    """
    if code.co_flags & TAKES_ANY != TAKES_ANY or (CHANGING_FUNCTIONS | CHANGING_METHODS).intersection(code.co_names):
        return False
    operations = [each.opname for each in dis.get_instructions(code)]
    stores = any(name.startswith("STORE_") and not name.startswith("STORE_FAST") for name in operations)
    return not stores and sum(name.startswith("RETURN_") for name in operations) == 1


def is_called_back(code: CodeType, frame: FrameType) -> bool:
    """Whether the function that holds this code is still running, and so has supplied it to its caller."""
    holder, found, _ = getattr(code, "co_qualname", "").partition(".<locals>")
    return bool(found) and any(
        each.f_globals is frame.f_globals and each.f_code.co_qualname == holder for each in frames_above(frame)
    )
