// History as text for people. All that comes back from here is printable.
#pragma once

#include "model/history.hpp"
#include "report/render.hpp"

#include <span>

namespace testd {

template <class Item>
std::span<const Item> first_few(const std::vector<Item>& items, std::size_t most) {
    return std::span(items).first(std::min(items.size(), most));
}

/// New, then recurring, then flaky, and those in quarantine last.
std::vector<MarkedFailure> most_pressing_first(std::vector<MarkedFailure> failures);

/// "recurring: first bad 1f0c22ab (run 7), last good 9d41e6c0 (run 6)"
std::string describe_mark(const MarkedFailure& failure);

std::string render_marks(const std::vector<MarkedFailure>& failures);
/// Where a run's time went, and what would shorten it. Empty if that is not known.
std::string render_time_spent(const RunTimeline& timeline);

std::string render_case_record(const CaseRecord& record);
std::string render_health(const ProjectHealth& health);
std::string render_changes(const RunChanges& changes);
std::string render_series(const std::vector<Series>& all);
std::string render_trend(const Trend& trend);
std::string render_pruning(const Pruning& pruning);

} // namespace testd
