// One body that tests a CUB algorithm from the host, from a kernel, and in a graph.

#include <cub/device/device_reduce.cuh>
#include <gputest/gtest.cuh>
#include <gputest/launch.cuh>

#include <array>

namespace {

GPUTEST_LAUNCH_WRAPPER(cub::DeviceReduce::Max, device_max);

GPUTEST_LAUNCH_TEST(LaunchModes, FindTheLargest) {
    gputest::needs_gpu();
    std::array values{3, 9, 4, 0};
    int* on_device = nullptr;
    GPUTEST_CUDA_TRY_ALLOC(cudaMalloc(&on_device, sizeof values));
    GPUTEST_CUDA_TRY(cudaMemcpy(on_device, values.data(), sizeof values, cudaMemcpyHostToDevice));

    gputest::launch(mode, device_max, on_device, on_device + 3, 3);

    GPUTEST_CUDA_TRY(cudaMemcpy(values.data(), on_device, sizeof values, cudaMemcpyDeviceToHost));
    GPUTEST_CUDA_TRY(cudaFree(on_device));
    EXPECT_EQ(values[3], 9);
}

} // namespace
