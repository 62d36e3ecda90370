// Catch2's own macros, in kernels and on the host. It is built as CCCL builds its tests.

#define CATCH_CONFIG_PREFIX_ALL
#include <cuda.h>
#include <gputest/catch2.cuh>
#include <gputest/death.hpp>

#include <vector>

namespace {

template <class Number>
__host__ __device__ void pass_on_either_side(Number one) {
    REQUIRE(one == 1);
    REQUIRE_FALSE(one == 2);
    CHECK(one > 0);
    CHECK_FALSE(one < 0);
    Number calls = 0;
    REQUIRE_NOTHROW(++calls);
    CHECK_NOTHROW(++calls);
    REQUIRE(calls == 2);
    STATIC_REQUIRE(std::is_arithmetic_v<Number>);
    STATIC_REQUIRE_FALSE(std::is_same_v<Number, void>);
    STATIC_CHECK(sizeof(Number) < 99);
    STATIC_CHECK_FALSE(std::is_pointer_v<Number>);
    REQUIRE_CUDART(cudaSuccess);
    CHECK_CUDA(CUDA_SUCCESS);
    REQUIRE_DEVICE(one != 0);
}

template <class Number>
__global__ void passing_kernel(Number one) {
    pass_on_either_side(one);
}

template <int Which>
__host__ __device__ void fail_on_either_side(int value) {
    if (Which == 0) CHECK(value == 42);
    if (Which == 0) CHECK_FALSE(value == 41);
    if (Which == 1) REQUIRE(value % 2 == 0);
    if (Which == 2) REQUIRE_FALSE(value > 0);
    if (Which == 3) FAIL("100% wrong");
    if (Which == 4) REQUIRE_DEVICE(value == 0);
}

template <int Which>
__global__ void failing_kernel(int value) {
    fail_on_either_side<Which>(value);
}

template <int Which>
void fail_in_a_kernel() {
    gputest::needs_gpu();
    failing_kernel<Which><<<1, 1>>>(41);
    REQUIRE_CUDART(cudaDeviceSynchronize());
}

#ifdef __NVCC__
// Unlike clang, nvcc takes Catch2's macros in functions for the device alone.
__global__ void plain_kernel() { CHECK(threadIdx.x < 3); }
#endif

} // namespace

TEMPLATE_TEST_CASE("Host.Macros", "", int, double) { pass_on_either_side<TestType>(1); }

SCENARIO("Host.Catch2IsUnchanged") {
    const int size = GENERATE(1, 2);
    CAPTURE(size);
    GIVEN("a vector") {
        const std::vector<int> values(size);
        THEN("matchers work") {
            CHECK_THAT(values, Catch::Matchers::SizeIs(size));
            CHECK(0.1 + 0.2 == Catch::Approx(0.3));
            CHECK_THROWS_AS(values.at(5) + 1, std::out_of_range);
        }
        THEN("a death test finds its section and its value") {
            GPUTEST_EXPECT_DEATH(std::exit(std::printf("size %d", size)), "size " + std::to_string(size));
        }
    }
}

TEST_CASE("HostFails.Checks") { fail_on_either_side<0>(41); }

TEST_CASE("HostFails.Results") {
    CHECK_CUDART(cudaErrorInvalidValue);
    REQUIRE_CUDA(CUDA_ERROR_NOT_READY);
    FAIL("went on");
}

TEST_CASE("Skips.Plainly") { SKIP("not today"); }

TEST_CASE("Device.Macros") {
    gputest::needs_gpu();
    passing_kernel<<<1, 32>>>(1);
    REQUIRE_CUDART(cudaDeviceSynchronize());
}

TEST_CASE("Fails.Checks") { fail_in_a_kernel<0>(); }
TEST_CASE("Stops.Require") { fail_in_a_kernel<1>(); }
TEST_CASE("Stops.RequireFalse") { fail_in_a_kernel<2>(); }
TEST_CASE("Stops.Fail") { fail_in_a_kernel<3>(); }
TEST_CASE("Stops.RequireDevice") { fail_in_a_kernel<4>(); }

#ifdef __NVCC__
TEST_CASE("Fails.InASection") {
    gputest::needs_gpu();
    SECTION("good") { plain_kernel<<<1, 3>>>(); }
    SECTION("bad") { plain_kernel<<<1, 4>>>(); }
}
#endif
