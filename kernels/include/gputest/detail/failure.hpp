// A failed check: its record, and the text that every framework and gpu-testd get for it.
#pragma once

#include "gputest/detail/harness.hpp"
#include "gputest/detail/value.hpp"

namespace gputest::detail {

/// Where a check stands, and how it reads: "CHECK(a == b)".
struct site {
    const char* file;
    int line;
    const char* check;
};

/// Prints the last line of this layout, which gpu-testd reads, and which extends that of CCCL's checks:
///
///     CHECK(a == b) failed
///         block [1, 0, 0], thread [5, 0, 0]
///         values: 41 == 42
GPUTEST_EITHER_SIDE
template <class Print>
GPUTEST_HOST_DEVICE void print_operands(Print& print, const value& left, const char* relation, const value& right) {
    if (*relation != '\0' || left.type != value::kind::unknown) print_value(print, "\n    values: ", left, relation);
    if (*relation != '\0') print_value(print, "", right, "");
}

/// Text of a bounded length, for which the headers of <string> would cost every user time.
class message {
public:
    template <class... Arguments>
    void operator()(const char* format, Arguments... arguments) {
        const auto size = std::strlen(text_.data());
        std::snprintf(text_.data() + size, text_.size() - size, format, arguments...);
    }

    [[nodiscard]] const char* c_str() const { return text_.data(); }

private:
    std::array<char, 2048> text_{};
};

inline void fail_on_host(const site& where, severity how, const operands& values) {
    message text;
    text("%s failed", where.check);
    print_operands(text, values.left, values.relation, values.right);
    report_failure(where.file, where.line, text.c_str(), how);
}

} // namespace gputest::detail
