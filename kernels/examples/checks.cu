// Checks in a kernel, a comparison of arrays, and a skip, under GoogleTest.

#include <gputest/arrays.cuh>
#include <gputest/gtest.cuh>

namespace {

constexpr int size = 256;

__global__ void take_roots(float* roots, float* squares) {
    GPUTEST_REQUIRE(blockDim.x == size);
    const auto number = static_cast<float>(threadIdx.x);
    roots[threadIdx.x] = sqrtf(number * number);
    squares[threadIdx.x] = sqrtf(number) * sqrtf(number);
    GPUTEST_CHECK_NEAR(squares[threadIdx.x], number, gputest::ulps(2));
}

TEST(Checks, RootsAndSquaresAgree) {
    gputest::needs_compute_capability(7);
    float* both = nullptr;
    GPUTEST_CUDA_TRY_ALLOC(cudaMalloc(&both, 2 * size * sizeof(float)));
    take_roots<<<1, size>>>(both, both + size);
    GPUTEST_CHECK_ARRAYS(both, both + size, size, gputest::relative(1e-6));
    GPUTEST_CUDA_TRY(cudaFree(both));
}

} // namespace
