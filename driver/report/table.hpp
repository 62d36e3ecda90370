// Columns of text for a terminal.
#pragma once

#include "model/run.hpp"

namespace testd {

/// Rows of equal length. The first is the heading.
using Table = std::vector<std::vector<std::string>>;

/// Each cell becomes printable and one line. A column with nothing below its heading is left out.
std::string render_table(Table table);

/// In the local time zone.
std::string render_time(Timestamp time);

inline constexpr const char* more_follow = "There are more: raise --limit.\n";

} // namespace testd
