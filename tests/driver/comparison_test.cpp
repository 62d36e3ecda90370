// The regression gate, in seeded simulations.

#include "analysis/comparison.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace testd {
namespace {

Measurement tight_time(double seconds) { return {"time", seconds, "s", seconds * 0.9999, seconds * 1.0001, true}; }

/// A program whose states are tight within a launch, and differ between launches.
struct Program {
    std::mt19937* random;
    std::size_t states = 100;
    double noise = 0.015;
    double slowdown = 0; ///< Of the state "0".
    std::map<std::string, int>* launches = nullptr;

    void operator()(Side& side, const std::vector<std::string>* names) const {
        std::vector<std::string> all;
        for (std::size_t state = 0; names == nullptr && state < states; ++state) all.push_back(std::to_string(state));
        for (const auto& name : names != nullptr ? *names : all) {
            const double factor = std::exp(std::normal_distribution(0.0, noise)(*random));
            side[name].times.push_back(tight_time(1e-4 * factor * (name == "0" ? 1 + slowdown : 1)));
            if (launches != nullptr) ++(*launches)[name];
        }
    }
};

std::vector<Comparison> compare_programs(const Program& candidate) {
    auto base = candidate;
    base.slowdown = 0;
    return compare({.launch = base}, {.launch = candidate}, {}, {});
}

bool alarms(const std::vector<Comparison>& comparisons) {
    return std::ranges::any_of(comparisons, &Comparison::fails_gate);
}

Side given(std::initializer_list<double> times) {
    Side side;
    for (const double seconds : times) side["a"].times.push_back(tight_time(seconds));
    return side;
}

Comparison compare_given(Side base, Side candidate, const Side& history = {}) {
    return compare({std::move(base)}, {std::move(candidate)}, history, {}).at(0);
}

TEST(Gate, AtMostOneIdenticalPairInAHundredAlarms) {
    std::mt19937 random(1);
    int count = 0;
    for (int pair = 0; pair < 1000; ++pair) count += alarms(compare_programs({&random})) ? 1 : 0;
    RecordProperty("alarms_in_1000", count);
    EXPECT_LE(count, 10);
}

TEST(Gate, CatchesAnEightPercentSlowdownOfOneStateInAHundred) {
    std::mt19937 random(2);
    int caught = 0;
    for (int pair = 0; pair < 200; ++pair) {
        caught += compare_programs({.random = &random, .slowdown = 0.08}).at(0).verdict == Change::slower ? 1 : 0;
    }
    RecordProperty("caught_in_200", caught);
    EXPECT_GE(caught, 190);
}

TEST(Gate, LaunchesThatDifferByTwoPercentAreNoRegression) {
    EXPECT_FALSE(compare_given(given({1.00}), given({1.02})).fails_gate());
    EXPECT_FALSE(compare_given(given({1.00, 1.02, 1.00}), given({1.02, 1.04, 1.02})).fails_gate());
}

TEST(Gate, SpendsLaunchesOnlyOnUndecidedStates) {
    std::mt19937 random(3);
    std::map<std::string, int> launches;
    const Program steady{.random = &random, .states = 2, .noise = 0.001, .launches = &launches};
    const auto with_a_wild_state = [&](Side& side, const std::vector<std::string>* names) {
        steady(side, names);
        auto& times = side["1"].times;
        times.back() = tight_time(times.size() % 2 == 0 ? 1 : 1.2);
    };
    const auto comparisons = compare({.launch = with_a_wild_state}, {.launch = with_a_wild_state}, {}, {});
    EXPECT_EQ(comparisons.at(0).verdict, Change::same);
    EXPECT_EQ(comparisons.at(1).verdict, Change::inconclusive);
    EXPECT_EQ(launches, (std::map<std::string, int>{{"0", 2 * 3}, {"1", 2 * 18}}));
}

TEST(Gate, TheSidesTakeTurnsToGoFirst) {
    std::string order;
    const auto named = [&](char letter) {
        return [&order, letter](Side& side, const std::vector<std::string>*) {
            order += letter;
            side["a"].times.push_back(tight_time(1));
        };
    };
    compare({.launch = named('b')}, {.launch = named('c')}, {}, {});
    EXPECT_EQ(order, "bccbbc");
}

TEST(Gate, ASureChangeBelowTheMinimumEffectIsNoAlarm) {
    EXPECT_EQ(compare_given(given({1, 1, 1, 1}), given({1.01, 1.01, 1.01, 1.01})).verdict, Change::same);
}

TEST(Gate, OneLaunchTakesItsNoiseFromHistoryOrElseFivePercent) {
    EXPECT_EQ(compare_given(given({1}), given({1.1})).verdict, Change::inconclusive);
    EXPECT_EQ(compare_given(given({1}), given({1.3})).verdict, Change::slower);
    EXPECT_EQ(compare_given(given({1}), given({0.7})).verdict, Change::faster);
    // The step in the middle was a real change, and is no noise.
    const auto history = given({2, 2.01, 2, 1.99, 2, 1, 1.005, 1, 0.995, 1});
    const auto informed = compare_given(given({1}), given({1.1}), history);
    EXPECT_EQ(informed.verdict, Change::slower);
    EXPECT_NEAR(informed.change.value_or(0), 0.1, 1e-9);
}

TEST(Gate, DoubtfulTimesAreInconclusive) {
    auto disturbed = given({2});
    disturbed["a"].doubt = "another process";
    EXPECT_EQ(compare_given(given({1}), disturbed).verdict, Change::inconclusive);
    auto elsewhere = given({2});
    elsewhere["a"].setting = "another card";
    EXPECT_EQ(compare_given(given({1}), elsewhere).verdict, Change::inconclusive);
}

} // namespace
} // namespace testd
