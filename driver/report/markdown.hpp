// Markdown, for pull requests and CI summaries.
#pragma once

#include "model/run.hpp"

#include <ostream>

namespace testd {

/// Text on one line that cannot become markup, a link or a mention, nor leave its cell.
std::string escape_markdown(std::string_view text);

/// The verdict, then what went wrong, the new failures first. It stays below GitHub's limit of 1 MiB for a summary.
void write_markdown(std::ostream& out, const RunReport& report);

} // namespace testd
