#include "report/comparison.hpp"

#include "model/text.hpp"
#include "report/markdown.hpp"
#include "report/table.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

std::string_view verdict_of(const Comparison& comparison) {
    return comparison.failed ? "failed" : name_of(comparison.verdict);
}

/// The heading, then what fails the gate, then the rest.
Table rows_of(std::vector<Comparison> comparisons) {
    std::ranges::stable_sort(comparisons, {},
                             [](const auto& each) { return std::pair(!each.fails_gate(), each.verdict); });
    const auto time = [](const std::optional<double>& seconds) {
        return seconds ? format_quantity(*seconds, "s") : "";
    };
    Table rows{{"verdict", "benchmark", "base", "candidate", "change (95% interval)", "launches", "note"}};
    for (const auto& each : comparisons) {
        rows.push_back({std::string(verdict_of(each)), printable_line(each.name), time(each.base_s),
                        time(each.candidate_s), render_change(each),
                        fmt::format("{}+{}", each.base_launches, each.candidate_launches),
                        printable_line(first_line(each.note))});
    }
    return rows;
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
    return fmt::format("{}\n{}\n", render_table(rows_of(comparisons)), render_comparison_counts(comparisons));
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
