// Finds where cases start and end in what a framework writes, and passes all of it on.
#pragma once

#include <cstddef>

namespace testd::probe {

/// False if they start a case that the framework must not run.
bool on_report_bytes(const char* bytes, std::size_t size);

} // namespace testd::probe
