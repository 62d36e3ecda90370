#include "frameworks/host_sanitizer.hpp"

#include "model/text.hpp"

namespace testd {
namespace {

constexpr std::string_view undefined_sign = ": runtime error: ";
constexpr std::string_view summary_sign = "SUMMARY: ";

/// Interpreters and compilers under test word their own errors as UBSan does.
bool is_compiled_source(std::string_view file) {
    const auto name = file.substr(file.rfind('/') + 1);
    const auto extension = name.contains(".") ? lower_case(name.substr(name.rfind('.'))) : "";
    return extension.empty()
               ? file.contains("include/")
               : std::string_view(
                     " .c .cc .cpp .cxx .c++ .cppm .ixx .cu .cuh .h .hh .hpp .hxx .h++ .inl .inc .ipp .tcc .tpp .def ")
                     .contains(" " + extension + " ");
}

/// file:line:column: runtime error: signed integer overflow
bool reports_undefined_behaviour(std::string_view line) {
    const auto place = failure_at(line);
    return place.line > 0 && is_compiled_source(place.file) && parse_number<int>(split(line, ':')[2]);
}

/// SUMMARY: AddressSanitizer: heap-use-after-free file:line in function
bool is_sanitizer_summary(std::string_view line) {
    const auto tool = between(line, summary_sign, "Sanitizer: ").value_or("");
    return line.starts_with(summary_sign) && line.contains("Sanitizer: ") &&
           (tool == "Address" || tool == "Leak" || tool == "Memory" || tool == "Thread");
}

std::optional<std::string_view> first_line_that(bool (*fits)(std::string_view), std::string_view sign,
                                                std::string_view log) {
    while (const auto line = line_with(log, sign)) {
        if (fits(*line)) return line;
        log.remove_prefix(static_cast<std::size_t>(line->end() - log.begin()));
    }
    return std::nullopt;
}

} // namespace

Failure failure_at(std::string_view text) {
    const auto parts = split(text, ':');
    const auto line = parts.size() > 1 ? parse_number<int>(parts[1]) : std::nullopt;
    return line ? Failure{.file = std::string(parts[0]), .line = *line} : Failure{};
}

std::optional<std::string_view> find_sanitizer_line(std::string_view log) {
    const auto undefined = first_line_that(reports_undefined_behaviour, undefined_sign, log);
    return undefined ? undefined : first_line_that(is_sanitizer_summary, summary_sign, log);
}

std::optional<Failure> find_sanitizer_report(std::string_view log) {
    const auto line = find_sanitizer_line(log);
    if (!line) return std::nullopt;
    if (is_sanitizer_summary(*line)) return Failure{.message = std::string(line->substr(summary_sign.size()))};
    auto failure = failure_at(*line);
    failure.message = line->substr(line->find(undefined_sign) + 2);
    return failure;
}

} // namespace testd
