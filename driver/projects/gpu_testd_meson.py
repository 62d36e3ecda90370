"""Prints the tests or the benchmarks of a Meson build folder, in the form of CTest's JSON.

Meson's introspection leaves out `should_fail`, and how a test's variables extend the caller's. Both are in the file
that `meson test` itself reads. That is a pickle, which is read here with stand-ins for its classes: so it runs no code,
and needs no particular Meson.
"""

from __future__ import annotations

import json
import os
import pickle
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

PROTOCOLS = ["exitcode", "tap", "gtest", "rust"]

# Meson fills fresh memory with a random byte, to show reads of it. A rerun must meet the same one.
MALLOC_PERTURB = "165"

HALT = "halt_on_error=1:abort_on_error=1:print_summary=1"
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": HALT,
    **dict.fromkeys(["UBSAN_OPTIONS", "MSAN_OPTIONS"], f"{HALT}:print_stacktrace=1"),
}


class StandIn:
    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


class Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in ("_set", "_append", "_prepend") or name.startswith("EnvironmentVariables._"):
            return name.rpartition(".")[2]
        if (module, name) == ("builtins", "getattr"):
            return lambda _owner, attribute: attribute
        return {"set": set, "frozenset": frozenset}.get(name, StandIn)


def environment_of(test: Any, kind: str) -> list[str]:
    changed: dict[str, str] = {"MESON_TEST_ITERATION": "1"}
    for method, name, values, separator in test.env.envvars:
        before = changed.get(name, os.environ.get(name))
        kept = [] if before is None or method == "_set" else [before]
        changed[name] = separator.join([*values, *kept] if method == "_prepend" else [*kept, *values])
    defaults = {**SANITIZER_OPTIONS, "MALLOC_PERTURB_": MALLOC_PERTURB} if kind == "test" else SANITIZER_OPTIONS
    changed.update({name: value for name, value in defaults.items() if not changed.get(name, os.environ.get(name))})
    return [*(f"{name}={value}" for name, value in changed.items()), *getattr(test.env, "unset_vars", ())]


def protocol_of(test: Any) -> str:
    """Python pickles an enumeration by its name or by its value, depending on its version."""
    return test.protocol.lower() if isinstance(test.protocol, str) else PROTOCOLS[int(test.protocol.arguments[0])]


def moved(text: str, folder: str) -> str:
    """In JSON, the folder that the build was made in becomes the one that it is in now."""
    made_in = json.loads(Path(folder, "meson-info", "meson-info.json").read_bytes())["directories"]["build"]
    before, now = (json.dumps(path)[1:-1] for path in (made_in, folder))
    return re.sub(re.escape(before) + r'(?=[/":])', lambda _: now, text)


def describe(test: Any, name: str, kind: str) -> dict[str, Any]:
    wrapper = test.exe_wrapper.command if test.exe_wrapper and test.needs_exe_wrapper and test.cmd_is_exe else []
    properties = {
        "ENVIRONMENT": environment_of(test, kind),
        # "project:suite", and the suite alone as `meson test --suite` takes it.
        "LABELS": [*test.suite, *(suite.partition(":")[2] for suite in test.suite if ":" in suite)],
        "PASS_RETURN_CODE": getattr(test, "expected_exitcode", None) or 0,
        "PRIORITY": test.priority,
        "PROTOCOL": protocol_of(test),
        "RUN_SERIAL": not test.is_parallel,
        "TIMEOUT": test.timeout or 0,
        "WILL_FAIL": bool(getattr(test, "should_fail", False) or getattr(test, "expected_fail", False)),
        "WORKING_DIRECTORY": test.workdir or "",
    }
    return {
        "name": name,
        "command": [*wrapper, *test.fname, *test.cmd_args],
        "properties": [{"name": key, "value": value} for key, value in properties.items()],
    }


def main(folder: str, kind: str) -> None:
    with Path(folder, "meson-private", f"meson_{kind}_setup.dat").open("rb") as file:
        tests = Reader(file).load()
    uses = Counter(test.name for test in tests)
    names = [test.name if uses[test.name] == 1 else f"{test.suite[0]} / {test.name}" for test in tests]
    described = [describe(test, names[index], kind) for index, test in enumerate(tests)]
    print(moved(json.dumps({"tests": described}), folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
