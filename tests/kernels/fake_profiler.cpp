// A stand-in for a profiler, which NVTX loads: it prints the ranges that it is told of.

#include <cstdint>
#include <cstdio>

namespace {

using Function = void (*)();

/// The start of NVTX's table of callbacks, and the numbers that its headers give to what is needed here.
struct Callbacks {
    std::size_t size;
    int (*module_functions)(int module, Function*** table, unsigned* count);
};
constexpr std::uint32_t callbacks_table = 1;
constexpr int core_module = 1;
constexpr int range_push = 9;
constexpr int range_pop = 11;

int push(const char* name) { return std::printf("push %s\n", name); }
int pop() { return std::puts("pop"); }

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(const void* (*export_table)(std::uint32_t)) {
    Function** table = nullptr;
    unsigned count = 0;
    static_cast<const Callbacks*>(export_table(callbacks_table))->module_functions(core_module, &table, &count);
    *table[range_push] = reinterpret_cast<Function>(push);
    *table[range_pop] = reinterpret_cast<Function>(pop);
    return 1;
}
