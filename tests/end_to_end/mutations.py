"""Sample projects with places that can be edited, for checking that --changed selects every case that then fails.

A place is written «kind:first|second|...». It starts as the first, and an edit makes it another. Each case adds up
what some functions give, and fails if that is not what it was before any edit.
"""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD, ROOT

PLACE = re.compile("«(\\w[\\w ]*):(.*?)»")
COPIES = 3


def numbered(text):
    """The text once for each of a few families of functions, with its number for each @ that starts no line."""
    return "".join(re.sub("(?<!\n)@", str(number), text) for number in range(COPIES))


@dataclass
class Sample:
    files: dict
    target: str
    build: str = "true"
    full_run: str = ""
    chosen: dict = field(default_factory=dict)

    def places(self):
        return [
            (name, match.start(), match[1], len(match[2].split("|")))
            for name, text in self.files.items()
            for match in PLACE.finditer(text)
        ]

    def write(self, lab):
        for name, text in self.files.items():
            path = lab.folder / name
            new = PLACE.sub(lambda m, name=name: m[2].split("|")[self.chosen.get((name, m.start()), 0)], text)
            if name == "variables":
                lab.env.update(line.split("=") for line in new.splitlines())
            elif not path.exists() or path.read_text() != new:
                path.parent.mkdir(exist_ok=True)
                path.write_text(new)
        lab.shell(self.build)

    def values(self, lab):
        """What each case gives when all run in one process, under their own tool."""
        lab.shell(f"rm -f values; VALUES=values {self.full_run}")
        return dict(line.split() for line in (lab.folder / "values").read_text().splitlines())


HOST_HEADER = """
#include <functional>
#include <stdexcept>
struct Shape { virtual ~Shape() = default; virtual int sides() const; virtual int area() const = 0; };
int memo(int key, const std::function<int()>& make);
int shared_start(); int prepared(); void prepare();
""" + numbered("""
inline int in_header@(int x) { return x * «inline function:3|4|5»; }
int plain@(int); int from_table@(int); int text@(); int real@(int); int branch@(int); int lazy@(); int caught@();
int made@(); int from_file@(); int from_variable@(); int threaded@(); int rare@(int); int worker@(); int deep@(int);
Shape* shape@();
""")

HOST_LIBRARY = """
#include "sample.hpp"
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <thread>
#define APART __attribute__((noipa))
int Shape::sides() const { return «virtual function:3|4»; }
int memo(int key, const std::function<int()>& make) {
    static auto* kept = new std::map<int, int>;
    if (!kept->count(key)) (*kept)[key] = make();
    return (*kept)[key];
}
APART int at_start() { return «static initialiser:1|2»; }
int start = at_start(), ready = 0;
int shared_start() { return start; }
void prepare() { ready = «shared fixture:5|6»; }
int prepared() { return ready; }
APART void fail() { throw std::range_error("no"); }
APART int hash(const char* text) { int sum = 0; for (; *text; ++text) sum = sum * 3 % 1009 + *text; return sum; }
""" + numbered("""
APART static int helper@(int x) { return «function:x + 1|x + 2|x * x + x / 3 + (x << 2) % 7»; }
int plain@(int x) { return helper@(x) + «function:@|10|1000000»; }
int deep@(int x) { return plain@(x) * in_header@(x); }
const int table@[] = {1, «table:2|7», 3, «table:4|9»};
int from_table@(int i) { return table@[i % 4]; }
int text@() { return hash("«string:word|other|a longer word» @"); }
int real@(int x) { return static_cast<int>(x * «constant:1.5@|2.5@|100.25»); }
APART int arm@(int x) { return x; }
int branch@(int x) {
    switch (x) {
    case «switch:1|7»: return arm@(11) + 1; case 2: return arm@(12) * 2; case 3: return arm@(13) - 9;
    case 4: return arm@(14) ^ 5; case 5: return arm@(15) << 1; case 6: return arm@(16) % 3; default: return 0;
    }
}
APART static int costly@() { return «lazy static:21|22»; }
int lazy@() { static const int kept = costly@(); return kept; }
APART static int once@() { return «call once:31|32»; }
int worker@() {
    static std::once_flag flag; static int kept; std::call_once(flag, [] { kept = once@(); }); return kept;
}
int made@() { return «memoised result:41|42»; }
int caught@() {
    try { try { fail(); } catch (const std::«handler:range_error|logic_error»&) { return 1; } } catch (...) {}
    return 2;
}
int rare@(int x) {
    if (__builtin_expect(x > 0, 0)) { try { fail(); } catch (...) { return «cold code:51|52»; } }
    return 0;
}
int threaded@() { int got = 0; std::thread([&] { got = helper@(«thread:1|2»); }).join(); return got; }
struct Square@ : Shape {
    int area() const override { return «virtual function:4|9»; }
    «virtual override:|int sides() const override { return 8; }»
};
Shape* shape@() { static Square@ one; return &one; }
int from_file@() {
    int got = 0; FILE* file = fopen("data/@", "r"); if (fscanf(file, "%d", &got) != 1) got = -1; fclose(file);
    return got;
}
int from_variable@() { return atoi(getenv("SAMPLE_@")); }
""")

