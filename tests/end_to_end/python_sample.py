"""A sample Python project, for test_changed_code.py to edit."""

from mutations import DATA, Sample, numbered

COMPILER = """
import inspect

class JITFunction:
    \"\"\"Compiles a function from its source, as Triton does, and never calls it.\"\"\"
    def __init__(self, fn):
        self.fn, self.text = fn, inspect.getsource(fn)
    def __call__(self):
        return self.compile()
    def compile(self):
        values = map(self.fn.__globals__.get, self.fn.__code__.co_names)
        named = [value for value in values if isinstance(value, JITFunction)]
        return sum(map(ord, self.text + "".join(each.text for each in named)))
"""

PYTHON_LIBRARY = """
import functools, inspect, os, threading
from compiler import JITFunction
LIMIT = «module constant:1|2»
_kept = {}

def at_import():
    return «called at import:3|4»

START = at_import()

def remember(key, make):
    if key not in _kept:
        _kept[key] = make()
    return _kept[key]

def passed_on(function):
    def wrapper(*args, **options):
        return function(*args, **options)
    return wrapper

def script(function):
    return sum(map(ord, inspect.getsource(function)))
""" + numbered("""
def helper@(x):
    return «function:x + 1|x + 2|x * x»

def plain@(x, scale=«default value:1|2»):
    return helper@(x) * scale

def costly@():
    return «cached function:5|6»

@functools.cache
def cached@():
    return costly@()

def made@():
    return «memoised result:7|8»

def called_back@():
    return «memoised callback:23|24»

def supplier@():
    return remember("supplied@", lambda: called_back@())

def wrapped@():
    return «memoised behind a wrapper:25|26»

TABLE@ = dict(entry=None)
TABLE@["entry"] = passed_on(wrapped@)

def through_table@():
    return TABLE@["entry"]()

class Built@:
    def __init__(self):
        self.value = «memoised constructor:27|28»

def fill@():
    global state@
    state@ = «lazy global:9|10»

state@ = None

def lazy@():
    if state@ is None:
        fill@()
    return state@

class Thing@:
    size = «class constant:1|2»
    def method(self):
        return self.size + «method:11|12»
    def numbers(self):
        yield «generator:13|14»

def for_fixture@():
    return «shared fixture:15|16»

def threaded@():
    got = []
    thread = threading.Thread(target=lambda: got.append(helper@(«thread:1|2»)))
    thread.start()
    thread.join()
    return got[0]

@JITFunction
def device_function@():
    return «jit device function:17|18»

@JITFunction
def kernel@():
    return device_function@() + «jit kernel:19|20»

def scripted@():
    return «read by a compiler:21|22»

def from_file@():
    return int(open("data/@").read())

def from_variable@():
    return int(os.environ["SAMPLE_@"])
""")

PYTHON_CHECK = """
import os

def check(value):
    name = os.environ["PYTEST_CURRENT_TEST"].split()[0]
    if "VALUES" in os.environ:
        with open(os.environ["VALUES"], "a") as file:
            print(name, value, file=file)
    else:
        with open("expected") as file:
            assert str(value) == dict(line.split() for line in file)[name]
"""

PYTHON_CASES = (
    """
import subprocess, sys
import pytest
import library as lib
from check import check

def test_limit():
    check(lib.LIMIT)

def test_start():
    check(lib.START)

def test_imports_late():
    import late
    check(late.VALUE)

def test_imports_again():
    import late
    check(late.VALUE)

def test_child():
    check(int(subprocess.check_output([sys.executable, "-Sc", "import apart; print(apart.value())"], cwd="apart")))
"""
    + numbered("""
@pytest.fixture(scope="module")
def kept@():
    return lib.for_fixture@()
""")
    + "".join(
        numbered(f"\ndef test_{name}@({'kept@' * ('kept@' in value)}):\n    check({value})\n")
        for name, value in {
            "plain": "lib.plain@(5)",
            "cached_first": "lib.cached@()",
            "memo_first": "lib.remember(@, lib.made@)",
            "callback_first": "lib.supplier@()",
            "wrapped_first": "lib.through_table@() + lib.remember('table@', lib.TABLE@['entry'])",
            "built_first": "lib.Built@().value + lib.remember('built@', lib.Built@).value",
            "lazy_first": "lib.lazy@()",
            "fixture_first": "kept@",
            "kernel_first": "lib.kernel@()",
            "method": "lib.Thing@().method()",
            "generator": "sum(lib.Thing@().numbers())",
            "threaded": "lib.threaded@()",
            "own": "«test:1|2»",
            "cached_again": "lib.cached@()",
            "memo_again": "lib.remember(@, lib.made@)",
            "callback_again": "lib.supplier@()",
            "wrapped_again": "lib.remember('table@', lib.TABLE@['entry'])",
            "built_again": "lib.remember('built@', lib.Built@).value",
            "lazy_again": "lib.lazy@()",
            "fixture_again": "kept@",
            "kernel_again": "lib.kernel@()",
            "file": "lib.from_file@()",
            "variable": "lib.from_variable@()",
            "scripted": "lib.script(lib.scripted@)",
        }.items()
    )
)


def python_sample():
    files = {
        "library.py": PYTHON_LIBRARY,
        "site-packages/compiler.py": COMPILER,
        "check.py": PYTHON_CHECK,
        "late.py": "import library\n\ndef make():\n    return «imported late:1|2»\n\nVALUE = make()\n",
        "apart/apart.py": "def value():\n    return «in a child:1|2»\n",
        "test_sample.py": PYTHON_CASES,
        "pytest.ini": "[pytest]\npythonpath = site-packages\n",
        **DATA,
    }
    return Sample(files, "test_sample.py", full_run="pytest -q test_sample.py")
