#include "report/comparison.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

using Row = std::array<std::string, 7>;

std::string_view verdict_of(const Comparison& comparison) {
    return comparison.failed ? "failed" : name_of(comparison.verdict);
}

/// The heading, then what fails the gate, then the rest.
std::vector<Row> rows_of(std::vector<Comparison> comparisons) {
    std::ranges::stable_sort(comparisons, {},
                             [](const auto& each) { return std::pair(!each.fails_gate(), each.verdict); });
    const auto time = [](const std::optional<double>& seconds) {
        return seconds ? format_quantity(*seconds, "s") : "";
    };
    std::vector<Row> rows{{"verdict", "benchmark", "base", "candidate", "change (95% interval)", "launches", "note"}};
    for (const auto& each : comparisons) {
        rows.push_back({std::string(verdict_of(each)), printable_line(each.name), time(each.base_s),
                        time(each.candidate_s), render_change(each),
                        fmt::format("{}+{}", each.base_launches, each.candidate_launches),
                        printable_line(first_line(each.note))});
    }
    return rows;
}

std::string escape_markdown(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        // An entity is never markup. Nor, with an invisible space after it, is a mention or a reference.
        escaped += contains("\\`*_[]<>|&~$!:@#", {&letter, 1}) ? fmt::format("&#{};", static_cast<int>(letter))
                                                               : std::string(1, letter);
        if (letter == '@' || letter == '#') escaped += "&#8203;";
    }
    return escaped;
}

} // namespace

std::string render_change(const Comparison& comparison) {
    if (!comparison.change) return "";
    return fmt::format("{:+.1f}% ({:+.1f}% to {:+.1f}%)", 100 * *comparison.change, 100 * *comparison.low,
                       100 * *comparison.high);
}

std::string render_comparison_counts(const std::vector<Comparison>& comparisons) {
    std::vector<std::string> parts;
    const auto add = [&](std::string_view verdict) {
        if (const auto count = std::ranges::count(comparisons, verdict, verdict_of))
            parts.push_back(fmt::format("{} {}", count, verdict));
    };
    add("failed");
    std::ranges::for_each(names(Change{}), add);
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string render_comparison_table(const std::vector<Comparison>& comparisons) {
    const auto rows = rows_of(comparisons);
    std::array<std::size_t, std::tuple_size_v<Row>> widths{};
    for (const auto& row : rows) {
        std::ranges::transform(row, widths, widths.begin(),
                               [](const auto& cell, auto width) { return std::max(cell.size(), width); });
    }
    std::string text;
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t column = 0; column < row.size(); ++column)
            line += fmt::format("{:{}}  ", row.at(column), widths.at(column));
        text += fmt::format("{}\n", trim(line));
    }
    return fmt::format("{}\n{}\n", text, render_comparison_counts(comparisons));
}

std::string render_comparison_markdown(const std::vector<Comparison>& comparisons) {
    auto text = fmt::format("**Benchmarks: {}**\n\n", render_comparison_counts(comparisons));
    bool heading = true;
    for (auto row : rows_of(comparisons)) {
        std::ranges::transform(row, row.begin(), escape_markdown);
        text += fmt::format("| {} |\n", fmt::join(row, " | "));
        if (std::exchange(heading, false)) text += "|---|---|--:|--:|--:|--:|---|\n";
    }
    return text;
}

} // namespace testd