HOST_CASES = """
#include "sample.hpp"
#include <doctest/doctest.h>
void check(const char* name, long value);
#define CASE(name, value) TEST_CASE(#name) { check(#name, value); }
CASE(start, shared_start()) CASE(fixture, prepared())
""" + numbered("""
CASE(plain@, plain@(5)) CASE(deep@, deep@(5)) CASE(header@, in_header@(2)) CASE(table@, from_table@(1) + from_table@(3))
CASE(text@, text@()) CASE(real@, real@(1000)) CASE(branch@, branch@(1)) CASE(caught@, caught@()) CASE(rare@, rare@(1))
CASE(lazy_first@, lazy@()) CASE(once_first@, worker@()) CASE(memo_first@, memo(@, made@)) CASE(threaded@, threaded@())
CASE(lazy_again@, lazy@()) CASE(once_again@, worker@()) CASE(memo_again@, memo(@, made@))
CASE(area@, shape@()->area()) CASE(sides@, shape@()->sides())
CASE(file@, from_file@()) CASE(variable@, from_variable@())
""")

MAIN = """
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <cstdlib>
#include <fstream>
#include <string>
void prepare();
void check(const char* name, long value) {
    if (const char* file = getenv("VALUES")) {
        std::ofstream(file, std::ios::app) << name << ' ' << value << '\\n';
        return;
    }
    std::ifstream expected("expected");
    std::string other;
    for (long wanted = 0; expected >> other >> wanted;) { if (other == name) CHECK(value == wanted); }
}
int main(int argc, char** argv) { prepare(); return doctest::Context(argc, argv).run(); }
"""

DATA = {
    **{f"data/{number}": "«data file:1|2|300»\n" for number in range(COPIES)},
    "variables": numbered("SAMPLE_@=«variable:1|2»\n"),
}


def ninja_file(compiler, library, link, flags):
    headers = f"-isystem {BUILD / 'include' if (BUILD / 'include/doctest').exists() else Path(sys.prefix) / 'include'}"
    return f"""
rule compile
  command = {compiler} {headers} $flags -c $in -o $out
rule link
  command = {link}
build main.o: compile main.cpp
build cases.o: compile cases.cpp | sample.hpp
  flags = {flags}
build library.o: compile {library} | sample.hpp
  flags = {flags}
build sample: link main.o cases.o library.o
"""


def host_sample(optimisation, is_shared):
    link = "g++ $in -pthread -o $out"
    if is_shared:
        link = "g++ -shared library.o -pthread -o libsample.so && "
        link += "g++ main.o cases.o libsample.so -Wl,-rpath,'$$ORIGIN' -o $out"
    files = {"sample.hpp": HOST_HEADER, "library.cpp": HOST_LIBRARY, "cases.cpp": HOST_CASES, "main.cpp": MAIN, **DATA}
    files["build.ninja"] = ninja_file("g++ -std=c++17 -fPIC", "library.cpp", link, optimisation)
    return Sample(files, "./sample", "ninja", "./sample")


DEVICE_HEADER = "void prepare();\n" + numbered("""
int simple@(); int nested@(); int constant@(); int graph@(); int templated@(); int outer@(); int lazy@(); int tabled@();
""")

