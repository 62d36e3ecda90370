#include "report/table.hpp"

#include "model/text.hpp"

#include <fmt/chrono.h>

#include <ctime>

namespace testd {

std::string render_table(Table table) {
    // One long name must not widen every row.
    constexpr std::size_t widest = 100;
    const auto& heading = table.front();
    std::vector<std::size_t> widths(heading.size());
    for (auto row = table.begin() + 1; row != table.end(); ++row) {
        for (std::size_t column = 0; column < widths.size(); ++column) {
            auto& cell = row->at(column);
            cell = printable_line(cell);
            if (!cell.empty())
                widths[column] = std::max({widths[column], heading[column].size(), std::min(cell.size(), widest)});
        }
    }
    std::string text;
    for (const auto& row : table) {
        std::string line;
        for (const auto& [cell, width] : std::views::zip(row, widths)) {
            if (width > 0) line += fmt::format("{:{}}  ", cell, width);
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

std::string render_time(Timestamp time) {
    const auto seconds = std::chrono::system_clock::to_time_t(time);
    std::tm local{};
    localtime_r(&seconds, &local);
    return fmt::format("{:%F %T}", local);
}

} // namespace testd
