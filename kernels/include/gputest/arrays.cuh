// Compares two arrays on the device, without copying them back.
#pragma once

#include "gputest/check.cuh"
#include "gputest/detail/handles.hpp"

#include <algorithm>
#include <vector>

namespace gputest {

struct array_comparison {
    static constexpr std::size_t max_indices = 8;

    std::size_t size = 0;
    std::size_t mismatches = 0;
    double worst_error = 0;                 ///< The largest difference among the mismatches. It is infinite for a NaN.
    std::vector<std::size_t> first_indices; ///< The lowest ones, ascending.

    explicit operator bool() const { return mismatches == 0; }
};

namespace detail {

inline constexpr unsigned long long no_index = ~0ULL;

struct mismatch_totals {
    unsigned long long count = 0;
    unsigned long long worst_bits = 0; ///< Doubles that are not negative are in the order of their bits.
    unsigned long long first = no_index;
};

template <bool FirstOnly, class Actual, class Expected>
__global__ void find_mismatches(const Actual* actual, const Expected* expected, std::size_t start, std::size_t size,
                                tolerance allowed, mismatch_totals* totals) {
    unsigned long long count = 0;
    unsigned long long first = no_index;
    double worst = 0;
    const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
    for (auto index = start + (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x; index < size; index += stride) {
        if (near(actual[index], expected[index], allowed)) continue;
        if (count++ == 0) first = index;
        worst = fmax(worst, difference(actual[index], expected[index]));
        if (FirstOnly) break;
    }
    if (count == 0) return;
    atomicAdd(&totals->count, count);
    atomicMax(&totals->worst_bits, static_cast<unsigned long long>(__double_as_longlong(worst)));
    atomicMin(&totals->first, first);
}

inline void check_arrays(const site& where, severity how, const array_comparison& comparison) {
    if (comparison) return;
    message text;
    text("%s failed\n    values: %zu of %zu differ, by at most %.9g, first at", where.check, comparison.mismatches,
         comparison.size, comparison.worst_error);
    for (const auto index : comparison.first_indices) text(" %zu", index);
    report_failure(where.file, where.line, text.c_str(), how);
}

} // namespace detail

/// Both arrays must be readable on the current device. This comes after the work on `stream`, and waits for it.
template <class Actual, class Expected>
array_comparison compare_arrays(const Actual* actual, const Expected* expected, std::size_t size,
                                tolerance allowed = {}, cudaStream_t stream = nullptr) {
    constexpr unsigned block = 256;
    constexpr std::size_t max_blocks = 2048;
    const auto on_device = detail::allocate<detail::mismatch_totals>();
    const auto search = [&](auto kernel, std::size_t start) {
        detail::mismatch_totals totals;
        const auto blocks = static_cast<unsigned>(std::min(max_blocks, ((size - start) / block) + 1));
        GPUTEST_CUDA_TRY(cudaMemcpyAsync(on_device.get(), &totals, sizeof totals, cudaMemcpyHostToDevice, stream));
        kernel<<<blocks, block, 0, stream>>>(actual, expected, start, size, allowed, on_device.get());
        GPUTEST_CUDA_TRY(cudaGetLastError());
        GPUTEST_CUDA_TRY(cudaMemcpyAsync(&totals, on_device.get(), sizeof totals, cudaMemcpyDeviceToHost, stream));
        GPUTEST_CUDA_TRY(cudaStreamSynchronize(stream));
        return totals;
    };

    const auto all = search(detail::find_mismatches<false, Actual, Expected>, 0);
    array_comparison comparison{size, all.count, 0, {}};
    std::memcpy(&comparison.worst_error, &all.worst_bits, sizeof all.worst_bits);
    // One more pass for each index makes the list the same in every run. Arrays that agree take none.
    auto& indices = comparison.first_indices;
    while (indices.size() < std::min(comparison.mismatches, array_comparison::max_indices)) {
        const auto next =
            indices.empty() ? all : search(detail::find_mismatches<true, Actual, Expected>, indices.back() + 1);
        if (next.count == 0) break;
        indices.push_back(next.first);
    }
    return comparison;
}

} // namespace gputest

/// These take the arguments of `gputest::compare_arrays`, in host code.
#define GPUTEST_CHECK_ARRAYS(...)                                                                   \
    ::gputest::detail::check_arrays({__FILE__, __LINE__, "GPUTEST_CHECK_ARRAYS(" #__VA_ARGS__ ")"}, \
                                    ::gputest::detail::severity::goes_on, ::gputest::compare_arrays(__VA_ARGS__))

#define GPUTEST_REQUIRE_ARRAYS(...)                                                                   \
    ::gputest::detail::check_arrays({__FILE__, __LINE__, "GPUTEST_REQUIRE_ARRAYS(" #__VA_ARGS__ ")"}, \
                                    ::gputest::detail::severity::ends_case, ::gputest::compare_arrays(__VA_ARGS__))
