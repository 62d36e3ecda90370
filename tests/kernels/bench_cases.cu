// The benchmark harness, built and run from code.

#include <gputest/bench.cuh>
#include <gputest/gtest.cuh>

#include <random>
#include <thread>

namespace {

using namespace std::chrono_literals;
using gputest::benchmark;
using gputest::state;
using gputest::state_result;
using outcome = state_result::outcome;

__global__ void wait_for(unsigned long long nanoseconds) {
    for (const auto start = gputest::detail::device_time_ns();
         gputest::detail::device_time_ns() - start < nanoseconds;) {}
}

__global__ void count_cycles(long long cycles) {
    for (const auto start = clock64(); clock64() - start < cycles;) {}
}

void wait_50us(cudaStream_t stream) { wait_for<<<1, 1, 0, stream>>>(50'000); }

template <class... Arguments>
benchmark of(Arguments... arguments) {
    gputest::needs_gpu();
    return {"work", [=](state& current) { current.exec(arguments...); }};
}

double microseconds(const state_result& result, const char* name = "time") {
    return result.find(name) != nullptr ? 1e6 * result.find(name)->value : -1;
}

TEST(Host, TheIntervalHoldsTheTrueMedian95TimesIn100) {
    std::mt19937 random(1);
    std::exponential_distribution<double> skewed;
    for (const std::size_t size : {10U, 50U, 400U}) {
        int held = 0;
        for (int round = 0; round < 1000; ++round) {
            std::vector<double> samples(size);
            for (auto& sample : samples) sample = skewed(random);
            const auto found = gputest::detail::summarise(samples);
            held += found.low <= std::log(2.0) && std::log(2.0) <= found.high ? 1 : 0;
        }
        EXPECT_GE(held, 940) << size;
    }
    EXPECT_EQ(gputest::detail::summarise({3, 1, 1000, 2, 2}).median, 2);
}

TEST(Host, SamplingGoesOnUntilTheMedianIsKnown) {
    gputest::sampling rules;
    rules.timeout = 1h;
    gputest::detail::sample_set set(rules);
    EXPECT_EQ(set.wanted(), 10U);
    set.add({1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
    std::this_thread::sleep_for(15ms);
    EXPECT_GT(set.wanted(), 0U);
    set.add(std::vector(100, 5.0));
    EXPECT_EQ(set.wanted(), 0U);
}

TEST(Host, ManySamplesThatAgreeAreEnoughAtOnce) {
    gputest::detail::sample_set set({});
    set.add(std::vector(200, 5.0));
    EXPECT_EQ(set.wanted(), 0U);
}

TEST(Host, ASampleSpansTheWorkBetweenItsMarks) {
    using gputest::detail::activity;
    using gputest::detail::marks;
    const auto mark = [](std::size_t bytes) { return activity{activity::fill, marks::value, bytes, 1, 2}; };
    const auto work = [](std::uint64_t start, std::uint64_t end) { return activity{10, 0, 0, start, end}; };
    const auto spans = gputest::detail::spans_between(
        {work(1, 9), mark(999), work(100, 400), work(150, 200), mark(marks::close_bytes), // Two kernels that overlap.
         mark(999), mark(marks::close_bytes),                                             // No work.
         mark(999), work(500, 600), mark(marks::open_bytes), work(700, 720), mark(marks::close_bytes), work(800, 900)},
        {999});
    ASSERT_EQ(spans.size(), 2U);
    EXPECT_DOUBLE_EQ(spans[0], 300e-9);
    EXPECT_DOUBLE_EQ(spans[1], 20e-9);
}

TEST(Device, ColdAndHotTimesAreTheKernelsOwn) {
    const auto result = of(wait_50us).run().at(0);
    EXPECT_NEAR(microseconds(result), 50.8, 0.8) << result.reason;
    EXPECT_NEAR(microseconds(result, "hot_time"), 51.8, 1.8);
    EXPECT_GT(microseconds(result, "launch_time"), 0);
    EXPECT_GT(microseconds(result, "sm_clock"), 1e14);
    EXPECT_EQ(result.find("event_overhead") != nullptr, std::getenv("GPUTEST_CUPTI") != nullptr);
}

TEST(Device, ASlowLauncherDoesNotCount) {
    const auto result = of([](cudaStream_t stream) {
                            wait_50us(stream);
                            std::this_thread::sleep_for(1ms);
                            wait_50us(stream);
                        })
                            .cold_only()
                            .run()
                            .at(0);
    EXPECT_NEAR(microseconds(result), 103, 3);
    EXPECT_GE(microseconds(result, "launch_time"), 1000);
    EXPECT_EQ(result.find("hot_time"), nullptr);
}

TEST(Device, OnlyAManualRegionIsTimed) {
    const auto launcher = [](cudaStream_t stream, gputest::timer_region& region) {
        wait_50us(stream);
        region.start();
        wait_50us(stream);
        region.stop();
        wait_50us(stream);
    };
    EXPECT_NEAR(microseconds(of(launcher).run().at(0)), 50.8, 2);
}

TEST(Device, ALauncherThatSaysSoMaySynchronise) {
    const auto launcher = [](cudaStream_t stream) {
        wait_50us(stream);
        cudaStreamSynchronize(stream);
    };
    EXPECT_GE(microseconds(of(gputest::synchronizes, launcher).precision(0.1).run().at(0)), 50);
}

TEST(Device, ALauncherWithManyLaunchesIsNoDeadlock) {
    const auto launcher = [](cudaStream_t stream) {
        for (int count = 0; count < 400; ++count) wait_for<<<1, 1, 0, stream>>>(0);
    };
    EXPECT_EQ(of(launcher).precision(0.1).run().at(0).reason, "");
}

TEST(Device, AnIdleCardGivesTheFigureOfABusyOne) {
    auto counting = of([](cudaStream_t stream) { count_cycles<<<1, 1, 0, stream>>>(200'000); });
    counting.cold_only().run();
    std::this_thread::sleep_for(2s);
    const double idle = microseconds(counting.run().at(0));
    count_cycles<<<1000, 256>>>(100'000'000);
    EXPECT_NEAR(microseconds(counting.run().at(0)), idle, idle / 100);
}

TEST(Device, RulesAreFollowed) {
    int calls = 0;
    const auto counted = [&calls](cudaStream_t stream) {
        ++calls;
        wait_50us(stream);
    };
    EXPECT_EQ(of(counted).run_once().run().at(0).measurements.size(), 0U);
    EXPECT_EQ(calls, 1);
    EXPECT_GE(of(counted).cold_only().min_samples(500).run().at(0).headline()->samples.size(), 500U);
    EXPECT_LT(of(counted).min_samples(1'000'000).timeout(20ms).run().at(0).headline()->samples.size(), 1000U);
    EXPECT_EQ(of(counted).hot_only().run().at(0).headline()->name, "hot_time");
    const auto on_devices = of(counted).devices({0, 99}).run();
    EXPECT_EQ(on_devices.at(0).name, "work Device=0");
    EXPECT_EQ(on_devices.at(1).status, outcome::skipped);
}

struct throw_point {
    const char* name;
    int call;
    bool hot;
};

class Throwing : public testing::TestWithParam<throw_point> {
protected:
    /// Two states, of which the first throws. Returns them, and the calls of each.
    template <class Error>
    static auto run_two() {
        gputest::needs_gpu();
        std::array<int, 2> calls{};
        benchmark two("two", [&](state& current) {
            const auto which = current.get_int("Which");
            try {
                current.exec([&](cudaStream_t stream) {
                    wait_50us(stream);
                    if (++calls.at(which) == GetParam().call && which == 0) throw Error("gave up");
                });
            } catch (...) {
                EXPECT_EQ(cudaStreamQuery(current.stream()), cudaSuccess) << "the stream must have drained";
                throw;
            }
        });
        // A gate that stayed shut would hang the case.
        two.int_axis("Which", {0, 1}).gate_timeout(1h);
        const auto results = GetParam().hot ? two.hot_only().run() : two.cold_only().run();
        EXPECT_EQ(calls[0], GetParam().call);
        EXPECT_EQ(results.at(0).reason, "gave up");
        EXPECT_TRUE(results.at(0).measurements.empty());
        return std::pair(results, calls[1]);
    }
};

TEST_P(Throwing, FailsThatStateAlone) {
    const auto [results, later_calls] = run_two<std::runtime_error>();
    EXPECT_EQ(results.at(0).status, outcome::failed);
    EXPECT_EQ(results.at(1).status, outcome::passed);
    EXPECT_GT(later_calls, 10);
}

TEST_P(Throwing, StopBenchmarkSkipsTheRest) {
    const auto [results, later_calls] = run_two<gputest::stop_benchmark>();
    EXPECT_EQ(results.at(0).status, outcome::skipped);
    EXPECT_EQ(results.at(1).status, outcome::skipped);
    EXPECT_EQ(results.at(1).reason, "gave up");
    EXPECT_EQ(later_calls, 0);
}

INSTANTIATE_TEST_SUITE_P(Device, Throwing,
                         testing::Values(throw_point{"InWarmUp", 1, false}, throw_point{"InAColdSample", 5, false},
                                         throw_point{"InAHotBatch", 5, true}),
                         [](const auto& which) { return which.param.name; });

} // namespace
