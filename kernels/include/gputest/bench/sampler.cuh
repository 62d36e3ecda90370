// Takes the cold and the hot samples of one state.
#pragma once

#include "gputest/bench/gate.cuh"
#include "gputest/bench/result.hpp"
#include "gputest/bench/stopwatch.cuh"

#include <functional>
#include <map>

namespace gputest::detail {

struct work {
    std::function<void(cudaStream_t, timer_region&)> launch;
    bool has_region = false;
    bool synchronizes = false;
};

inline int device_attribute(cudaDeviceAttr attribute) {
    int value = 0;
    GPUTEST_CUDA_TRY(cudaDeviceGetAttribute(&value, attribute, current_device()));
    return value;
}

template <class Unused = void>
__global__ void do_nothing() {}

class sampler {
public:
    sampler(work what, cudaStream_t stream, const sampling& rules, state_result& result)
        : work_(std::move(what)), stream_(stream), rules_(rules), result_(&result), gate_(stream, rules.gate_timeout) {}

    void measure() {
        // The first call loads the kernels, which the gate would block.
        timer_region untimed(nullptr);
        gate_.run([&] { launch(untimed); });
        warm_up();
        // Hot samples are whole calls back to back.
        const bool can_be_hot = !work_.has_region && !work_.synchronizes;
        if (rules_.cold) measure_cold();
        if (rules_.hot && can_be_hot) measure_hot();
        if (!launch_times_.empty()) result_->add("launch_time", summarise(launch_times_).median, "s");
        if (!clocks_.empty()) result_->add("sm_clock", summarise(clocks_).median, "Hz");
        result_->add("memory_clock", 1e3 * device_attribute(cudaDevAttrMemoryClockRate), "Hz");
    }

private:
    using clock = std::chrono::steady_clock;

    /// A stream can queue about a thousand operations. Enqueuing more would block the host, which could then never open
    /// the gate.
    static constexpr std::size_t most_operations = 600;

    void launch(timer_region& region) {
        work_.launch(stream_, region);
        gate_.expect_no_deadlock();
        GPUTEST_CUDA_TRY(cudaGetLastError());
    }

    void timed_launch(timer_region& region) {
        const auto start = clock::now();
        launch(region);
        launch_times_.push_back(std::chrono::duration<double>(clock::now() - start).count());
    }

    /// An idle card runs at a fraction of its clock, and takes some milliseconds of work to leave that state.
    void warm_up() {
        static std::map<int, double> reached;
        const double nominal = 1e3 * device_attribute(cudaDevAttrClockRate);
        auto& full = reached.try_emplace(current_device(), nominal).first->second;
        const auto deadline = clock::now() + std::chrono::milliseconds(300);
        double now = gate_.clock_hz();
        while (now < 0.97 * full && clock::now() < deadline) now = gate_.clock_hz(std::chrono::milliseconds(1));
        // A card that is held below its nominal clock is not waited for again.
        if (now < 0.97 * full) full = now;
        full_clock_ = full;
    }

    /// Takes batches until the samples are enough. `batch(count)` enqueues and reads up to that many.
    template <class Batch>
    void collect(const std::string& prefix, Batch batch) {
        constexpr double throttled_below = 0.75;
        sample_set kept(rules_);
        std::vector<double> throttled;
        for (auto count = std::max<std::size_t>(kept.wanted(), 1); count > 0; count = kept.wanted()) {
            const auto samples = batch(count);
            if (samples.empty()) return;
            clocks_.push_back(gate_.clock_hz());
            if (clocks_.back() >= throttled_below * full_clock_) {
                kept.add(samples);
            } else {
                throttled.insert(throttled.end(), samples.begin(), samples.end());
            }
        }
        const auto count = std::to_string(throttled.size());
        if (kept.samples().empty()) {
            result_->notes.emplace_back("the card was throttled throughout, so its samples were kept");
            kept.add(throttled);
        } else if (!throttled.empty()) {
            result_->notes.push_back(count + " samples were dropped, because the card was throttled");
        }
        if (!kept.is_precise())
            result_->notes.push_back(prefix + "time did not reach its precision within the timeout");
        result_->add_median(prefix, kept.samples(), timer_step);
    }

    /// How many calls a batch can hold: few enough for the stream, and for a few milliseconds.
    [[nodiscard]] std::size_t calls_that_fit(double seconds_each, std::size_t operations_each) const {
        constexpr double batch_seconds = 5e-3;
        constexpr double quickest_launch = 2e-6;
        const auto guessed = static_cast<std::size_t>(launch_times_.back() / quickest_launch) + 3;
        const auto by_time = static_cast<std::size_t>(batch_seconds / std::max(seconds_each, 1e-6));
        return std::max<std::size_t>(
            1, std::min(by_time, most_operations / (operations_each > 0 ? operations_each : guessed)));
    }

