// Whether a benchmark got slower. A launch is one sample, since launches differ more than the samples within one.
#pragma once

#include "model/comparison.hpp"

#include <functional>
#include <map>
#include <span>

namespace testd {

struct GateRules {
    double min_effect = Policy{}.min_effect; ///< A smaller change is no alarm, however sure it is.
    double false_alarm =
        0.005; ///< The most chance that identical code is called slower anywhere in a whole comparison.
};

/// Throws unless it is a share between 0 and 1.
void check_min_effect(double min_effect);

/// The noise between launches where nothing says what it is.
inline constexpr double assumed_noise = 0.05;

/// The noise is never taken as less than this, since a few launches can agree closely by luck.
inline constexpr double least_noise = 0.002;

/// All that one side says of one benchmark.
struct Launches {
    std::vector<Measurement> times; ///< One a launch, without their samples.
    std::string failure;            ///< Why a launch gave none.
    std::string doubt;              ///< Why its times cannot be trusted.
    std::string setting;            ///< The card and the timer. Times from different ones cannot be compared.
};

using Side = std::map<std::string, Launches>;

/// Adds the headline measurements of every attempt that passed, or the case's failure.
void add_launches(Side& side, const CaseResult& result, const std::vector<Gpu>& gpus, const std::string& prefix = "");

/// The name under which a case's measurement is compared.
std::string compared_name(const std::string& case_name, const Measurement& measurement);

/// The noise between launches, as the standard deviation of their logarithms, from a benchmark's times in order.
struct Noise {
    double deviation = 0;
    double degrees_of_freedom = 0;
};
std::optional<Noise> noise_of(std::span<const Measurement> history);

/// Adds one launch to a side, of at least the named benchmarks, or of all if that is null.
using Launcher = std::function<void(Side&, const std::vector<std::string>* names)>;

struct Contestant {
    Side side;
    Launcher launch; ///< Empty if its launches are given.
};

/// Launches the sides that can be launched, in turn, until each benchmark is decided or the launches are spent.
/// `history` gives the noise where a side has one launch only.
std::vector<Comparison> compare(Contestant base, Contestant candidate, const Side& history, const GateRules& rules);

} // namespace testd
