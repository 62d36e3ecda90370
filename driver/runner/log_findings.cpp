#include "runner/log_findings.hpp"

#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

/// The whole line in which `part` first stands.
std::optional<std::string_view> line_with(std::string_view log, std::string_view part) {
    const auto found = log.find(part);
    if (found == std::string_view::npos) return std::nullopt;
    return first_line(log.substr(log.rfind('\n', found) + 1));
}

/// "1,2,3" after `label` and before "]".
std::optional<Dim3> parse_dim3(std::string_view text, std::string_view label) {
    const auto parts = split(between(text, label, "]").value_or(""), ',');
    Dim3 dim{};
    if (parts.size() != dim.size()) return std::nullopt;
    std::ranges::transform(parts, dim.begin(),
                           [](auto part) { return parse_number<unsigned>(trim(part)).value_or(0); });
    return dim;
}

/// A failure at the "file:line:" that `text` starts with.
Failure failure_at(std::string_view text) {
    const auto parts = split(text, ':');
    const auto line = parts.size() > 1 ? parse_number<int>(parts[1]) : std::nullopt;
    return line ? Failure{.file = std::string(parts[0]), .line = *line} : Failure{};
}

} // namespace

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

bool find_c2h_checks(std::string_view log, Failures& failures) {
    // file:line:
    //     REQUIRE(x == 1) failed
    //     block [0, 0, 0], thread [5, 0, 0]
    const auto lines = split(log, '\n');
    bool found = false;
    for (std::size_t index = 2; index < lines.size(); ++index) {
        const auto check = trim(lines[index - 1]);
        constexpr std::string_view ending = ") failed";
        if (!lines[index].starts_with("    block [") || !check.ends_with(ending) || !contains(check, "(")) continue;
        auto failure = failure_at(lines[index - 2]);
        failure.message = check;
        failure.expression = check.substr(0, check.size() - ending.size()).substr(check.find('(') + 1);
        failure.block = parse_dim3(lines[index], "block [");
        failure.thread = parse_dim3(lines[index], "thread [");
        failures.add(std::move(failure));
        found = true;
    }
    return found;
}

std::optional<Failure> find_sanitizer_report(std::string_view log) {
    // file:line:column: runtime error: signed integer overflow
    for (auto rest = log; const auto line = line_with(rest, ": runtime error: ");) {
        auto failure = failure_at(*line);
        if (failure.line > 0 && parse_number<int>(split(*line, ':')[2])) {
            failure.message = line->substr(line->find("runtime error: "));
            return failure;
        }
        rest.remove_prefix(static_cast<std::size_t>(line->end() - rest.begin()));
    }
    // SUMMARY: AddressSanitizer: heap-use-after-free file:line in function
    for (const std::string_view tool : {"Address", "Leak", "Memory", "Thread"}) {
        if (!contains(log, "\nSUMMARY: ")) break;
        const auto summary = between(log, fmt::format("\nSUMMARY: {}Sanitizer: ", tool), "\n");
        if (summary) return Failure{.message = fmt::format("{}Sanitizer: {}", tool, *summary)};
    }
    return std::nullopt;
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
