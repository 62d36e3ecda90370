// An ordinary GoogleTest suite whose kernels fault. Run bare, the first fault fails every case after it.

#include <cuda_runtime.h>
#include <gtest/gtest.h>

namespace {

__global__ void store(int* target, int value) { *target = value; }

__global__ void trap() { __trap(); }

class Gpu : public testing::Test {
protected:
    void SetUp() override {
        int count = 0;
        const auto error = cudaGetDeviceCount(&count);
        if (error != cudaSuccess) GTEST_SKIP() << "no GPU: " << cudaGetErrorString(error);
    }

    static void expect_a_store_to_work() {
        int* target = nullptr;
        ASSERT_EQ(cudaMalloc(&target, sizeof(int)), cudaSuccess);
        store<<<1, 1>>>(target, 42);
        int stored = 0;
        EXPECT_EQ(cudaMemcpy(&stored, target, sizeof(int), cudaMemcpyDeviceToHost), cudaSuccess);
        EXPECT_EQ(stored, 42);
        EXPECT_EQ(cudaFree(target), cudaSuccess);
    }
};

TEST_F(Gpu, Passes) { expect_a_store_to_work(); }

TEST_F(Gpu, Traps) {
    trap<<<1, 1>>>();
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST_F(Gpu, StoresThroughNull) {
    store<<<1, 1>>>(nullptr, 42);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

// Even with a process to itself, this case passes under other runners.
TEST_F(Gpu, FaultsAfterItReturns) {
    store<<<1, 1>>>(nullptr, 42);
    EXPECT_EQ(cudaPeekAtLastError(), cudaSuccess);
}

TEST_F(Gpu, PassesAfterAllThat) { expect_a_store_to_work(); }

} // namespace
