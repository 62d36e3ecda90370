#include "client/footprints.hpp"

#include "client/query.hpp"

#include <fmt/ranges.h>

namespace testd {

std::vector<StoredFootprint> fetch_footprints(Transport& daemon, const std::vector<std::string>& keys,
                                              const std::string& project, const std::string& branch) {
    constexpr std::size_t keys_at_once = 64;
    std::vector<StoredFootprint> all;
    for (const auto some : keys | std::views::chunk(keys_at_once)) {
        const auto listed = fmt::to_string(fmt::join(some, ","));
        all.append_range(
            unpack_footprints(daemon.get("footprints", values_of(FootprintQuery{listed, project, branch}))) |
            std::views::as_rvalue);
    }
    for (auto& footprint : all) footprint.daemon = daemon.url();
    return all;
}

void send_footprints(Transport& daemon, RunId run, const std::vector<StoredFootprint>& footprints) {
    if (!footprints.empty())
        daemon.put(fmt::format("runs/{}/footprints", run), make_memory_file(pack_footprints(footprints)));
}

} // namespace testd
