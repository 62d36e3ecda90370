// Finds where cases start and end in what a framework writes, and passes all of it on.
#pragma once

#include <cstddef>

namespace testd::probe {

void on_report_bytes(const char* bytes, std::size_t size);

} // namespace testd::probe
