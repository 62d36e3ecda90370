// Reads the JUnit XML of CTest, pytest, GoogleTest, Catch2, gpu-testd itself, and tools that write as Ant does.
#pragma once

#include "model/run.hpp"

namespace testd {

/// Only its cases and problems. `file_stem` names the suite where the document does not. Throws UsageError.
RunReport read_junit(std::string_view bytes, const std::string& file_stem);

} // namespace testd
