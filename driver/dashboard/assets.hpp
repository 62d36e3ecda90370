// The dashboard's files, which web/build.js bundles into the binary.
#pragma once

#include <span>
#include <string_view>

namespace testd {

struct Asset {
    std::string_view path; ///< "/index.html", or under "/assets/".
    std::string_view type;
    std::string_view bytes;
    std::string_view gzipped;
    std::string_view etag; ///< With its quotes.
};

/// Empty in a build without the dashboard.
std::span<const Asset> dashboard_assets();

/// The page of an HTML report, up to where its data goes. Empty in a build without the dashboard.
std::string_view report_page();

} // namespace testd
