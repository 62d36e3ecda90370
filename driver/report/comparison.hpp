// The regression gate's result as text.
#pragma once

#include "model/comparison.hpp"

namespace testd {

std::string render_comparison_table(const std::vector<Comparison>& comparisons);

/// For a pull request. Names cannot break out of their cells.
std::string render_comparison_markdown(const std::vector<Comparison>& comparisons);

/// "1 slower, 5 same"
std::string render_comparison_counts(const std::vector<Comparison>& comparisons);

/// "+4.1% (+3.8% to +4.4%)"
std::string render_change(const Comparison& comparison);

} // namespace testd
