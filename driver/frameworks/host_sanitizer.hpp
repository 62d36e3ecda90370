// Finds the reports of ASan, LSan, MSan, TSan and UBSan in a log.
#pragma once

#include "model/outcome.hpp"

#include <string_view>

namespace testd {

/// The line by which the first report is known. It shows that report in any other log too.
std::optional<std::string_view> find_sanitizer_line(std::string_view log);

std::optional<Failure> find_sanitizer_report(std::string_view log);

/// A failure at the "file:line:" that `text` starts with.
Failure failure_at(std::string_view text);

} // namespace testd
