"""A sample project of host code and one of kernels, for test_changed_code.py to edit."""

import os
import sys
from pathlib import Path

from harness import BUILD, ROOT
from mutations import DATA, Sample, numbered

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


def ninja_file(compiler, library, link, flags):
    headers = f"-I {BUILD / 'include' if (BUILD / 'include/doctest').exists() else Path(sys.prefix) / 'include'}"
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
