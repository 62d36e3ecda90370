// Finds the lasting changes of level in a benchmark's series.
#pragma once

#include "model/history.hpp"

#include <span>

namespace testd {

/// Whether a step could be found among them.
bool has_enough_points(std::span<const TrendPoint> points);

/// A level lasts at least three points, and differs from the one before by at least `min_effect`. The points are
/// oldest first, and their values are above 0.
std::vector<Step> find_steps(std::span<const TrendPoint> points, double min_effect = Policy{}.min_effect);

} // namespace testd
