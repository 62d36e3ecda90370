// Launch modes. This is built with and without relocatable device code.

#include "cases.cuh"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <gputest/launch.cuh>

#include <numeric>

namespace {

using gputest::launch_mode;

[[maybe_unused]] __global__ void store(int* target, int value) { *target = value; }

/// Fails unless it is called from the side that `mode` names. Otherwise it stores 1, by way of its scratch.
template <class Byte>
struct sided_api {
    __host__ __device__ cudaError_t operator()(Byte* scratch, std::size_t& bytes, launch_mode mode, int* target,
                                               cudaStream_t stream = nullptr) const {
        constexpr std::size_t needed = 4096;
        if (scratch == nullptr) {
            bytes = needed;
            return cudaSuccess;
        }
#ifdef __CUDA_ARCH__
        const auto side = launch_mode::device;
#else
        auto capture = cudaStreamCaptureStatusNone;
        cudaStreamIsCapturing(stream, &capture);
        const auto side = capture == cudaStreamCaptureStatusActive ? launch_mode::graph : launch_mode::host;
#endif
        if (side != mode || bytes != needed) return cudaErrorNotPermitted;
#if defined(__CUDACC_RDC__) || !defined(__CUDA_ARCH__)
        store<<<1, 1, 0, stream>>>(reinterpret_cast<int*>(scratch) + (needed / sizeof(int)) - 1, 1);
        store<<<1, 1, 0, stream>>>(target, 1);
#endif
        return cudaSuccess;
    }
};

template <class Byte>
void expect_the_right_side(launch_mode mode) {
    const buffer<int> target({0});
    gputest::launch(mode, sided_api<Byte>{}, mode, target.data());
    GPUTEST_CHECK(target.read()[0] == 1);
}

/// Needs no scratch, takes no stream, and gives one result for the size and another for the run.
__host__ __device__ cudaError_t scripted_api(void* scratch, std::size_t& bytes, cudaError_t size_result,
                                             cudaError_t result) {
    bytes = 0;
    return scratch == nullptr ? size_result : result;
}

GPUTEST_LAUNCH_WRAPPER(scripted_api, scripted);
GPUTEST_LAUNCH_WRAPPER(cub::DeviceReduce::Sum, device_sum);
GPUTEST_LAUNCH_WRAPPER(cub::DeviceScan::InclusiveSum, inclusive_sum);

} // namespace

LAUNCH_CASE(Launch, CallsFromItsOwnSide) {
    gputest::needs_gpu();
    expect_the_right_side<void>(mode);
    expect_the_right_side<unsigned char>(mode);
    expect_the_right_side<char>(mode);
    expect_the_right_side<std::byte>(mode);
}

LAUNCH_CASE(Launch, ThrowsTheApisErrorAndRecovers) {
    gputest::needs_gpu();
    const buffer<int> target({0});
    const auto stream = gputest::detail::make_stream();
    for (const auto claimed : gputest::launch_modes) {
        const auto call = [&] { gputest::launch(mode, sided_api<void>{}, claimed, target.data()); };
        GPUTEST_CHECK(has(thrown_by<gputest::cuda_error>(call), claimed == mode ? "nothing" : "cudaErrorNotPermitted"));
    }
    if (mode != launch_mode::device) gputest::launch(mode, sided_api<void>{}, mode, target.data(), stream.get());
}

LAUNCH_CASE(Launch, ChecksBothPhases) {
    gputest::needs_gpu();
    const auto outcome = [&](cudaError_t size_result, cudaError_t result) {
        return thrown_by<gputest::cuda_error>([&] { gputest::launch(mode, scripted, size_result, result); });
    };
    if (mode == launch_mode::graph) {
        GPUTEST_CHECK(has(thrown_by<gputest::logic_error>([&] { outcome(cudaSuccess, cudaSuccess); }), "stream"));
        return;
    }
    GPUTEST_CHECK(has(outcome(cudaErrorInvalidValue, cudaSuccess), "cudaErrorInvalidValue"));
    GPUTEST_CHECK(has(outcome(cudaSuccess, cudaErrorNotSupported), "cudaErrorNotSupported"));
}

LAUNCH_CASE(Launch, RunsCub) {
    gputest::needs_gpu();
    constexpr int size = 100'000;
    std::vector<int> values(size, 3);
    const buffer<int> input(values);
    const buffer<int> output(values);
    gputest::launch(mode, device_sum, input.data(), output.data(), size);
    GPUTEST_CHECK(output.read()[0] == 3 * size);

    gputest::launch(mode, inclusive_sum, input.data(), output.data(), size);
    std::partial_sum(values.begin(), values.end(), values.begin());
    GPUTEST_CHECK(output.read() == values);
}
