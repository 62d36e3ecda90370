// Finds the reports of ASan, LSan, MSan, TSan and UBSan in a log.
#pragma once

#include "model/outcome.hpp"

#include <string_view>

namespace testd {

/// The line that identifies the log's first report. That line alone is enough for `find_sanitizer_report`.
std::optional<std::string_view> find_sanitizer_line(std::string_view log);

std::optional<Failure> find_sanitizer_report(std::string_view log);

/// A failure at the "file:line:" that `text` starts with.
Failure failure_at(std::string_view text);

} // namespace testd
