// A run as JUnit XML, for CI systems.
#pragma once

#include "model/run.hpp"

#include <ostream>

namespace testd {

/// Problems, and a run that did not end by itself, are cases with an error, so that no reader shows such a run green.
void write_junit(std::ostream& out, const RunReport& report);

} // namespace testd
