// Skips the running case, with a reason, on a machine that lacks what it needs. None of these creates a context.
#pragma once

#include "gputest/detail/framework.hpp"
#include "gputest/detail/handles.hpp"
#include "gputest/detail/harness.hpp"

#include <string>

namespace gputest {

/// Ends the case. With no framework, it exits with 77.
inline void skip(const std::string& reason) { detail::report_skip(reason.c_str()); }

inline void needs_devices(int wanted) {
    int count = 0;
    const auto error = cudaGetDeviceCount(&count);
    detail::clear_unless_success(error);
    // Any other error is that of a GPU that is there and broken, which must not pass for a skip.
    if (error == cudaErrorNoDevice || error == cudaErrorInsufficientDriver || error == cudaErrorStubLibrary) {
        skip(std::string("no GPU: ") + cudaGetErrorString(error));
    }
    detail::cuda_try<cuda_error>(__FILE__, __LINE__, "cudaGetDeviceCount", error);
    if (count < wanted) skip("needs " + std::to_string(wanted) + " GPUs, and has " + std::to_string(count));
}

inline void needs_gpu() { needs_devices(1); }

/// Of the current device.
inline void needs_compute_capability(int major, int minor = 0) {
    needs_gpu();
    std::pair<int, int> has;
    GPUTEST_CUDA_TRY(cudaDeviceGetAttribute(&has.first, cudaDevAttrComputeCapabilityMajor, detail::current_device()));
    GPUTEST_CUDA_TRY(cudaDeviceGetAttribute(&has.second, cudaDevAttrComputeCapabilityMinor, detail::current_device()));
    const auto spell = [](std::pair<int, int> version) {
        return std::to_string(version.first) + "." + std::to_string(version.second);
    };
    if (has < std::pair(major, minor))
        skip("needs compute capability " + spell({major, minor}) + ", and has " + spell(has));
}

/// Goes by the current device's whole memory, so that a busy neighbour cannot turn a case into a skip.
inline void needs_memory(std::size_t bytes) {
    needs_gpu();
    cudaDeviceProp properties{};
    GPUTEST_CUDA_TRY(cudaGetDeviceProperties(&properties, detail::current_device()));
    const auto spell = [](std::size_t size) { return std::to_string(size >> 20U) + " MiB"; };
    if (properties.totalGlobalMem < bytes) {
        skip("needs " + spell(bytes) + " of GPU memory, and has " + spell(properties.totalGlobalMem));
    }
}

} // namespace gputest
