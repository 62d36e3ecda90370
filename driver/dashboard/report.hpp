// The dashboard's view of one run, as an HTML file that needs nothing else.
#pragma once

#include "model/run.hpp"

#include <ostream>

namespace testd {

/// Throws UsageError in a build without the dashboard.
void check_html_available();

void write_html(std::ostream& out, const RunReport& report);

} // namespace testd
