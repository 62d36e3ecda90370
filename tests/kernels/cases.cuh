// Lets one file of cases be built for GoogleTest or for Catch2, with the same names under both.
// `tests/end_to_end/test_gputest.py` holds each case to its verdict. Those in the group Fails are meant to fail.
#pragma once

#ifdef CASES_FOR_CATCH2
#include <gputest/catch2.cuh>
#define CASE(group, name) TEST_CASE(#group "." #name)
#define LAUNCH_CASE(group, name) GPUTEST_LAUNCH_TEST_CASE(#group "." #name, "")
#else
#include <gputest/gtest.cuh>
#define CASE(group, name) TEST(group, name)
#define LAUNCH_CASE(group, name) GPUTEST_LAUNCH_TEST(group, name)
#endif

#include <gputest/detail/handles.hpp>

#include <vector>

/// An array on the device.
template <class Type>
class buffer {
public:
    explicit buffer(const std::vector<Type>& values)
        : size_(values.size()), memory_(gputest::detail::allocate<Type>(size_)) {
        GPUTEST_CUDA_TRY(cudaMemcpy(data(), values.data(), size_ * sizeof(Type), cudaMemcpyHostToDevice));
    }

    [[nodiscard]] Type* data() const { return memory_.get(); }

    [[nodiscard]] std::vector<Type> read() const {
        std::vector<Type> values(size_);
        GPUTEST_CUDA_TRY(cudaMemcpy(values.data(), data(), size_ * sizeof(Type), cudaMemcpyDeviceToHost));
        return values;
    }

private:
    std::size_t size_;
    gputest::detail::device_memory<Type> memory_;
};

/// The message of the `Error` that `action` throws, or "nothing".
template <class Error, class Action>
std::string thrown_by(Action action) {
    try {
        action();
    } catch (const Error& error) {
        return error.what();
    }
    return "nothing";
}

inline bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }
