"""Prints the tests or the benchmarks of a Meson build folder, in the form of CTest's JSON.

Meson's introspection leaves out `should_fail`, and how a test's variables extend the caller's. Those and the test
set-ups are in the files that `meson test` itself reads. They are pickles, which are read here with stand-ins for their
classes: so they run no code, and need no particular Meson.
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


class StandIn(dict[Any, Any]):
    """Takes whatever a pickle gives an object, a dictionary or a list."""

    def __new__(cls, *_arguments: Any, **_keywords: Any) -> StandIn:
        return super().__new__(cls)

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __bool__(self) -> bool:
        return True

    def append(self, _item: Any) -> None:
        pass


class Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in ("_set", "_append", "_prepend") or name.startswith("EnvironmentVariables._"):
            return name.rpartition(".")[2]
        if (module, name) == ("builtins", "getattr"):
            return lambda _owner, attribute: attribute
        return {"set": set, "frozenset": frozenset}.get(name, StandIn)


class Setups:
    """What `add_test_setup` declared, and which of them is in use."""

    def __init__(self, folder: str, chosen: str) -> None:
        build = load(folder, "build.dat")
        self.all: dict[str, Any] = build.test_setups
        self.name: str = chosen or build.test_setup_default_name or ""

    def of(self, test: Any) -> Any:
        if not self.name:
            return None
        name = self.name if ":" in self.name else f"{test.project_name}:{self.name}"
        if name not in self.all:
            sys.exit(f"there is no test set-up {name}, only {', '.join(self.all) or 'none'}")
        if self.all[name].gdb:
            sys.exit(f"the test set-up {name} has `gdb: true`, which needs a terminal")
        return self.all[name]


def load(folder: str, name: str) -> Any:
    with Path(folder, "meson-private", name).open("rb") as file:
        return Reader(file).load()


def is_in_suites(test: Any, suites: list[str]) -> bool:
    """Each is "project", "suite", "project:", ":suite" or "project:suite"."""
    for project, _, suite in (own.partition(":") for own in test.suite):
        if {project, suite, f"{project}:", f":{suite}", f"{project}:{suite}"} & set(suites):
            return True
    return False


def environment_of(test: Any, setup: Any, kind: str) -> list[str]:
    changed: dict[str, str] = {"MESON_TEST_ITERATION": "1"}
    for method, name, values, separator in [*(setup.env.envvars if setup else ()), *test.env.envvars]:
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


def describe(test: Any, setup: Any, name: str, kind: str) -> dict[str, Any]:
    wrapper = test.exe_wrapper.command if test.exe_wrapper and test.needs_exe_wrapper and test.cmd_is_exe else []
    around = setup.exe_wrapper if setup else []
    properties = {
        "ENVIRONMENT": environment_of(test, setup, kind),
        "EXCLUDED": bool(setup) and is_in_suites(test, setup.exclude_suites),
        "IS_WRAPPED": bool(around),
        # "project:suite", and the suite alone as `meson test --suite` takes it.
        "LABELS": [*test.suite, *(suite.partition(":")[2] for suite in test.suite if ":" in suite)],
        "PASS_RETURN_CODE": getattr(test, "expected_exitcode", None) or 0,
        "PRIORITY": test.priority,
        "PROTOCOL": protocol_of(test),
        "RUN_SERIAL": not test.is_parallel,
        "TIMEOUT": max(test.timeout or 0, 0) * (setup.timeout_multiplier if setup else 1),
        "WILL_FAIL": bool(getattr(test, "should_fail", False) or getattr(test, "expected_fail", False)),
        "WORKING_DIRECTORY": test.workdir or "",
    }
    return {
        "name": name,
        "command": [*around, *wrapper, *test.fname, *test.cmd_args],
        "properties": [{"name": key, "value": value} for key, value in properties.items()],
    }


def main(folder: str, kind: str, setup: str) -> None:
    tests = load(folder, f"meson_{kind}_setup.dat")
    setups = Setups(folder, setup)
    uses = Counter(test.name for test in tests)
    names = [test.name if uses[test.name] == 1 else f"{test.suite[0]} / {test.name}" for test in tests]
    described = [describe(test, setups.of(test), names[index], kind) for index, test in enumerate(tests)]
    print(moved(json.dumps({"tests": described}), folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
