// Where kernels leave their failed checks.
//
// Each translation unit has a log of its own on each device, so no relocatable device code is needed, and nothing has
// to be set up before a launch. The host reads the logs when a case ends. A fault would take them with it, so a failed
// REQUIRE prints its unit's log before it stops the kernel.
#pragma once

#include "gputest/detail/failure.hpp"

#include <cuda_runtime.h>

#ifdef __NVCC__
// This is what `assert` calls. <cassert> leaves it out under NDEBUG.
extern "C" __host__ __device__ void __assert_fail(const char*, const char*, unsigned, const char*) noexcept
    __attribute__((__noreturn__));
#endif

namespace gputest::detail {

struct coordinates {
    unsigned x;
    unsigned y;
    unsigned z;
};

struct device_place {
    coordinates block;
    coordinates thread;
};

#define GPUTEST_PLACE_FORMAT "\n    block [%u, %u, %u], thread [%u, %u, %u]"

// NOLINTBEGIN(modernize-avoid-c-arrays): the members of std::array cannot be called on the device

/// It holds its own copies of its texts, since the host cannot follow a pointer to them.
struct device_record {
    char file[256];
    char check[512];
    char relation[8];
    int line;
    device_place place;
    value left;
    value right;
    bool whole;
};

inline constexpr unsigned max_device_records = 8;

struct device_log {
    unsigned long long count;
    unsigned stopping;
    device_record records[max_device_records + 1]; ///< The last is for the REQUIRE that stops the kernel.
};

// NOLINTEND(modernize-avoid-c-arrays)

// The registers that the functions below need count against every kernel that has a check, even one that passes. So
// they are small and out of line, and keep their values in the log between calls. A kernel's occupancy falls past 32.

/// Keeps the end of a text that is too long, which for a path says the most.
__device__ __noinline__ inline void copy_text(char* target, unsigned room, const char* source, bool keep_end) {
    unsigned size = 0;
#pragma unroll 1
    while (source[size] != '\0') ++size;
    if (keep_end && size >= room) source += size - room + 1;
    size = size < room ? size : room - 1;
    target[size] = '\0';
#pragma unroll 1
    while (size-- > 0) target[size] = source[size];
}

struct device_printer {
    template <class... Arguments>
    __device__ void operator()(const char* format, Arguments... arguments) const {
        printf(format, arguments...);
    }
};

__device__ inline void print_record(const device_record& record) {
    device_printer print;
    const auto& [block, thread] = record.place;
    // The part that gpu-testd needs is one call, so that no other thread's output can come within it.
    print("\n%s:%d:\n    %s failed" GPUTEST_PLACE_FORMAT, record.file, record.line, record.check, block.x, block.y,
          block.z, thread.x, thread.y, thread.z);
    print_operands(print, record.left, record.relation, record.right);
    print("%s", "\n");
}

__device__ inline void fill_record(device_record& record, const site& where, const operands& values) {
    record.line = where.line;
    record.place = {{blockIdx.x, blockIdx.y, blockIdx.z}, {threadIdx.x, threadIdx.y, threadIdx.z}};
    record.left = values.left;
    record.right = values.right;
    copy_text(record.file, sizeof record.file, where.file, true);
    copy_text(record.check, sizeof record.check, where.check, false);
    copy_text(record.relation, sizeof record.relation, values.relation, false);
    __threadfence();
    record.whole = true;
}

__device__ inline void record_failure(device_log& log, const site& where, const operands& values) {
    const auto index = atomicAdd(&log.count, 1ULL);
    if (index < max_device_records) fill_record(log.records[index], where, values);
}

__device__ __noinline__ inline void print_log_and_stop(const device_log& log) {
#pragma unroll 1
    for (const auto& record : log.records) {
        if (record.whole) print_record(record);
    }
    // An assertion reaches the host far sooner than a trap does.
    __assert_fail("the REQUIRE above holds", "gputest", 0, "stop_kernel");
}

[[noreturn]] __device__ inline void stop_kernel(device_log& log, const site& where, const operands& values) {
    if (atomicExch(&log.stopping, 1U) == 0) {
        fill_record(log.records[max_device_records], where, values);
        print_log_and_stop(log);
    }
    asm volatile("exit;");
    __builtin_unreachable();
}

inline void report_records(const device_log& log) {
    const auto kept = log.count < max_device_records ? log.count : max_device_records;
    for (unsigned index = 0; index < kept; ++index) {
        const auto& record = log.records[index];
        message text;
        const auto [block, thread] = record.place;
        text("%s failed" GPUTEST_PLACE_FORMAT, record.check, block.x, block.y, block.z, thread.x, thread.y, thread.z);
        print_operands(text, record.left, record.relation, record.right);
        if (index + 1 == kept && log.count > kept)
            text("\n    and %llu more failures on this device", log.count - kept);
        report_failure(record.file, record.line, text.c_str());
    }
}

// NOLINTBEGIN(*anonymous-namespace*,*unnamed-namespace*,cert-dcl59-cpp): one of each for every translation unit
namespace {

__device__ device_log unit_log{};

/// Each translation unit has its own collector too, because each shared library can have its own CUDA runtime.
void collect_unit_log() {
    unsigned long long count = 0;
    if (cudaMemcpyFromSymbol(&count, unit_log, sizeof count) != cudaSuccess) {
        // This unit has no code for that device. The error is not one for the next case to find.
        cudaGetLastError();
        return;
    }
    if (count == 0) return;
    device_log log{};
    const device_log empty{};
    cudaMemcpyFromSymbol(&log, unit_log, sizeof log);
    cudaMemcpyToSymbol(unit_log, &empty, sizeof empty);
    cudaDeviceSynchronize();
    report_records(log);
}

hook unit_collector(harness.in_each_context, collect_unit_log);

} // namespace
// NOLINTEND(*anonymous-namespace*,*unnamed-namespace*,cert-dcl59-cpp)

} // namespace gputest::detail