    template <class Launch>
    std::vector<double> cold_batch(stopwatch& watch, std::size_t count, bool gated, Launch launch_one) {
        const auto enqueue = [&] {
            for (std::size_t index = 0; index < count; ++index) {
                watch.flush_cache();
                launch_one();
            }
        };
        gated ? gate_.hold(enqueue) : gate_.run(enqueue);
        return watch.take();
    }

    /// What a pair of events adds to any work: their time around an empty kernel, less that kernel's own.
    double event_overhead(stopwatch& watch) {
        constexpr double empty_kernel = 0.55e-6; // As CUPTI records it on Hopper.
        constexpr std::size_t count = 128;
        const auto launch_one = [&] {
            watch.start();
            do_nothing<<<1, 1, 0, stream_>>>();
            watch.stop();
        };
        cold_batch(watch, 1, false, launch_one);
        return summarise(cold_batch(watch, count, true, launch_one)).median - empty_kernel;
    }

    void measure_cold() {
        stopwatch watch(stream_, static_cast<std::size_t>(device_attribute(cudaDevAttrL2CacheSize)));
        const double overhead = watch.uses_events() ? event_overhead(watch) : 0;
        timer_region region(&watch);
        const auto launch_one = [&] {
            if (!work_.has_region) watch.start_after_flush();
            timed_launch(region);
            if (!work_.has_region) watch.stop();
        };
        // One trial call, without the gate, shows how many operations a call makes, and so how many calls fit behind
        // the gate.
        const auto trial = cold_batch(watch, 1, false, launch_one);
        if (trial.empty()) return;
        const auto operations = watch.operations();
        const bool gated = !work_.synchronizes && operations <= most_operations;
        collect("", [&](std::size_t count) {
            auto samples =
                cold_batch(watch, std::min(count, calls_that_fit(trial.front(), operations)), gated, launch_one);
            for (auto& sample : samples) sample = std::max(timer_step, sample - overhead);
            return samples;
        });
        if (watch.uses_events()) {
            result_->add("event_overhead", overhead, "s");
            result_->notes.emplace_back("CUPTI is not available, so the time is that of events less their overhead");
        }
        operations_ = operations;
    }

    void measure_hot() {
        const auto start = make_event();
        const auto stop = make_event();
        timer_region untimed(nullptr);
        const auto per_call = [&](std::size_t calls, bool gated) {
            const auto enqueue = [&] {
                GPUTEST_CUDA_TRY(cudaEventRecord(start.get(), stream_));
                for (std::size_t call = 0; call < calls; ++call) timed_launch(untimed);
                GPUTEST_CUDA_TRY(cudaEventRecord(stop.get(), stream_));
            };
            gated ? gate_.hold(enqueue) : gate_.run(enqueue);
            return seconds_between(start, stop) / static_cast<double>(calls);
        };
        // A launcher that enqueued nothing cold enqueues nothing hot.
        if (rules_.cold && result_->find("time") == nullptr) return;
        // A batch of about a millisecond makes the events' own few microseconds vanish.
        const auto calls = calls_that_fit(5 * per_call(1, false), operations_);
        collect("hot_",
                [&](std::size_t /*count*/) { return std::vector{per_call(calls, operations_ <= most_operations)}; });
    }

    work work_;
    cudaStream_t stream_;
    sampling rules_;
    state_result* result_;
    gate gate_;
    double full_clock_ = 0;
    std::size_t operations_ = 0; ///< In one cold sample, or 0 if that is unknown.
    std::vector<double> launch_times_;
    std::vector<double> clocks_;
};

/// For work on the host. Calls that are too quick for the clock are timed several at once.
inline void measure_on_host(const std::function<void()>& function, const sampling& rules, state_result& result) {
    const auto time_calls = [&](std::size_t calls) {
        const auto start = std::chrono::steady_clock::now();
        for (std::size_t call = 0; call < calls; ++call) function();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    constexpr double least_sample = 20e-6;
    time_calls(1);
    std::size_t calls = 1;
    while (time_calls(calls) < least_sample) calls *= 2;

    sample_set set(rules, 0);
    for (auto count = std::max<std::size_t>(set.wanted(), 1); count > 0; count = set.wanted()) {
        do {
            set.add({time_calls(calls) / static_cast<double>(calls)});
        } while (--count > 0 && set.elapsed() < rules.timeout);
    }
    if (!set.is_precise()) result.notes.emplace_back("time did not reach its precision within the timeout");
    result.add_median("", set.samples(), 0);
}

} // namespace gputest::detail
