// A second translation unit, which knows of no framework and is built as for a release.

#define NDEBUG
#include "other_unit.hpp"

#include <gputest/check.cuh>
#include <gputest/error.hpp>

namespace {

__global__ void check_sign(int value) {
    GPUTEST_REQUIRE(value != 0);
    GPUTEST_CHECK(value > 0);
}

} // namespace

void fail_in_another_unit(cudaStream_t stream) { check_sign<<<1, 1, 0, stream>>>(-7); }

bool release_build_makes_the_call() {
    int calls = 0;
    GPUTEST_ASSERT_CUDA_SUCCESS(++calls > 0 ? cudaErrorInvalidValue : cudaSuccess);
    return calls == 1;
}
