// Takes an expression apart, so that a failed check can show its operands.
//
// `capture{} <= a == b` groups as `(capture{} <= a) == b`. Whatever binds less tightly, such as `&&`, sees a plain
// truth value, and so keeps its short circuit.
#pragma once

#include "gputest/detail/value.hpp"

#ifdef __GNUC__
// A comparison that is fine with a literal, such as `size == 1`, would draw warnings once its operands are variables.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
#endif

namespace gputest::detail {

/// Scalars are taken by value: device code may read a host's `constexpr` variable, but not refer to it.
template <class Type>
using if_scalar = std::enable_if_t<std::is_scalar_v<Type>, int>;
template <class Type>
using if_object = std::enable_if_t<!std::is_scalar_v<std::decay_t<Type>>, int>;

template <class Type>
struct operand;

/// The result of an operator, and what it was applied to.
template <class Result, class Left, class Right>
struct binary : operand<Result> {
    GPUTEST_EITHER_SIDE
    GPUTEST_HOST_DEVICE binary(Result result, Left first, const char* symbol, Right second)
        : operand<Result>{static_cast<Result&&>(result)}, left(static_cast<Left&&>(first)), relation(symbol),
          right(static_cast<Right&&>(second)) {}

    [[nodiscard]] GPUTEST_HOST_DEVICE operands describe() const { return {value_of(left), value_of(right), relation}; }

    Left left;
    const char* relation;
    Right right;
};

// If the operands cannot be compared as they are, the integer among them was a literal 0 or NULL, as in `pointer == 0`.
// The second overload puts that literal back.
#define GPUTEST_DEFINE_OPERATOR(name, symbol)                                                                          \
    GPUTEST_EITHER_SIDE                                                                                                \
    template <class Left, class Right>                                                                                 \
    GPUTEST_HOST_DEVICE auto name(int /*first choice*/, Left& left, Right& right) -> decltype(left symbol right) {     \
        return left symbol right;                                                                                      \
    }                                                                                                                  \
    GPUTEST_EITHER_SIDE                                                                                                \
    template <class Left, class Right>                                                                                 \
    GPUTEST_HOST_DEVICE auto name(long /*second choice*/, [[maybe_unused]] Left& left,                                 \
                                  [[maybe_unused]] Right& right) {                                                     \
        static_assert(std::is_integral_v<Left> || std::is_integral_v<Right>, "these types have no operator " #symbol); \
        if constexpr (std::is_integral_v<Right>) {                                                                     \
            return left symbol 0;                                                                                      \
        } else {                                                                                                       \
            return 0 symbol right;                                                                                     \
        }                                                                                                              \
    }                                                                                                                  \
    GPUTEST_EITHER_SIDE                                                                                                \
    template <class Left, class Right, if_scalar<Right> = 0>                                                           \
    GPUTEST_HOST_DEVICE auto operator symbol(operand<Left>&& left, Right right) {                                      \
        using result = decltype(name(0, left.held, right));                                                            \
        return binary<result, Left, Right>(name(0, left.held, right), left.take(), " " #symbol " ", right);            \
    }                                                                                                                  \
    GPUTEST_EITHER_SIDE                                                                                                \
    template <class Left, class Right, if_object<Right> = 0>                                                           \
    GPUTEST_HOST_DEVICE auto operator symbol(operand<Left>&& left, Right&& right) {                                    \
        using result = decltype(name(0, left.held, right));                                                            \
        return binary<result, Left, Right&>(name(0, left.held, right), left.take(), " " #symbol " ", right);           \
    }

/// `Type` is a reference, unless it is a scalar or the result of an operator.
template <class Type>
struct operand {
    GPUTEST_EITHER_SIDE
    GPUTEST_HOST_DEVICE explicit operator bool() { return static_cast<bool>(held); }

    [[nodiscard]] GPUTEST_HOST_DEVICE operands describe() const { return {value_of(held), {}, ""}; }
    GPUTEST_HOST_DEVICE Type&& take() { return static_cast<Type&&>(held); }

    Type held;
};

// NOLINTBEGIN(bugprone-macro-parentheses,modernize-use-nullptr)
GPUTEST_DEFINE_OPERATOR(apply_equal, ==)
GPUTEST_DEFINE_OPERATOR(apply_unequal, !=)
GPUTEST_DEFINE_OPERATOR(apply_less, <)
GPUTEST_DEFINE_OPERATOR(apply_at_most, <=)
GPUTEST_DEFINE_OPERATOR(apply_greater, >)
GPUTEST_DEFINE_OPERATOR(apply_at_least, >=)
GPUTEST_DEFINE_OPERATOR(apply_and, &)
GPUTEST_DEFINE_OPERATOR(apply_or, |)
GPUTEST_DEFINE_OPERATOR(apply_xor, ^)
// NOLINTEND(bugprone-macro-parentheses,modernize-use-nullptr)
#undef GPUTEST_DEFINE_OPERATOR

struct capture {};

template <class Type, if_scalar<Type> = 0>
GPUTEST_HOST_DEVICE operand<Type> operator<=(capture /*start*/, Type first) {
    return {first};
}

template <class Type, if_object<Type> = 0>
GPUTEST_HOST_DEVICE operand<Type&> operator<=(capture /*start*/, Type&& first) {
    return {first};
}

template <class Result>
GPUTEST_HOST_DEVICE auto describe(int /*first choice*/, const Result& result) -> decltype(operands(result.describe())) {
    return result.describe();
}

template <class Result>
GPUTEST_HOST_DEVICE operands describe(long /*second choice*/, const Result& result) {
    return {value_of(result), {}, ""};
}

} // namespace gputest::detail

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif
