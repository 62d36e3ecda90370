#include "analysis/steps.hpp"

#include "analysis/comparison.hpp"

#include <cmath>

namespace testd {
namespace {

constexpr std::size_t least_level = 3;

double median_of(std::span<const double> values) {
    std::vector<double> copy(values.begin(), values.end());
    const auto middle = copy.begin() + std::ssize(copy) / 2;
    std::ranges::nth_element(copy, middle);
    return *middle;
}

/// A point far from the median of five around it is replaced by that, so that a spike is no level.
std::vector<double> without_spikes(std::span<const double> logs, double deviation) {
    constexpr std::size_t width = (2 * least_level) - 1;
    std::vector<double> cleaned;
    for (std::size_t at = 0; at < logs.size(); ++at) {
        const auto start = std::min(at - std::min(at, width / 2), logs.size() - width);
        const double usual = median_of(logs.subspan(start, width));
        cleaned.push_back(std::abs(logs[at] - usual) > 3 * deviation ? usual : logs[at]);
    }
    return cleaned;
}

/// The bounds of the levels that leave the least sum of squares, when each level costs `penalty`.
std::vector<std::size_t> best_bounds(std::span<const double> logs, double penalty) {
    std::vector<double> sums{0};
    for (const double value : logs) sums.push_back(sums.back() + value - logs.front());
    // The sum of the points' own squares is the same for every division, and is left out.
    std::vector<double> costs(sums.size(), std::numeric_limits<double>::infinity());
    std::vector<std::size_t> starts(sums.size());
    costs.front() = 0;
    for (std::size_t end = least_level; end < sums.size(); ++end) {
        for (std::size_t start = 0; start + least_level <= end; ++start) {
            const double sum = sums[end] - sums[start];
            const double cost = costs[start] + penalty - (sum * sum / static_cast<double>(end - start));
            if (cost >= costs[end]) continue;
            costs[end] = cost;
            starts[end] = start;
        }
    }
    std::vector<std::size_t> bounds{logs.size()};
    while (bounds.back() > 0) bounds.push_back(starts[bounds.back()]);
    std::ranges::reverse(bounds);
    return bounds;
}

/// Joins levels that differ too little, the nearest pair first. Returns the median of each that is left.
std::vector<double> join_near_levels(std::span<const double> logs, std::vector<std::size_t>& bounds,
                                     double least_shift) {
    const auto level = [&](std::size_t at) { return median_of(logs.subspan(bounds[at], bounds[at + 1] - bounds[at])); };
    std::vector<double> levels;
    for (std::size_t at = 0; at + 1 < bounds.size(); ++at) levels.push_back(level(at));
    const auto shift = [&](std::size_t at) { return std::abs(levels[at] - levels[at - 1]); };
    while (levels.size() > 1) {
        std::size_t nearest = 1;
        for (std::size_t at = 2; at < levels.size(); ++at) nearest = shift(at) < shift(nearest) ? at : nearest;
        if (shift(nearest) >= least_shift) break;
        bounds.erase(bounds.begin() + static_cast<std::ptrdiff_t>(nearest));
        levels.erase(levels.begin() + static_cast<std::ptrdiff_t>(nearest));
        levels[nearest - 1] = level(nearest - 1);
    }
    return levels;
}

/// Smoothing can move a bound that has a spike beside it, so each is set again by the points as they were measured.
/// Noise adds time far more often than it saves any, so a point below its level weighs more than one above.
void refine_bounds(std::span<const double> measured, std::span<const double> levels, std::vector<std::size_t>& bounds) {
    constexpr double weight_below = 1.25;
    for (std::size_t level = 1; level < levels.size(); ++level) {
        const double shift = std::abs(levels[level] - levels[level - 1]);
        const auto misfit = [&](double value, double usual) {
            return std::min(std::abs(value - usual), shift) * (value < usual ? weight_below : 1);
        };
        const auto first = std::max(bounds[level - 1] + 1, bounds[level] - (least_level - 1));
        const auto last = std::min(bounds[level + 1] - 1, bounds[level] + (least_level - 1));
        double cost = 0;
        double least_cost = 0;
        bounds[level] = first;
        for (auto at = first; at < last; ++at) {
            cost += misfit(measured[at], levels[level - 1]) - misfit(measured[at], levels[level]);
            if (cost >= least_cost) continue;
            least_cost = cost;
            bounds[level] = at + 1;
        }
    }
}

} // namespace

bool has_enough_points(std::span<const TrendPoint> points) {
    return std::cmp_greater_equal(std::ranges::count(points, false, &TrendPoint::doubtful), 2 * least_level);
}

std::vector<Step> find_steps(std::span<const TrendPoint> points, double min_effect) {
    std::vector<std::size_t> places;
    std::vector<Measurement> times;
    std::vector<double> logs;
    for (std::size_t place = 0; place < points.size(); ++place) {
        if (points[place].doubtful) continue;
        places.push_back(place);
        times.push_back({.value = points[place].value});
        logs.push_back(std::log(points[place].value));
    }
    const auto noise = noise_of(times);
    if (!noise) return {};
    // A short series can understate its noise by far.
    const double deviation = std::max(noise->deviation, least_noise) * (1 + (4 / noise->degrees_of_freedom));
    const auto measured = std::exchange(logs, without_spikes(logs, deviation));
    auto bounds = best_bounds(logs, deviation * deviation * (8 + (2 * std::log(static_cast<double>(logs.size())))));
    const auto levels = join_near_levels(logs, bounds, std::log1p(min_effect));

    refine_bounds(measured, levels, bounds);
    std::vector<Step> steps;
    for (std::size_t level = 1; level < levels.size(); ++level) {
        const auto place = places[bounds[level]];
        steps.push_back({.point = place,
                         .run = points[place].run,
                         .commit = points[place].commit,
                         .previous_point = places[bounds[level] - 1],
                         .previous_commit = points[places[bounds[level] - 1]].commit,
                         .before = std::exp(levels[level - 1]),
                         .after = std::exp(levels[level])});
    }
    return steps;
}

} // namespace testd
