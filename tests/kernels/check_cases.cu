// Checks, tolerances, arrays and skips.

#include "cases.cuh"
#include "other_unit.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <gputest/arrays.cuh>

#include <limits>
#include <memory>

namespace {

using gputest::near;

constexpr int answer = 42;
enum class colour : signed char { red = -1, green = 2 };

struct opaque {
    __host__ __device__ bool operator==(const opaque& /*other*/) const { return false; }
};

__host__ __device__ int count_call(int& calls) { return ++calls; }

__host__ __device__ void pass_every_form() {
    int calls = 0;
    const int* none = nullptr;
    const volatile std::size_t size = 3;
    const struct {
        unsigned bits : 3;
    } packed{5};
    GPUTEST_CHECK(count_call(calls) == 1);
    GPUTEST_REQUIRE(count_call(calls) <= 2);
    GPUTEST_CHECK(none == nullptr || *none == 1);
    GPUTEST_CHECK(calls > 0 && calls != answer);
    GPUTEST_CHECK(none == 0); // NOLINT(modernize-use-nullptr)
    GPUTEST_CHECK(size == 3);
    GPUTEST_CHECK(packed.bits & 4U);
    GPUTEST_CHECK(calls << 1 == 4);
    GPUTEST_CHECK(calls == 2 ? size > 0 : size == 0);
    GPUTEST_CHECK(std::is_same_v<int, int>);
    GPUTEST_CHECK(calls == 2);
}

__host__ __device__ void pass_tolerances() {
    const float infinity = __builtin_huge_valf();
    GPUTEST_CHECK_NEAR(1.0F, 1.05, gputest::absolute(0.1));
    GPUTEST_REQUIRE_NEAR(1000.0, 1001, gputest::absolute(0.1) | gputest::relative(0.001));
    GPUTEST_CHECK(!near(1000.0, 1002, gputest::absolute(0.1) | gputest::relative(0.001)));
    GPUTEST_CHECK_NEAR(1.0F, 1.00000024F, gputest::ulps(2));
    GPUTEST_CHECK(!near(1.0F, 1.00000024F, gputest::ulps(1)));
    GPUTEST_CHECK_NEAR(-0x1p-1074, 0x1p-1074, gputest::ulps(2));
    GPUTEST_CHECK_NEAR(-0.0, 0.0, {});
    GPUTEST_CHECK_NEAR(__half(1.0F), 1.001F, gputest::ulps(1));
    GPUTEST_CHECK(!near(__half(1.0F), 1.002F, gputest::ulps(1)));
    GPUTEST_CHECK(!near(0.1F, 0.1, {}));
    GPUTEST_CHECK_NEAR(infinity, infinity, {});
    GPUTEST_CHECK(!near(0x1.fffffep127F, infinity, gputest::ulps(5) | gputest::relative(2)));
    GPUTEST_CHECK(!near(__builtin_nan(""), __builtin_nan(""), gputest::absolute(infinity)));
    GPUTEST_CHECK(!near((1LL << 60) + 1, 1LL << 60, {}));
    GPUTEST_CHECK(!near(-1, ~0U, {}));
}

__host__ __device__ void fail_with_every_type(int value) {
    GPUTEST_CHECK(value % 100 == answer);
    GPUTEST_CHECK(~0ULL - value < 7U);
    GPUTEST_CHECK(0.5F * value >= 100.25);
    GPUTEST_CHECK(__half(1.5F) != __half(1.5F));
    GPUTEST_CHECK(reinterpret_cast<int*>(0x10) == nullptr);
    GPUTEST_CHECK(colour::red == colour::green);
    GPUTEST_CHECK(opaque{} == opaque{});
    GPUTEST_CHECK_NEAR(__nv_bfloat16(2.0F), value, gputest::ulps(1));
}

__global__ void passing_kernel() {
    pass_every_form();
    pass_tolerances();
}

__global__ void fail_in_one_thread(int value) {
    if (blockIdx.y == 1 && threadIdx.x == 5) fail_with_every_type(value);
}

__global__ void check_then_store(int* target) {
    GPUTEST_CHECK(*target == answer);
    *target = 1;
}

__global__ void fail_everywhere(int value) { GPUTEST_CHECK(value == answer); }

__device__ volatile int never_set = 0;

/// Block 0 never ends by itself. Every thread of block 1 fails.
__global__ void require_beside_endless_threads(int value) {
    while (blockIdx.x == 0 && never_set == 0) {}
    if (threadIdx.x == 0) GPUTEST_CHECK(value < 0);
    __syncthreads();
    GPUTEST_REQUIRE(value == answer);
    printf("went on\n");
}

bool has_context() { return gputest::detail::check_contexts(gputest::detail::wait::no).has_context; }

} // namespace

