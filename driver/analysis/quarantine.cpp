#include "analysis/quarantine.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

#include <format>

namespace testd {

std::vector<QuarantineMatch> match_quarantine(const Plan& plan) {
    std::vector<QuarantineMatch> matches;
    std::map<const QuarantineEntry*, std::size_t> places; // Many suites share one quarantine.
    for (const auto& [suite, cases, uses_gpu] : plan.suites) {
        if (!suite.quarantine) continue;
        for (const auto& entry : *suite.quarantine) {
            const auto [place, is_new] = places.try_emplace(&entry, matches.size());
            if (is_new) {
                matches.push_back({fmt::to_string(fmt::join(entry.globs, ", ")), entry.gpu,
                                   entry.until && entry.has_expired() ? std::format("{}", *entry.until) : ""});
            }
            for (const auto& each : cases) {
                if (matches_any(entry.globs, each.name))
                    matches[place->second].cases.push_back({suite.name, each.name});
            }
        }
    }
    return matches;
}

} // namespace testd
