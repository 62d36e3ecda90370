// A class that reports its errors with gputest's exceptions.

#include <gputest/error.hpp>
#include <gputest/gtest.cuh>

namespace {

class scratch {
public:
    explicit scratch(std::size_t bytes) {
        GPUTEST_EXPECTS(bytes > 0, "a scratch cannot be empty", gputest::out_of_range);
        GPUTEST_CUDA_TRY_ALLOC(cudaMalloc(&memory_, bytes));
    }
    scratch(const scratch&) = delete;
    scratch& operator=(const scratch&) = delete;
    ~scratch() { GPUTEST_ASSERT_CUDA_SUCCESS(cudaFree(memory_)); }

private:
    void* memory_ = nullptr;
};

TEST(Errors, AnEmptyScratchIsOutOfRange) { EXPECT_THROW(scratch{0}, std::out_of_range); }

TEST(Errors, AHugeScratchIsOutOfMemory) {
    gputest::needs_gpu();
    EXPECT_THROW(scratch{std::size_t{1} << 50U}, gputest::out_of_memory);
}

} // namespace
