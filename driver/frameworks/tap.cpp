#include "frameworks/tap.hpp"

#include "frameworks/plain.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// What follows "# WORD" on the line, in any letter case.
std::optional<std::string_view> directive(std::string_view line, std::string_view word) {
    auto hash = line.find('#');
    while (hash != std::string_view::npos && hash > 0 && line[hash - 1] == '\\') hash = line.find('#', hash + 1);
    if (hash == std::string_view::npos) return std::nullopt;
    const auto text = trim(line.substr(hash + 1));
    if (!lower_case(text).starts_with(word)) return std::nullopt;
    return trim(text.substr(std::min(text.find(' '), text.size())));
}

bool starts_with_word(std::string_view line, std::string_view word) {
    return line.starts_with(word) && (line.size() == word.size() || line[word.size()] == ' ');
}

} // namespace

CaseReport read_tap(const Exit& exit, std::string_view output) {
    CaseReport report{.output = std::string(output)};
    const auto fail = [&](std::string_view message) { report.failures.add({.message = std::string(message)}); };
    std::optional<std::size_t> planned;
    std::size_t points = 0;
    std::size_t skipped = 0;
    std::string_view skip_reason = "it reported no test";
    for (auto line : split(output, '\n')) {
        if (line.ends_with('\r')) line.remove_suffix(1);
        const bool passed = starts_with_word(line, "ok");
        if (line.starts_with("Bail out!")) fail(line);
        if (line.starts_with("1..")) {
            planned = parse_number<std::size_t>(trim(line.substr(3, line.find('#') - 3)));
            skip_reason = directive(line, "skip").value_or(skip_reason);
        }
        if (!passed && !starts_with_word(line, "not ok")) continue;
        ++points;
        if (const auto reason = passed ? directive(line, "skip") : std::nullopt) {
            ++skipped;
            skip_reason = *reason;
        } else if (passed == directive(line, "todo").has_value()) {
            fail(passed ? fmt::format("it was expected to fail: {}", line) : std::string(line));
        }
    }
    if (planned && *planned != points)
        fail(fmt::format("it planned {} and ran {}", count_of(*planned, "test"), points));
    if (exit.code != 0 && report.failures.kept.empty()) fail(exit.describe());
    if (!report.failures.kept.empty()) return report;
    report.status = skipped == points ? Status::skipped : Status::passed;
    report.message = skip_reason;
    return report;
}

std::unique_ptr<Adapter> make_tap_adapter(AdapterInput input) {
    return make_whole_program_adapter(std::move(input), read_tap, Stdout::report);
}

} // namespace testd
