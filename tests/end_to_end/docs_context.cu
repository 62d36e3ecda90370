// What the manual's C++ examples take for granted. test_docs.py puts each in place of the line that names it.

#include <cub/device/device_reduce.cuh>
#include <gputest/death.hpp>
#include <gputest/launch.cuh>
#include <gputest/timer.hpp>

// gputest.md 1

int* input = nullptr;
int* output = nullptr;
const int size = 1;
const int grid = 1;
const int block = 1;

void resize(int) {}
__global__ void read_at(const int*, int) {}
__global__ void copy_kernel(const int*, int*, long long) {}

// gputest.md 4

void in_a_case(gputest::stream_timer& timer, int device, std::uint64_t id, cudaStream_t stream) {
    // gputest.md 2
    // gputest.md 3
    // gputest.md 5
    // gputest.md 6
}

// benchmarks.md 1