CASE(Host, PassesEveryForm) {
    pass_every_form();
    pass_tolerances();
    GPUTEST_CHECK(std::string("a") + "b" == "ab");
    GPUTEST_CHECK(std::make_unique<int>(1));
}

CASE(Context, FirstCaseAsksOnlyQuestions) {
    gputest::needs_memory(1);
    gputest::needs_compute_capability(1);
    GPUTEST_CHECK(!has_context());
}

CASE(Context, SecondCaseStillHasNone) { GPUTEST_CHECK(!has_context()); }

CASE(HostFails, WithEveryType) { fail_with_every_type(41); }

CASE(HostFails, AndEndsAtARequire) {
    GPUTEST_REQUIRE(1 + 1 == 3);
    GPUTEST_CHECK(false);
}

CASE(Device, PassesEveryForm) {
    gputest::needs_gpu();
    passing_kernel<<<2, 64>>>();
    GPUTEST_CUDA_TRY(cudaDeviceSynchronize());
}

CASE(Fails, WithEveryTypeAndNeverWaits) {
    gputest::needs_gpu();
    fail_in_one_thread<<<dim3(1, 2), 8>>>(41);
}

CASE(Fails, AndTheKernelGoesOn) {
    gputest::needs_gpu();
    const buffer<int> target({0});
    check_then_store<<<1, 1>>>(target.data());
    GPUTEST_CHECK(target.read()[0] == 1);
}

CASE(Fails, InAMillionThreads) {
    gputest::needs_gpu();
    fail_everywhere<<<1000, 1000>>>(41);
}

CASE(Fails, InTwoUnitsAndOnTwoStreams) {
    gputest::needs_gpu();
    const auto one = gputest::detail::make_stream(cudaStreamNonBlocking);
    const auto other = gputest::detail::make_stream(cudaStreamNonBlocking);
    fail_everywhere<<<1, 1, 0, one.get()>>>(41);
    fail_in_another_unit(other.get());
}

CASE(Fails, OnEveryDevice) {
    gputest::needs_gpu();
    int count = 0;
    GPUTEST_CUDA_TRY(cudaGetDeviceCount(&count));
    for (int device = count - 1; device >= 0; --device) {
        GPUTEST_CUDA_TRY(cudaSetDevice(device));
        fail_everywhere<<<1, 1>>>(device);
    }
}

CASE(Fails, BeforeADeviceReset) {
    gputest::needs_gpu();
    fail_everywhere<<<1, 1>>>(41);
    gputest::collect_checks();
    GPUTEST_CUDA_TRY(cudaDeviceReset());
}

CASE(Fails, ArraysThatDiffer) {
    gputest::needs_gpu();
    const buffer<int> actual({1, 2, 30, 4, 7});
    const buffer<long> expected({1, 2, 3, 4, 5});
    GPUTEST_CHECK_ARRAYS(actual.data(), expected.data(), 5);
}

CASE(Arrays, GiveTheCountTheWorstAndTheFirstIndices) {
    gputest::needs_gpu();
    std::vector<float> values(3'000'001, 1.0F);
    const buffer<float> expected(values);
    GPUTEST_REQUIRE_ARRAYS(expected.data(), expected.data(), values.size());
    GPUTEST_CHECK_ARRAYS(expected.data(), expected.data(), 0);

    values[3] = 1.001F;
    for (std::size_t index = 0; index < values.size(); index += 250'000) values[index] = 2.0F;
    values.back() = 9.0F;
    const auto found =
        gputest::compare_arrays(buffer<float>(values).data(), expected.data(), values.size(), gputest::relative(0.01));
    GPUTEST_CHECK(found.mismatches == 13);
    GPUTEST_CHECK(found.worst_error == 8.0);
    GPUTEST_CHECK(found.first_indices ==
                  std::vector<std::size_t>{0, 250'000, 500'000, 750'000, 1'000'000, 1'250'000, 1'500'000, 1'750'000});

    const buffer<float> not_a_number({std::numeric_limits<float>::quiet_NaN()});
    GPUTEST_CHECK(gputest::compare_arrays(not_a_number.data(), not_a_number.data(), 1).mismatches == 1);
}

CASE(Skips, ForDevices) { gputest::needs_devices(99); }
CASE(Skips, ForComputeCapability) { gputest::needs_compute_capability(99, 5); }
CASE(Skips, ForMemory) { gputest::needs_memory(std::size_t{1} << 50U); }

CASE(Stops, AtARequire) {
    gputest::needs_gpu();
    require_beside_endless_threads<<<2, 256>>>(41);
}
