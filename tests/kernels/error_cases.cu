// Exceptions, and the macros that throw them.

#include "cases.cuh"
#include "other_unit.hpp"

#include <gputest/death.hpp>

namespace {

cudaError_t counted(int& calls, cudaError_t result) {
    ++calls;
    return result;
}

static_assert(std::is_base_of_v<gputest::bad_alloc, gputest::out_of_memory>);
static_assert(std::is_base_of_v<std::bad_alloc, gputest::bad_alloc>);
static_assert(std::is_base_of_v<std::logic_error, gputest::logic_error>);
static_assert(std::is_base_of_v<std::out_of_range, gputest::out_of_range>);
static_assert(std::is_nothrow_copy_constructible_v<gputest::out_of_memory>);

} // namespace

CASE(Host, PreconditionsThrowTheChosenType) {
    int calls = 0;
    const auto unmet = [&] { GPUTEST_EXPECTS(++calls == 0, "not " + std::to_string(calls)); };
    const auto place = __FILE__ ":" + std::to_string(__LINE__ - 1);
    GPUTEST_CHECK(thrown_by<gputest::logic_error>(unmet) == place + ": not 1");
    GPUTEST_EXPECTS(++calls == 2, std::to_string(++calls));
    GPUTEST_CHECK(calls == 2);
    GPUTEST_CHECK(
        has(thrown_by<gputest::out_of_range>([] { GPUTEST_EXPECTS(false, "far", gputest::out_of_range); }), "far"));
    GPUTEST_CHECK(has(thrown_by<gputest::logic_error>([] { GPUTEST_FAIL("never"); }), "never"));
    GPUTEST_CHECK(has(thrown_by<std::runtime_error>([] { GPUTEST_FAIL("own", std::runtime_error); }), "own"));
}

CASE(Host, FailedCallsThrowWithTheErrorsNameAndText) {
    int calls = 0;
    GPUTEST_CUDA_TRY(counted(calls, cudaSuccess));
    GPUTEST_CUDA_TRY_ALLOC(counted(calls, cudaSuccess));
    GPUTEST_ASSERT_CUDA_SUCCESS(counted(calls, cudaSuccess));
    auto code = cudaSuccess;
    try {
        GPUTEST_CUDA_TRY(counted(calls, cudaErrorInvalidValue));
    } catch (const gputest::cuda_error& error) {
        code = error.code();
        GPUTEST_CHECK(has(error.what(), "error_cases.cu:") &&
                      has(error.what(), "cudaErrorInvalidValue: invalid argument"));
    }
    GPUTEST_CHECK(code == cudaErrorInvalidValue);
    GPUTEST_CHECK(calls == 4);
    GPUTEST_CHECK(
        has(thrown_by<std::range_error>([] { GPUTEST_CUDA_TRY(cudaErrorInvalidValue, std::range_error); }), "invalid"));
}

CASE(Host, FailedAllocationsAreBadAlloc) {
    const auto exhausted = [] { GPUTEST_CUDA_TRY_ALLOC(cudaErrorMemoryAllocation); };
    const auto other = [] { GPUTEST_CUDA_TRY_ALLOC(cudaErrorInvalidValue); };
    GPUTEST_CHECK(has(thrown_by<gputest::out_of_memory>(exhausted), "cudaErrorMemoryAllocation"));
    GPUTEST_CHECK(
        has(thrown_by<std::bad_alloc>([&] { thrown_by<gputest::out_of_memory>(other); }), "cudaErrorInvalidValue"));
}

CASE(Host, AnAssertedCallIsCheckedOnlyInDebugBuilds) {
    GPUTEST_EXPECT_DEATH(GPUTEST_ASSERT_CUDA_SUCCESS(cudaErrorInvalidValue),
                         "error_cases.cu:[0-9]+: .*cudaErrorInvalidValue");
    GPUTEST_CHECK(release_build_makes_the_call());
}

CASE(Device, AnErrorThatIsNotStickyIsCleared) {
    gputest::needs_gpu();
    void* memory = nullptr;
    GPUTEST_CHECK(has(
        thrown_by<gputest::out_of_memory>([&] { GPUTEST_CUDA_TRY_ALLOC(cudaMalloc(&memory, std::size_t{1} << 50U)); }),
        "out of memory"));
    GPUTEST_CHECK(cudaPeekAtLastError() == cudaSuccess);
}
