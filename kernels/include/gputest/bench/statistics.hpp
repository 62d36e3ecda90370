// The median of timing samples, how well it is known, and when to stop sampling.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <vector>

namespace gputest {

struct sampling {
    std::size_t min_samples = 10;
    double precision = 0.005;                      ///< Stop when the median's 95% interval is within this share of it.
    std::chrono::duration<double> timeout{1};      ///< For the cold samples of a state, and again for its hot ones.
    std::chrono::duration<double> gate_timeout{3}; ///< How long the device waits for a batch to be enqueued.
    bool cold = true;
    bool hot = true;
    bool run_once = false; ///< Call the launcher once and measure nothing, for a profiler.
};

namespace detail {

/// In seconds, but for the spread.
struct summary {
    double median = 0;
    double low = 0;
    double high = 0;
    double spread = 0; ///< The range between the quartiles, as a share of the median.
};

/// The interval is that between two order statistics, so it assumes nothing of the distribution.
inline summary summarise(std::vector<double> samples) {
    std::sort(samples.begin(), samples.end());
    const auto size = samples.size();
    const double reach = 0.98 * std::sqrt(static_cast<double>(size));
    const auto low = static_cast<std::size_t>(std::max(0.0, std::floor((static_cast<double>(size) / 2) - reach) - 1));
    // The mean of the middle fifth stands for the median, which by itself would move in whole steps of the timer.
    const auto outer = static_cast<std::ptrdiff_t>(2 * size / 5);
    const double median = std::accumulate(samples.begin() + outer, samples.end() - outer, 0.0) /
                          static_cast<double>(size - (2 * static_cast<std::size_t>(outer)));
    const double quartiles = samples[size - 1 - (size / 4)] - samples[size / 4];
    return {median, std::min(median, samples[low]), std::max(median, samples[size - 1 - low]),
            median > 0 ? quartiles / median : 0};
}

/// The step of the device's timer. No number of samples narrows an interval below it.
inline constexpr double timer_step = 32e-9;

/// Collects samples until their median is known well enough, or time is up.
class sample_set {
public:
    explicit sample_set(const sampling& rules, double step = timer_step) : rules_(rules), step_(step) {}

    void add(const std::vector<double>& more) { samples_.insert(samples_.end(), more.begin(), more.end()); }

    /// How many more to take before asking again, or 0.
    [[nodiscard]] std::size_t wanted() const {
        // A few milliseconds cost nothing, and steady the figures of the shortest kernels.
        constexpr std::chrono::milliseconds ample_time(10);
        constexpr std::size_t ample_samples = 200;
        constexpr std::size_t most_samples = 100'000;
        const auto size = samples_.size();
        if (elapsed() > rules_.timeout || size >= std::max(most_samples, rules_.min_samples)) return 0;
        if (size < std::max<std::size_t>(rules_.min_samples, 1))
            return std::max<std::size_t>(rules_.min_samples, 1) - size;
        return (elapsed() >= ample_time || size >= ample_samples) && is_precise() ? 0 : (size / 2) + 1;
    }

    [[nodiscard]] bool is_precise() const {
        const auto found = summarise(samples_);
        return (found.high - found.low) / 2 <= std::max(rules_.precision * found.median, step_);
    }

    [[nodiscard]] std::chrono::duration<double> elapsed() const { return std::chrono::steady_clock::now() - start_; }
    [[nodiscard]] const std::vector<double>& samples() const { return samples_; }

private:
    sampling rules_;
    double step_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::vector<double> samples_;
};

} // namespace detail
} // namespace gputest
