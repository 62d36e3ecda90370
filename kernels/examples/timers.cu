// A timer and a named region around work on a stream.

#include <gputest/gtest.cuh>
#include <gputest/timer.hpp>

namespace {

__global__ void doze() { __nanosleep(100'000); }

TEST(Timers, LaunchingAndRunningAreTimedApart) {
    gputest::needs_gpu();
    const gputest::region measured("dozing", cudaStreamPerThread);
    gputest::launch_timer timer(cudaStreamPerThread);
    timer.start();
    doze<<<1, 1, 0, cudaStreamPerThread>>>();
    timer.stop();
    EXPECT_GT(timer.elapsed().count(), 0);
    EXPECT_GT(timer.launch_time().count(), 0);
}

} // namespace
