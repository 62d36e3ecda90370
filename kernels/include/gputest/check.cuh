// One assertion for host and device code, under GoogleTest, Catch2 or no framework.
#pragma once

#include "gputest/detail/expression.hpp"
#include "gputest/detail/failure.hpp"
#include "gputest/detail/framework.hpp"
#include "gputest/tolerance.hpp"

#ifdef __CUDACC__
#include "gputest/detail/device_log.cuh"
#endif

namespace gputest {

/// Waits for the device, and reports its failed checks now. This happens by itself when a case or the program ends.
/// Call it before `cudaDeviceReset`, which would lose them.
inline void collect_checks() { detail::settle(); }

namespace detail {

struct near_result {
    GPUTEST_HOST_DEVICE explicit operator bool() const { return holds; }
    [[nodiscard]] GPUTEST_HOST_DEVICE operands describe() const { return {actual, expected, " vs "}; }

    bool holds;
    value actual;
    value expected;
};

template <class Actual, class Expected>
GPUTEST_HOST_DEVICE near_result check_near(Actual actual, Expected expected, tolerance allowed) {
    return {near(actual, expected, allowed), value_of(actual), value_of(expected)};
}

/// It is static, since it uses the log of its own translation unit.
GPUTEST_EITHER_SIDE
template <severity How, bool Wanted, class Result>
static GPUTEST_HOST_DEVICE inline void check(const char* file, int line, const char* text, Result&& result) {
    if (__builtin_expect(static_cast<bool>(result) == Wanted ? 1 : 0, 1) != 0) return;
#ifdef __CUDA_ARCH__
    if constexpr (How == severity::ends_case) stop_kernel(unit_log, {file, line, text}, describe(0, result));
    record_failure(unit_log, {file, line, text}, describe(0, result));
#else
    fail_on_host({file, line, text}, How, describe(0, result));
#endif
}

} // namespace detail
} // namespace gputest

/// `text` is spelt by the outermost macro, before the macros within the expression are expanded.
#define GPUTEST_DETAIL_CHECK_RESULT(how, wanted, text, ...) \
    ::gputest::detail::check<::gputest::detail::severity::how, wanted>(__FILE__, __LINE__, text, __VA_ARGS__)

#define GPUTEST_DETAIL_CHECK(how, wanted, text, ...) \
    GPUTEST_DETAIL_CHECK_RESULT(how, wanted, text, (::gputest::detail::capture{} <= __VA_ARGS__))

/// If the expression is false, the case fails, and this thread goes on.
#define GPUTEST_CHECK(...) GPUTEST_DETAIL_CHECK(goes_on, true, "GPUTEST_CHECK(" #__VA_ARGS__ ")", __VA_ARGS__)

/// If the expression is false, the case fails. On the host it ends there; on the device the kernel does.
#define GPUTEST_REQUIRE(...) GPUTEST_DETAIL_CHECK(ends_case, true, "GPUTEST_REQUIRE(" #__VA_ARGS__ ")", __VA_ARGS__)

/// GPUTEST_CHECK_NEAR(actual, expected, tolerance)
#define GPUTEST_CHECK_NEAR(...)                                                        \
    GPUTEST_DETAIL_CHECK_RESULT(goes_on, true, "GPUTEST_CHECK_NEAR(" #__VA_ARGS__ ")", \
                                ::gputest::detail::check_near(__VA_ARGS__))

#define GPUTEST_REQUIRE_NEAR(...)                                                          \
    GPUTEST_DETAIL_CHECK_RESULT(ends_case, true, "GPUTEST_REQUIRE_NEAR(" #__VA_ARGS__ ")", \
                                ::gputest::detail::check_near(__VA_ARGS__))
