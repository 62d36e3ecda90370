// A regular expression in CMake's dialect, which is how CTest's users write them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace testd {

class Pattern {
public:
    /// Throws UsageError if `source` is malformed.
    explicit Pattern(std::string source);

    /// "." matches a line end too, and "^" and "$" match only at the ends of `text`.
    [[nodiscard]] bool found_in(std::string_view text) const;

    [[nodiscard]] const std::string& source() const { return source_; }

private:
    struct Compiled;

    std::string source_;
    std::shared_ptr<Compiled> compiled_;
};

/// The first of `patterns` that is found in `text`, or null.
const Pattern* first_found(const std::vector<Pattern>& patterns, std::string_view text);

} // namespace testd
