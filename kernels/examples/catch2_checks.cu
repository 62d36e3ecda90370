// Catch2's own macros, in a function that runs on both sides.

#include <gputest/catch2.cuh>

namespace {

__host__ __device__ void check_rounding(int value) {
    const int rounded = (value + 31) / 32 * 32;
    REQUIRE(rounded % 32 == 0);
    CHECK(rounded - value < 32);
}

__global__ void check_rounding_kernel() { check_rounding(static_cast<int>(threadIdx.x)); }

} // namespace

TEST_CASE("rounding works on the host") { check_rounding(GENERATE(0, 1, 32, 33)); }

TEST_CASE("rounding works on the device") {
    gputest::needs_gpu();
    check_rounding_kernel<<<1, 256>>>();
    REQUIRE_CUDART(cudaGetLastError());
}
