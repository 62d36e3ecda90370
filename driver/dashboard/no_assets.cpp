// Stands in for the bundle in a build without the dashboard.

#include "dashboard/assets.hpp"

namespace testd {

std::span<const Asset> dashboard_assets() { return {}; }

std::string_view report_page() { return {}; }

} // namespace testd
