#include "analysis/comparison.hpp"

#include "model/error.hpp"

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>

#include <cmath>
#include <numbers>
#include <set>

namespace testd {
namespace {

/// How many launches each side has had at each look.
constexpr std::array<std::size_t, 5> looks{3, 5, 8, 12, 18};

/// The logarithms of a side's times.
struct Logs {
    explicit Logs(std::span<const Measurement> times) : count(static_cast<double>(times.size())) {
        for (const auto& time : times) {
            mean += std::log(time.value) / count;
            // A 95% interval is about four standard errors wide.
            own_error += (time.high - time.low) / (4 * time.value) / count;
        }
        for (const auto& time : times) squares += std::pow(std::log(time.value) - mean, 2);
    }

    double count;
    double mean = 0;
    double squares = 0;
    double own_error = 0;
};

/// The value that is exceeded with that chance. With no degrees of freedom, the deviation is taken as known.
double critical_value(double degrees_of_freedom, double chance) {
    namespace math = boost::math;
    if (degrees_of_freedom == 0) return math::quantile(math::complement(math::normal(), chance));
    return math::quantile(math::complement(math::students_t(degrees_of_freedom), chance));
}

void weigh(const Launches& base, const Launches& candidate, std::optional<Noise> history, double chance,
           const GateRules& rules, Comparison& comparison) {
    const Logs before(base.times);
    const Logs after(candidate.times);
    auto noise = history.value_or(Noise{.deviation = assumed_noise});
    if (before.count > 1 && after.count > 1) {
        const double freedom = before.count + after.count - 2;
        noise = {std::sqrt((before.squares + after.squares) / freedom), freedom};
    } else {
        comparison.note = history ? "one launch: the noise is from history" : "one launch: the noise is taken as 5%";
    }
    const double deviation = std::max({noise.deviation, least_noise, before.own_error, after.own_error});
    const double error = deviation * std::sqrt((1 / before.count) + (1 / after.count));
    const double shift = after.mean - before.mean;
    const double reach = error * critical_value(noise.degrees_of_freedom, 0.025);

    comparison.change = std::expm1(shift);
    comparison.low = std::expm1(shift - reach);
    comparison.high = std::expm1(shift + reach);
    const double least_shift = std::log1p(rules.min_effect);
    if (std::abs(shift) >= least_shift && std::abs(shift) > error * critical_value(noise.degrees_of_freedom, chance)) {
        comparison.verdict = shift > 0 ? Change::slower : Change::faster;
    } else if (std::abs(shift) + reach < least_shift) {
        comparison.verdict = Change::same;
    }
}

struct Judged {
    Comparison comparison;
    bool open = false; ///< More launches could decide it.
};

Judged judge_one(const std::string& name, const Side& bases, const Side& candidates, const Side& history, double chance,
                 const GateRules& rules) {
    const auto of = [&](const Side& side) { return side.contains(name) ? side.at(name) : Launches{}; };
    const auto base = of(bases);
    const auto candidate = of(candidates);
    Comparison comparison{
        .name = name, .base_launches = base.times.size(), .candidate_launches = candidate.times.size()};
    if (!base.times.empty()) comparison.base_s = std::exp(Logs(base.times).mean);
    if (!candidate.times.empty()) comparison.candidate_s = std::exp(Logs(candidate.times).mean);

    if (!candidate.failure.empty()) {
        comparison.failed = true;
        comparison.note = "the candidate failed: " + candidate.failure;
    } else if (!base.failure.empty()) {
        comparison.note = "the base failed: " + base.failure;
    } else if (base.times.empty() || candidate.times.empty()) {
        comparison.verdict = base.times.empty() ? Change::added : Change::missing;
    } else {
        weigh(base, candidate, noise_of(of(history).times), chance, rules, comparison);
        auto doubt = base.doubt.empty() ? candidate.doubt : base.doubt;
        if (base.setting != candidate.setting)
            doubt = "measured differently: " + base.setting + " against " + candidate.setting;
        if (doubt.empty()) return {comparison, comparison.verdict == Change::inconclusive};
        comparison.verdict = Change::inconclusive;
        comparison.note = doubt;
    }
    return {comparison};
}

std::vector<std::string> all_names(const Side& base, const Side& candidate) {
    std::set<std::string> names;
    for (const auto* side : {&base, &candidate}) {
        for (const auto& [name, launches] : *side) names.insert(name);
    }
    return {names.begin(), names.end()};
}

/// Taking turns to go first cancels a drift, such as that of a card that is warming up.
void launch_both(Contestant& base, Contestant& candidate, std::size_t round, const std::vector<std::string>* names) {
    for (auto* next : round % 2 == 0 ? std::array{&base, &candidate} : std::array{&candidate, &base}) {
        if (next->launch) next->launch(next->side, names);
    }
}

bool has_measurement(const Attempt& attempt, std::string_view name) {
    return std::ranges::contains(attempt.measurements, name, &Measurement::name);
}

} // namespace

void check_min_effect(double min_effect) {
    if (std::isnan(min_effect) || min_effect <= 0 || min_effect >= 1)
        throw UsageError("the minimum effect is a share between 0 and 1, such as 0.02");
}

std::string compared_name(const std::string& case_name, const Measurement& measurement) {
    return measurement.name == "time" ? case_name : case_name + " / " + measurement.name;
}

void add_launches(Side& side, const CaseResult& result, const std::vector<Gpu>& gpus, const std::string& prefix) {
    if (result.status != Status::passed && result.status != Status::skipped) {
        side[prefix + result.name].failure = result.message.empty() ? name_of(result.status) : result.message;
    }
    for (const auto& attempt : result.attempts) {
        if (attempt.status != Status::passed || attempt.purpose == Purpose::quick) continue;
        auto setting = attempt.device && *attempt.device < gpus.size() ? gpus[*attempt.device].name : "the host";
        if (has_measurement(attempt, "event_overhead")) setting += " by events";
        for (auto time : attempt.measurements) {
            if (!time.headline || !(time.value > 0)) continue;
            auto& launches = side[prefix + compared_name(result.name, time)];
            if (!launches.times.empty() && launches.setting != setting)
                launches.doubt = "its launches were measured differently";
            if (has_measurement(attempt, foreign_processes)) launches.doubt = "another process was using the GPU";
            launches.setting = setting;
            time.samples.clear();
            launches.times.push_back(std::move(time));
        }
    }
}

std::optional<Noise> noise_of(std::span<const Measurement> history) {
    constexpr std::size_t least_launches = 6;
    if (history.size() < least_launches) return std::nullopt;
    // The median step between neighbours is not moved by the few steps that were real changes.
    std::vector<double> steps;
    for (std::size_t index = 1; index < history.size(); ++index) {
        steps.push_back(std::abs(std::log(history[index].value / history[index - 1].value)));
    }
    std::ranges::sort(steps);
    const double median = (steps[steps.size() / 2] + steps[(steps.size() - 1) / 2]) / 2;
    // Such a median knows the deviation about as well as a third as many plain samples would.
    return Noise{median / (critical_value(0, 0.25) * std::numbers::sqrt2), static_cast<double>(steps.size()) / 3};
}

std::vector<Comparison> compare(Contestant base, Contestant candidate, const Side& history, const GateRules& rules) {
    // Against launches that are given, more of the other side would tell little.
    const auto plan = std::span(looks).first(base.launch && candidate.launch ? looks.size() : 1);
    std::map<std::string, Comparison> decided;
    std::optional<std::vector<std::string>> open;
    std::size_t launches = 0;
    for (const auto wanted : plan) {
        for (; launches < wanted; ++launches) launch_both(base, candidate, launches, open ? &*open : nullptr);
        const auto names = all_names(base.side, candidate.side);
        // The chance of a false alarm is shared out over every benchmark and every look.
        const double chance =
            rules.false_alarm / static_cast<double>(std::max<std::size_t>(1, names.size()) * plan.size());
        const auto looked_at = std::exchange(open, std::vector<std::string>{}).value_or(names);
        for (const auto& name : looked_at) {
            const auto judged = judge_one(name, base.side, candidate.side, history, chance, rules);
            decided[name] = judged.comparison;
            if (judged.open) open->push_back(name);
        }
        if (open->empty()) break;
    }
    // A case whose measurements have names of their own can first fail in a later launch.
    for (const auto& [name, later] : candidate.side) {
        if (!later.failure.empty())
            decided[name] = judge_one(name, base.side, candidate.side, history, 1, rules).comparison;
    }
    std::vector<Comparison> comparisons;
    comparisons.reserve(decided.size());
    for (auto& [name, comparison] : decided) comparisons.push_back(std::move(comparison));
    return comparisons;
}

} // namespace testd
