#include "model/pattern.hpp"

#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/format.h>
#include <regex.h>

#include <utility>

namespace testd {
namespace {

[[noreturn]] void refuse_pattern(std::string_view source, std::string_view cause) {
    throw UsageError(fmt::format("malformed regular expression \"{}\": {}", source, cause));
}

/// In CMake's dialect a backslash only ever quotes the next letter, and braces are ordinary.
std::string to_posix(std::string_view source) {
    // Each repetition of a repetition doubles what the library compiles. CMake refuses these too.
    constexpr int deepest = 10;
    int depth = 0;
    bool after_repeat = false;
    std::string posix;
    for (std::size_t index = 0; index < source.size(); ++index) {
        const char letter = source[index];
        const bool repeats = letter == '*' || letter == '+' || letter == '?';
        depth += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
        if (depth < 0 || depth > deepest || (std::exchange(after_repeat, repeats) && repeats))
            refuse_pattern(source, depth < 0 ? "unmatched )" : "nested too deeply");
        if (letter == '[') {
            const auto first = index + (source.substr(index).starts_with("[^") ? 2 : 1);
            const auto close = std::min(source.find(']', first + 1), source.size());
            posix += source.substr(index, close + 1 - index);
            index = close;
        } else if (letter == '\\' && index + 1 < source.size()) {
            if (std::string_view(R"(^$.[()|*+?{\)").contains(source.substr(++index, 1))) posix += '\\';
            posix += source[index];
        } else if (letter == '^' || letter == '$') {
            // Inside a pattern, the library lets these two match at a line end.
            posix += letter == '^' ? "\\`" : "\\'";
        } else {
            if (letter == '{') posix += '\\';
            posix += letter;
        }
    }
    return posix;
}

} // namespace

struct Pattern::Compiled : regex_t {};

Pattern::Pattern(std::string source) : source_(std::move(source)) {
    auto compiled = std::make_unique<Compiled>();
    // One pass from the start. Left to search, the library would try each position in turn, in quadratic time.
    const auto whole = fmt::format("^([^a]|a)*({})", to_posix(source_));
    if (const int error = regcomp(compiled.get(), whole.c_str(), REG_EXTENDED | REG_NOSUB)) {
        std::array<char, 128> cause{};
        regerror(error, compiled.get(), cause.data(), cause.size());
        refuse_pattern(source_, cause.data());
    }
    compiled_ = {compiled.release(), [](Compiled* done) { regfree(std::unique_ptr<Compiled>(done).get()); }};
}

bool Pattern::found_in(std::string_view text) const {
    // A copy ends with a NUL, which sanitizers' own `regexec` needs. The range lets it hold others.
    const std::string terminated(text);
    regmatch_t range{.rm_so = 0, .rm_eo = static_cast<regoff_t>(text.size())};
    return regexec(compiled_.get(), terminated.c_str(), 1, &range, REG_STARTEND) == 0;
}

const Pattern* first_found(const std::vector<Pattern>& patterns, std::string_view text) {
    const auto found = std::ranges::find_if(patterns, [&](const Pattern& pattern) { return pattern.found_in(text); });
    return found != patterns.end() ? &*found : nullptr;
}

} // namespace testd