DEVICE_LIBRARY = """
#include "sample.hpp"
#include <cuda_runtime.h>
void prepare() {}
template <class Launch> int result(Launch launch) {
    int* out = nullptr;
    int got = 0;
    cudaMalloc(&out, sizeof got);
    launch(out);
    cudaMemcpy(&got, out, sizeof got, cudaMemcpyDeviceToHost);
    cudaFree(out);
    return got;
}
""" + numbered("""
__global__ void simple_kernel@(int* out) { *out = «kernel simple@:1|2|out[0] * 0 + threadIdx.x * 77 + blockDim.x * 5»; }
int simple@() { return result([](int* out) { simple_kernel@<<<1, 1>>>(out); }); }
__device__ __noinline__ int device_function@(int x) { return x + «device function nested@:3|4»; }
static __global__ void nested_kernel@(int* out) { *out = device_function@(threadIdx.x); }
int nested@() { return result([](int* out) { nested_kernel@<<<1, 1>>>(out); }); }
__constant__ int constants@[] = {«device constant constant@:5|6», 7};
__global__ void constant_kernel@(int* out) { *out = constants@[threadIdx.x]; }
int constant@() { return result([](int* out) { constant_kernel@<<<1, 1>>>(out); }); }
template <class Number> __global__ void scan@(int* out) { *out = sizeof(Number) * «kernel templated@:8|9»; }
int templated@() { return result([](int* out) { scan@<short><<<1, 1>>>(out); }); }
namespace { __global__ void graph_kernel@(int* out) { *out = «kernel graph@:10|11»; } }
__attribute__((noinline)) static cudaGraphExec_t capture@(int* out) {
    cudaGraph_t graph{};
    cudaGraphExec_t executable{};
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed);
    graph_kernel@<<<1, 1, 0, cudaStreamPerThread>>>(out);
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphInstantiate(&executable, graph, 0);
    return executable;
}
int graph@() {
    static int* kept = [] { int* made = nullptr; cudaMalloc(&made, sizeof *made); return made; }();
    static const auto executable = capture@(kept);
    cudaGraphLaunch(executable, nullptr);
    return result([](int* out) { cudaMemcpy(out, kept, sizeof *out, cudaMemcpyDeviceToDevice); });
}
__global__ void tabled_kernel@(int* out) { *out = «kernel tabled@:12|13»; }
void (*table@[])(int*) = {tabled_kernel@};
int tabled@() { return result([](int* out) { table@[0]<<<1, 1>>>(out); }); }
__global__ void inner_kernel@(int* out) { *out = «kernel outer@:14|15»; }
#ifdef __CUDACC_RDC__
__global__ void outer_kernel@(int* out) { inner_kernel@<<<1, 1>>>(out); }
#else
#define outer_kernel@ inner_kernel@
#endif
int outer@() { return result([](int* out) { outer_kernel@<<<1, 1>>>(out); }); }
""")

DEVICE_CASES = HOST_CASES.partition("CASE(start")[0] + numbered("""
CASE(simple@, simple@()) CASE(nested@, nested@()) CASE(constant@, constant@()) CASE(templated@, templated@())
CASE(graph@, graph@()) CASE(graph@_again, graph@()) CASE(tabled@, tabled@()) CASE(outer@, outer@())
""")


def nvcc():
    own = ROOT / ".env/cuda/bin"
    return f"{own}/nvcc -ccbin {own}/g++" if own.exists() else os.environ.get("CUDACXX", "nvcc")


def device_sample(flags):
    """The last word of a place's kind is how the names of the cases that use it start."""
    files = {"sample.hpp": DEVICE_HEADER, "library.cu": DEVICE_LIBRARY, "cases.cpp": DEVICE_CASES, "main.cpp": MAIN}
    compiler = f"{nvcc()} -std=c++17 -Xcompiler -fPIC {flags}"
    files["build.ninja"] = ninja_file(compiler, "library.cu", f"{compiler} $in -o $out", "-O2")
    return Sample(files, "./sample", "ninja", "./sample")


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
            "lazy_first": "lib.lazy@()",
            "fixture_first": "kept@",
            "kernel_first": "lib.kernel@()",
            "method": "lib.Thing@().method()",
            "generator": "sum(lib.Thing@().numbers())",
            "threaded": "lib.threaded@()",
            "own": "«test:1|2»",
            "cached_again": "lib.cached@()",
            "memo_again": "lib.remember(@, lib.made@)",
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
