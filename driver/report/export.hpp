// A run in each of the forms that other tools read.
#pragma once

#include "model/run.hpp"

#include <ostream>

namespace testd {

enum class ExportFormat : std::uint8_t { json, junit, csv, markdown };

constexpr auto names(ExportFormat /*tag*/) {
    return std::to_array<std::string_view>({"json", "junit", "csv", "markdown"});
}

void write_export(std::ostream& out, const RunReport& report, ExportFormat format);

} // namespace testd
