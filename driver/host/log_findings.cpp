#include "host/log_findings.hpp"

#include "frameworks/host_sanitizer.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

#include <span>

namespace testd {
namespace {

constexpr std::string_view check_ending = ") failed";

bool is_check(std::string_view line) { return line.ends_with(check_ending) && line.contains("("); }

} // namespace

std::optional<Dim3> parse_dim3(std::string_view text, std::string_view label, std::string_view close) {
    const auto parts = split(between(text, label, close).value_or(""), ',');
    Dim3 dim{};
    if (parts.size() != dim.size()) return std::nullopt;
    std::ranges::transform(parts, dim.begin(),
                           [](auto part) { return parse_number<unsigned>(trim(part)).value_or(0); });
    return dim;
}

void find_device_asserts(std::string_view log, Failures& failures) {
    // file:line: function: block: [0,0,0], thread: [5,0,0] Assertion `x != n` failed.
    for (const auto line : split(log, '\n')) {
        const auto expression = between(line, "] Assertion `", "` failed.");
        if (!expression) continue;
        auto failure = failure_at(line);
        failure.message = fmt::format("assert({}) failed", *expression);
        failure.expression = *expression;
        failure.block = parse_dim3(line, "block: [");
        failure.thread = parse_dim3(line, "thread: [");
        failures.add(std::move(failure));
    }
}

void read_check(Failure& failure) {
    // CHECK(a == b) failed
    //     block [1, 0, 0], thread [5, 0, 0]
    //     values: 41 == 42
    const auto text = failure.message;
    const auto lines = split(text, '\n');
    if (lines.size() < 2 || !is_check(lines[0])) return;
    const auto check = lines[0];
    auto rest = std::span(lines).subspan(1);
    if (rest.front().starts_with("    block [")) {
        failure.block = parse_dim3(rest.front(), "block [");
        failure.thread = parse_dim3(rest.front(), "thread [");
        rest = rest.subspan(1);
    }
    constexpr std::string_view values_label = "    values: ";
    if (!rest.empty() && rest.front().starts_with(values_label)) {
        failure.values = rest.front().substr(values_label.size());
        rest = rest.subspan(1);
    }
    if (rest.size() + 1 == lines.size()) return;

    failure.expression = check.substr(0, check.size() - check_ending.size()).substr(check.find('(') + 1);
    failure.message = failure.values.empty() ? std::string(check) : fmt::format("{}: {}", check, failure.values);
    for (const auto line : rest) failure.message += fmt::format("\n{}", trim(line));
}

bool find_printed_checks(std::string_view log, Side side, Failures& failures) {
    // A line "file:line:", and then the check, indented.
    const auto lines = split(log, '\n');
    bool found = false;
    for (auto line = lines.begin(); lines.end() - line > 2; ++line) {
        if (!line[0].ends_with(':') || !line[1].starts_with("    ") || !is_check(line[1])) continue;
        auto failure = failure_at(line[0]);
        failure.message = trim(line[1]);
        for (auto next = line + 2; next != lines.end() && next->starts_with("    "); ++next) {
            failure.message += fmt::format("\n{}", *next);
        }
        read_check(failure);
        if (side == Side::device && !failure.block) continue;
        failures.add(std::move(failure));
        found = true;
    }
    return found;
}

std::optional<std::string> find_load_failure(const Exit& exit, std::string_view log) {
    if (exit.start_error != 0) return "it " + exit.describe();
    if (exit.code == 0) return std::nullopt;
    for (const auto* complaint : {"error while loading shared libraries: ", "' not found (required by "}) {
        if (const auto line = line_with(log, complaint)) return std::string(*line);
    }
    return std::nullopt;
}

} // namespace testd
