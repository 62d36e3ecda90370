// An ordinary GoogleTest suite with one case for each thing that can happen on the host.

#include <gtest/gtest.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <numeric>
#include <thread>
#include <vector>

namespace {

int sum(const std::vector<int>& values) { return std::accumulate(values.begin(), values.end(), 0); }

TEST(Host, Passes) { EXPECT_EQ(sum({1, 2, 3}), 6); }

TEST(Host, Skips) { GTEST_SKIP() << "needs the large data set"; }

TEST(Host, FailsAnAssertion) { EXPECT_EQ(sum({20, 21}), 42); }

TEST(Host, Crashes) { std::raise(SIGSEGV); }

TEST(Host, DiesAsExpected) { EXPECT_DEATH(std::abort(), ""); }

TEST(Host, Hangs) { std::this_thread::sleep_for(std::chrono::hours(1)); }

TEST(Host, PassesAfterAllThat) { EXPECT_EQ(sum({}), 0); }

} // namespace
