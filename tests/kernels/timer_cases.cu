// Timers and regions.

#include "cases.cuh"

#include <gputest/death.hpp>
#include <gputest/timer.hpp>

#include <thread>

namespace {

using namespace std::chrono_literals;

__global__ void wait_for(unsigned long long nanoseconds) {
    const auto now = [] {
        unsigned long long time = 0;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
        return time;
    };
    for (const auto start = now(); now() - start < nanoseconds;) {}
}

__global__ void wait_for_flag(const volatile int* flag) {
    while (*flag == 0) {}
}

template <class Timer>
void expect_foreign_events_to_abort() {
    Timer timer;
    gputest::begin_event event{"sort", timer.device() + 1, 7};
    GPUTEST_EXPECT_DEATH(timer.start(event), "'sort' begins on another device");
    event = {"sort", timer.device(), 7, cudaStreamPerThread};
    GPUTEST_EXPECT_DEATH(timer.start(event), "'sort' begins on another stream");

    timer.start({"sort", timer.device(), 7});
    GPUTEST_EXPECT_DEATH(timer.stop({"scan", timer.device(), 8}), "'scan' is not the end");
    GPUTEST_CHECK(has(thrown_by<gputest::logic_error>([&] { static_cast<void>(timer.elapsed()); }), "stopped"));
    std::this_thread::sleep_for(5ms);
    timer.stop({"sort", timer.device(), 7});
    GPUTEST_CHECK(timer.elapsed().count() > 0);
    GPUTEST_CHECK(timer.event()->name == "sort");
}

template <class Timer>
void expect_nesting(Timer& timer, cudaStream_t stream) {
    gputest::host_timer outer;
    gputest::stream_timer inner(stream);
    outer.start();
    timer.start();
    inner.start();
    wait_for<<<1, 1, 0, stream>>>(2'000'000);
    inner.stop();
    std::this_thread::sleep_for(5ms);
    timer.stop();
    const auto elapsed = timer.elapsed();
    outer.stop();
    GPUTEST_CHECK(inner.elapsed().count() >= 0.0019);
    GPUTEST_CHECK(inner.elapsed().count() <= elapsed.count());
    GPUTEST_CHECK(elapsed.count() <= outer.elapsed().count());
}

} // namespace

CASE(Host, TimersNest) {
    gputest::host_timer outer;
    gputest::host_timer inner;
    outer.start();
    inner.start();
    std::this_thread::sleep_for(5ms);
    inner.stop();
    outer.stop();
    GPUTEST_CHECK(inner.elapsed() >= 5ms);
    GPUTEST_CHECK(inner.elapsed() <= outer.elapsed());
}

CASE(Host, TimerAbortsOnForeignEvents) { expect_foreign_events_to_abort<gputest::host_timer>(); }

CASE(Device, StreamTimerAbortsOnForeignEvents) {
    gputest::needs_gpu();
    expect_foreign_events_to_abort<gputest::stream_timer>();
}

CASE(Device, LaunchTimerAbortsOnForeignEvents) {
    gputest::needs_gpu();
    expect_foreign_events_to_abort<gputest::launch_timer>();
}

CASE(Device, TimersNest) {
    gputest::needs_gpu();
    const auto stream = gputest::detail::make_stream();
    gputest::stream_timer on_stream(stream.get());
    gputest::launch_timer with_launch(stream.get());
    expect_nesting(on_stream, stream.get());
    expect_nesting(with_launch, stream.get());
    GPUTEST_CHECK(with_launch.launch_time() >= 5ms);
}

// If stopping the timer or leaving the region waited for the stream, this would never end.
CASE(Device, OnlyReadingATimerWaits) {
    gputest::needs_gpu();
    void* flag = nullptr;
    GPUTEST_CUDA_TRY(cudaMallocHost(&flag, sizeof(int)));
    auto& raised = *static_cast<volatile int*>(flag);
    raised = 0;
    gputest::stream_timer timer;
    {
        const gputest::region waiting("waiting", nullptr);
        timer.start();
        wait_for_flag<<<1, 1>>>(&raised);
        timer.stop();
    }
    std::this_thread::sleep_for(5ms);
    raised = 1;
    GPUTEST_CHECK(timer.elapsed().count() > 0);
    GPUTEST_CUDA_TRY(cudaFreeHost(flag));
}

CASE(Host, RegionsAreMeasured) {
    const gputest::region outer("outer part");
    const gputest::region inner("inner");
    std::this_thread::sleep_for(5ms);
}

CASE(Device, RegionsAreMeasured) {
    gputest::needs_gpu();
    const gputest::region on_stream("kernel", nullptr);
    wait_for<<<1, 1>>>(5'000'000);
}
