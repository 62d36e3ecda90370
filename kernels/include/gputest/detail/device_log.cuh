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
    device_record records[max_device_records];
};

template <std::size_t Size>
__device__ void copy_text(char (&target)[Size], const char* source) {
    std::size_t size = 0;
#pragma unroll 1
    for (; size + 1 < Size && source[size] != '\0'; ++size) target[size] = source[size];
    target[size] = '\0';
}

// NOLINTEND(modernize-avoid-c-arrays)

struct device_printer {
    template <class... Arguments>
    __device__ void operator()(const char* format, Arguments... arguments) const {
        printf(format, arguments...);
    }
};

__device__ inline void print_on_device(const site& where, const device_place& place, const operands& values) {
    device_printer print;
    // The part that gpu-testd needs is one call, so that no other thread's output can come within it.
    print("\n%s:%d:\n    %s failed" GPUTEST_PLACE_FORMAT, where.file, where.line, where.check, place.block.x,
          place.block.y, place.block.z, place.thread.x, place.thread.y, place.thread.z);
    print_operands(print, values);
    print("%s", "\n");
}

__device__ inline device_place this_thread() {
    return {{blockIdx.x, blockIdx.y, blockIdx.z}, {threadIdx.x, threadIdx.y, threadIdx.z}};
}

// These two stay out of line, so that a check that passes costs a kernel one branch.

__device__ __noinline__ inline void record_failure(device_log& log, const site& where, const operands& values) {
    const auto index = atomicAdd(&log.count, 1ULL);
    if (index >= max_device_records) return;
    auto& record = log.records[index];
    // Of a long path, the end says the most.
    const char* file = where.file;
    for (const char* end = file; *end != '\0'; ++end)
        file += end - file >= static_cast<long>(sizeof record.file) - 1 ? 1 : 0;
    copy_text(record.file, file);
    copy_text(record.check, where.check);
    copy_text(record.relation, values.relation);
    record.line = where.line;
    record.place = this_thread();
    record.left = values.left;
    record.right = values.right;
    __threadfence();
    record.whole = true;
}

[[noreturn]] __device__ __noinline__ inline void stop_kernel(device_log& log, const site& where,
                                                             const operands& values) {
    if (atomicExch(&log.stopping, 1U) == 0) {
        __threadfence();
#pragma unroll 1
        for (const auto& record : log.records) {
            if (record.whole)
                print_on_device({record.file, record.line, record.check}, record.place,
                                {record.left, record.right, record.relation});
        }
        print_on_device(where, this_thread(), values);
        // An assertion reaches the host more than ten times sooner than a trap does.
        __assert_fail(where.check, where.file, static_cast<unsigned>(where.line), "gputest");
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
        print_operands(text, {record.left, record.right, record.relation});
        if (index + 1 == kept && log.count > kept)
            text("\n    and %llu more failures on this device", log.count - kept);
        report_failure(record.file, record.line, text.c_str());
    }
}

// NOLINTBEGIN(*anonymous-namespace*,*unnamed-namespace*,cert-dcl59-cpp): one of each for every translation unit
namespace {

__device__ device_log unit_log{};

/// It belongs to the unit too, because each shared library can have a CUDA runtime of its own.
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
