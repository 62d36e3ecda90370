// Catch2 v3, with assertions that work in kernels too. Include this in place of Catch2's headers.
#pragma once

// CCCL builds with this on, to put macros of its own in place of the plain ones.
#pragma push_macro("CATCH_CONFIG_PREFIX_ALL")
#undef CATCH_CONFIG_PREFIX_ALL
#include <catch2/catch_approx.hpp>
#include <catch2/catch_message.hpp>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_all.hpp>
#pragma pop_macro("CATCH_CONFIG_PREFIX_ALL")

#include "gputest/check.cuh"
#include "gputest/detail/catch2_harness.hpp"
#include "gputest/skip.hpp"

// The diagnostic pragmas in Catch2's macros can hang the compiler of CUDA 13.0.
#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ == 13 && __CUDACC_VER_MINOR__ == 0
#undef CATCH_INTERNAL_START_WARNINGS_SUPPRESSION
#undef CATCH_INTERNAL_STOP_WARNINGS_SUPPRESSION
#define CATCH_INTERNAL_START_WARNINGS_SUPPRESSION
#define CATCH_INTERNAL_STOP_WARNINGS_SUPPRESSION
#endif

namespace gputest::detail {

enum class cuda_api : bool { runtime, driver };

/// A result that Catch2 shows by its name.
struct named_result {
    explicit operator bool() const { return code == 0; }

    friend std::ostream& operator<<(std::ostream& out, const named_result& result) {
        if (result.api == cuda_api::runtime) return out << cudaGetErrorName(static_cast<cudaError_t>(result.code));
        const auto* driver = cuda_driver::loaded();
        return out << (driver != nullptr ? driver->error_name(result.code) : "driver error") << " (" << result.code
                   << ")";
    }

    cuda_api api;
    int code;
};

inline void check_result(const char* macro, const Catch::SourceLineInfo& place, const char* call, severity how,
                         const named_result& result) {
    Catch::AssertionHandler handler(macro, place, call, catch2_disposition(how));
    handler.handleExpr(Catch::UnaryExpr<const named_result&>(result));
    handler.complete();
}

/// What FAIL checks on the device: it never holds, and has no value to show.
struct never {
    GPUTEST_HOST_DEVICE explicit operator bool() const { return false; }
};

} // namespace gputest::detail

/// REQUIRE for code that clang compiles for the device alone, where Catch2's own macro is an error.
#define REQUIRE_DEVICE(...) GPUTEST_DETAIL_CHECK(ends_case, true, "REQUIRE_DEVICE(" #__VA_ARGS__ ")", __VA_ARGS__)

// The host's code comes from the host's pass, in which Catch2 is untouched. These take effect in the device's pass.
#ifdef __CUDA_ARCH__
#undef REQUIRE
#undef REQUIRE_FALSE
#undef REQUIRE_NOTHROW
#undef CHECK
#undef CHECK_FALSE
#undef CHECK_NOTHROW
#undef FAIL
#undef FAIL_CHECK
#undef STATIC_REQUIRE
#undef STATIC_REQUIRE_FALSE
#undef STATIC_CHECK
#undef STATIC_CHECK_FALSE

#define REQUIRE(...) GPUTEST_DETAIL_CHECK(ends_case, true, "REQUIRE(" #__VA_ARGS__ ")", __VA_ARGS__)
#define REQUIRE_FALSE(...) GPUTEST_DETAIL_CHECK(ends_case, false, "REQUIRE_FALSE(" #__VA_ARGS__ ")", __VA_ARGS__)
#define CHECK(...) GPUTEST_DETAIL_CHECK(goes_on, true, "CHECK(" #__VA_ARGS__ ")", __VA_ARGS__)
#define CHECK_FALSE(...) GPUTEST_DETAIL_CHECK(goes_on, false, "CHECK_FALSE(" #__VA_ARGS__ ")", __VA_ARGS__)
#define FAIL(...) GPUTEST_DETAIL_CHECK_RESULT(ends_case, true, "FAIL(" #__VA_ARGS__ ")", ::gputest::detail::never{})
#define FAIL_CHECK(...) \
    GPUTEST_DETAIL_CHECK_RESULT(goes_on, true, "FAIL_CHECK(" #__VA_ARGS__ ")", ::gputest::detail::never{})
#define REQUIRE_NOTHROW(...) static_cast<void>(__VA_ARGS__)
#define CHECK_NOTHROW(...) static_cast<void>(__VA_ARGS__)
#define STATIC_REQUIRE(...) static_assert(__VA_ARGS__, #__VA_ARGS__)
#define STATIC_REQUIRE_FALSE(...) static_assert(!(__VA_ARGS__), "!(" #__VA_ARGS__ ")")
#define STATIC_CHECK(...) STATIC_REQUIRE(__VA_ARGS__)
#define STATIC_CHECK_FALSE(...) STATIC_REQUIRE_FALSE(__VA_ARGS__)

#define GPUTEST_DETAIL_CHECK_CALL(macro, how, api, call, ...) \
    GPUTEST_DETAIL_CHECK(how, true, macro "(" call ")", static_cast<int>(__VA_ARGS__) == 0)
#else
#define GPUTEST_DETAIL_CHECK_CALL(macro, how, api, call, ...)                                               \
    ::gputest::detail::check_result(macro, CATCH_INTERNAL_LINEINFO, call, ::gputest::detail::severity::how, \
                                    {::gputest::detail::cuda_api::api, static_cast<int>(__VA_ARGS__)})
#endif

/// That a call of CUDA's driver or runtime succeeds. On the host a failure shows the error's name.
#define REQUIRE_CUDA(...) GPUTEST_DETAIL_CHECK_CALL("REQUIRE_CUDA", ends_case, driver, #__VA_ARGS__, __VA_ARGS__)
#define CHECK_CUDA(...) GPUTEST_DETAIL_CHECK_CALL("CHECK_CUDA", goes_on, driver, #__VA_ARGS__, __VA_ARGS__)
#define REQUIRE_CUDART(...) GPUTEST_DETAIL_CHECK_CALL("REQUIRE_CUDART", ends_case, runtime, #__VA_ARGS__, __VA_ARGS__)
#define CHECK_CUDART(...) GPUTEST_DETAIL_CHECK_CALL("CHECK_CUDART", goes_on, runtime, #__VA_ARGS__, __VA_ARGS__)

/// With launch.cuh: the cases "name - host", "- device" and "- graph", whose one body has the parameter `mode`.
#define GPUTEST_LAUNCH_TEST_CASE(name, tags)                                                                   \
    GPUTEST_DETAIL_LAUNCH_CASES(GPUTEST_JOIN(gputest_launch_body_, __LINE__), TEST_CASE(name " - host", tags), \
                                TEST_CASE(name " - device", tags), TEST_CASE(name " - graph", tags))
