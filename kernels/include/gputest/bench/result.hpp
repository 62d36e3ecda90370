// What running one state of a benchmark gives.
#pragma once

#include "gputest/bench/statistics.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace gputest {

struct measurement {
    std::string name;
    double value = 0;
    std::string unit;
    double low = 0; ///< With `high`, the 95% interval of a median.
    double high = 0;
    std::vector<double> samples;
};

struct state_result {
    enum class outcome : std::uint8_t { passed, skipped, failed };

    struct failure {
        std::string file;
        int line = 0;
        std::string message;
    };

    std::string name;
    outcome status = outcome::passed;
    std::string reason; ///< For a skip or a failure.
    std::vector<failure> failures;
    std::vector<std::string> notes;
    std::vector<measurement> measurements;

    /// Null if there is none.
    [[nodiscard]] const measurement* find(const std::string& measurement_name) const {
        const auto is_it = [&](const measurement& each) { return each.name == measurement_name; };
        const auto found = std::find_if(measurements.begin(), measurements.end(), is_it);
        return found != measurements.end() ? &*found : nullptr;
    }

    /// The figure that stands for the state: "time", or "hot_time" if there are no cold samples.
    [[nodiscard]] const measurement* headline() const {
        return find("time") != nullptr ? find("time") : find("hot_time");
    }

    void add(std::string measurement_name, double value, std::string unit) {
        measurements.push_back({std::move(measurement_name), value, std::move(unit), value, value, {}});
    }

    /// Adds nothing if there are no samples.
    void add_median(const std::string& prefix, const std::vector<double>& samples, double step) {
        if (samples.empty()) return;
        const auto [median, low, high, spread] = detail::summarise(samples);
        measurements.push_back({prefix + "time", median, "s", std::max(0.0, std::min(low, median - (step / 2))),
                                std::max(high, median + (step / 2)), samples});
        add(prefix + "spread", spread, "share");
        add(prefix + "samples", static_cast<double>(samples.size()), "count");
    }
};

} // namespace gputest
