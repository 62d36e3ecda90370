// An operand of a failed check, in a form that is the same on the host and on the device.
#pragma once

#include "gputest/detail/config.hpp"

#include <cstddef>
#include <type_traits>

namespace gputest::detail {

/// `__half`, `__nv_bfloat16` and the 8-bit floats. Knowing them by their shape spares every user their headers.
template <class Type, class = void>
inline constexpr bool is_small_float = false;

template <class Type>
inline constexpr bool is_small_float<Type, std::enable_if_t<std::is_class_v<Type> && sizeof(Type) <= 2>> =
    std::is_constructible_v<float, Type> && std::is_constructible_v<Type, float>;

struct value {
    enum class kind : unsigned char { unknown, boolean, signed_integer, unsigned_integer, single, real, pointer };

    kind type = kind::unknown;
    unsigned long long integer = 0;
    double real = 0;
};

GPUTEST_EITHER_SIDE
template <class Type>
GPUTEST_HOST_DEVICE value value_of([[maybe_unused]] const Type& operand) {
    using kind = value::kind;
    if constexpr (std::is_same_v<Type, bool>) {
        return {kind::boolean, operand ? 1U : 0U};
    } else if constexpr (std::is_enum_v<Type>) {
        return value_of(static_cast<std::underlying_type_t<Type>>(operand));
    } else if constexpr (std::is_integral_v<Type> && sizeof(Type) <= sizeof(long long)) {
        return {std::is_signed_v<Type> ? kind::signed_integer : kind::unsigned_integer,
                static_cast<unsigned long long>(operand)};
    } else if constexpr (std::is_same_v<Type, float> || is_small_float<Type>) {
        return {kind::single, 0, static_cast<float>(operand)};
    } else if constexpr (std::is_floating_point_v<Type>) {
        return {kind::real, 0, static_cast<double>(operand)};
    } else if constexpr (std::is_pointer_v<Type> || std::is_null_pointer_v<Type>) {
        return {kind::pointer, reinterpret_cast<unsigned long long>(operand)};
    } else {
        return {};
    }
}

/// Calls `print(format, before, operand, after)`, as for `printf`. Floats get the digits that tell any two apart.
GPUTEST_EITHER_SIDE
template <class Print>
GPUTEST_HOST_DEVICE void print_value(Print& print, const char* before, const value& operand, const char* after) {
    switch (operand.type) {
    case value::kind::unknown: print("%s%s%s", before, "?", after); break;
    case value::kind::boolean: print("%s%s%s", before, operand.integer != 0 ? "true" : "false", after); break;
    case value::kind::signed_integer: print("%s%lld%s", before, static_cast<long long>(operand.integer), after); break;
    case value::kind::unsigned_integer: print("%s%llu%s", before, operand.integer, after); break;
    case value::kind::single: print("%s%.9g%s", before, operand.real, after); break;
    case value::kind::real: print("%s%.17g%s", before, operand.real, after); break;
    case value::kind::pointer: print("%s0x%llx%s", before, operand.integer, after); break;
    }
}

/// What a failed expression came to: "41 == 42", or one value if `relation` is empty.
struct operands {
    value left;
    value right;
    const char* relation = ""; ///< With a space on each side.
};

} // namespace gputest::detail
