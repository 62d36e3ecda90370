// How far apart two numbers may be, on the host and on the device.
#pragma once

#include "gputest/detail/value.hpp"

#include <cstring>

namespace gputest {

/// Two numbers are near if any one of the three allows it. The default allows no difference.
struct tolerance {
    double absolute = 0;
    double relative = 0; ///< A share of the larger magnitude.
    unsigned long long ulps = 0;
};

GPUTEST_HOST_DEVICE constexpr tolerance absolute(double difference) { return {difference, 0, 0}; }
GPUTEST_HOST_DEVICE constexpr tolerance relative(double share) { return {0, share, 0}; }
GPUTEST_HOST_DEVICE constexpr tolerance ulps(unsigned long long steps) { return {0, 0, steps}; }

/// Allows what either allows.
GPUTEST_HOST_DEVICE constexpr tolerance operator|(tolerance one, tolerance other) {
    return {one.absolute > other.absolute ? one.absolute : other.absolute,
            one.relative > other.relative ? one.relative : other.relative,
            one.ulps > other.ulps ? one.ulps : other.ulps};
}

namespace detail {

GPUTEST_EITHER_SIDE
template <class Number>
GPUTEST_HOST_DEVICE double to_double(Number number) {
    if constexpr (is_small_float<Number>) {
        return static_cast<float>(number);
    } else {
        return static_cast<double>(number);
    }
}

GPUTEST_HOST_DEVICE constexpr double magnitude(double number) { return number < 0 ? -number : number; }

/// How many steps lie between two values of one type. Both zeros are the same step.
template <class Number>
GPUTEST_HOST_DEVICE unsigned long long steps_between(Number one, Number other) {
    using bits = unsigned long long;
    static_assert(sizeof(Number) <= sizeof(bits), "numbers wider than 64 bits are not supported");
    if constexpr (std::is_integral_v<Number>) {
        return one < other ? static_cast<bits>(other) - static_cast<bits>(one)
                           : static_cast<bits>(one) - static_cast<bits>(other);
    } else {
        constexpr bits sign = bits{1} << ((8 * sizeof(Number)) - 1);
        bits first = 0;
        bits second = 0;
        memcpy(&first, &one, sizeof one);
        memcpy(&second, &other, sizeof other);
        if (((first ^ second) & sign) != 0) return (first & ~sign) + (second & ~sign);
        return first < second ? second - first : first - second;
    }
}

} // namespace detail

/// The absolute difference. It is infinite if either is NaN.
template <class Actual, class Expected>
GPUTEST_HOST_DEVICE double difference(Actual actual, Expected expected) {
    const double one = detail::to_double(actual);
    const double other = detail::to_double(expected);
    if constexpr (std::is_integral_v<Actual> && std::is_integral_v<Expected>) {
        // Integers that are too long for a double still differ.
        using common = decltype(actual + expected);
        if ((one < 0) == (other < 0)) return static_cast<double>(detail::steps_between<common>(actual, expected));
    }
    if (one == other) return 0;
    const double distance = detail::magnitude(one - other);
    return distance > 0 ? distance : __builtin_huge_val();
}

/// NaN is near nothing, and an infinity only itself. Steps are those of the actual value's type.
GPUTEST_EITHER_SIDE
template <class Actual, class Expected>
GPUTEST_HOST_DEVICE bool near(Actual actual, Expected expected, tolerance allowed) {
    const double distance = difference(actual, expected);
    if (distance == __builtin_huge_val()) return false;
    const double one = detail::magnitude(detail::to_double(actual));
    const double other = detail::magnitude(detail::to_double(expected));
    if (distance <= allowed.absolute || distance <= allowed.relative * (one > other ? one : other)) return true;
    if constexpr (std::is_integral_v<Actual>) {
        return distance <= static_cast<double>(allowed.ulps);
    } else {
        using step_source = std::conditional_t<detail::is_small_float<Actual>, float, double>;
        const auto rounded = static_cast<Actual>(static_cast<step_source>(detail::to_double(expected)));
        return allowed.ulps > 0 && difference(actual, rounded) != __builtin_huge_val() &&
               detail::steps_between(actual, rounded) <= allowed.ulps;
    }
}

} // namespace gputest
