// What device checks cost. `device_checks.py` runs this and reads the figures that it records.

#include <gputest/gtest.cuh>
#include <gputest/timer.hpp>

#include <utility>

namespace {

template <bool Checked>
__global__ void scale(const float4* input, float4* output, std::size_t size) {
    const auto index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
    if (index >= size) return;
    const float4 value = input[index];
    if constexpr (Checked) {
        GPUTEST_CHECK(value.x >= 0);
        GPUTEST_REQUIRE(value.y < 1e30F);
    }
    output[index] = {2 * value.x, 2 * value.y, 2 * value.z, 2 * value.w};
}

__global__ void stop(bool by_trap, int value) {
    if (by_trap) __trap();
    GPUTEST_REQUIRE(value == 42);
}

__global__ void check_answer(int value) { GPUTEST_CHECK(value == -1); }

void time_a_stop(bool by_trap) {
    stop<<<1, 32>>>(false, 42);
    GPUTEST_CUDA_TRY(cudaDeviceSynchronize());
    const gputest::region until_reported("stop");
    stop<<<1, 32>>>(by_trap, 41);
    EXPECT_NE(cudaDeviceSynchronize(), cudaSuccess);
}

TEST(Passing, Checks) {
    constexpr std::size_t size = std::size_t{1} << 26U;
    constexpr unsigned block = 256;
    const auto input = gputest::detail::allocate<float4>(size);
    const auto output = gputest::detail::allocate<float4>(size);
    GPUTEST_CUDA_TRY(cudaMemset(input.get(), 0x3f, size * sizeof(float4)));
    for (int round = 0; round < 100; ++round) {
        for (const auto& [name, kernel] : {std::pair{"without", &scale<false>}, std::pair{"with", &scale<true>}}) {
            const gputest::region timed(name, nullptr);
            kernel<<<size / block, block>>>(input.get(), output.get(), size);
        }
    }
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST(Stop, ByRequire) { time_a_stop(false); }
TEST(Stop, ByTrap) { time_a_stop(true); }

class Failing : public testing::TestWithParam<int> {};
TEST_P(Failing, Check) { check_answer<<<1, 1>>>(GetParam()); }
INSTANTIATE_TEST_SUITE_P(Hundred, Failing, testing::Range(0, 100));

} // namespace
