// A death on the host and a fault on the device, both expected.

#include <gputest/death.hpp>
#include <gputest/gtest.cuh>

namespace {

void refuse(int size) {
    std::fprintf(stderr, "bad size %d\n", size);
    std::abort();
}

__global__ void read_at(const int* values, int index) { printf("%d\n", values[index]); }

TEST(Deaths, ABadSizeAborts) { GPUTEST_EXPECT_DEATH(refuse(-1), "bad size -[0-9]+"); }

TEST(Deaths, ReadingThroughNullFaults) {
    gputest::needs_gpu();
    GPUTEST_EXPECT_FAULT(read_at<<<1, 1>>>(nullptr, 3), gputest::fault::illegal_address);
}

} // namespace
