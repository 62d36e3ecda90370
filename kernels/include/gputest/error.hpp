// Exceptions for broken preconditions and failed CUDA calls, and the macros that throw them. This is plain C++.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace gputest {

struct logic_error : std::logic_error {
    using std::logic_error::logic_error;
};

struct out_of_range : std::out_of_range {
    using std::out_of_range::out_of_range;
};

class cuda_error : public std::runtime_error {
public:
    explicit cuda_error(const std::string& message, cudaError_t code = cudaErrorUnknown)
        : std::runtime_error(message), code_(code) {}

    [[nodiscard]] cudaError_t code() const noexcept { return code_; }

private:
    cudaError_t code_;
};

class bad_alloc : public std::bad_alloc {
public:
    explicit bad_alloc(const std::string& message) : message_(std::make_shared<std::string>(message)) {}

    [[nodiscard]] const char* what() const noexcept override { return message_->c_str(); }

private:
    std::shared_ptr<const std::string> message_; ///< Copying an exception must not throw.
};

struct out_of_memory : bad_alloc {
    using bad_alloc::bad_alloc;
};

namespace detail {

inline std::string at(const char* file, int line, const std::string& message) {
    return std::string(file) + ":" + std::to_string(line) + ": " + message;
}

template <class Error>
[[noreturn]] void throw_at(const char* file, int line, const std::string& message) {
    throw Error(at(file, line, message));
}

/// Clears the error too, unless it is sticky.
inline std::string describe_failed_call(const char* file, int line, const char* call, cudaError_t code) {
    cudaGetLastError();
    return at(file, line, std::string(call) + " gave " + cudaGetErrorName(code) + ": " + cudaGetErrorString(code));
}

template <class Error>
void cuda_try(const char* file, int line, const char* call, cudaError_t code) {
    if (code == cudaSuccess) return;
    const auto message = describe_failed_call(file, line, call, code);
    if constexpr (std::is_constructible_v<Error, std::string, cudaError_t>) {
        throw Error(message, code);
    } else {
        throw Error(message);
    }
}

inline void cuda_try_alloc(const char* file, int line, const char* call, cudaError_t code) {
    (code == cudaErrorMemoryAllocation ? cuda_try<out_of_memory> : cuda_try<bad_alloc>)(file, line, call, code);
}

inline void abort_unless_success(const char* file, int line, const char* call, cudaError_t code) noexcept {
    if (code == cudaSuccess) return;
    std::fprintf(stderr, "%s:%d: %s gave %s: %s\n", file, line, call, cudaGetErrorName(code), cudaGetErrorString(code));
    std::abort();
}

inline void clear_unless_success(cudaError_t code) noexcept {
    if (code != cudaSuccess) cudaGetLastError();
}

} // namespace detail
} // namespace gputest

// An optional type is followed by its default, and then by a filler, so that the variadic part is never empty.
#define GPUTEST_DETAIL_FAIL(message, type, ...) ::gputest::detail::throw_at<type>(__FILE__, __LINE__, message)
#define GPUTEST_DETAIL_CUDA_TRY(call, type, ...) ::gputest::detail::cuda_try<type>(__FILE__, __LINE__, #call, (call))

/// GPUTEST_FAIL(message[, type]) throws `type`, or else `gputest::logic_error`.
#define GPUTEST_FAIL(...) GPUTEST_DETAIL_FAIL(__VA_ARGS__, ::gputest::logic_error, unused)

/// GPUTEST_EXPECTS(condition, message[, type]). The message is evaluated only if the condition is false.
#define GPUTEST_EXPECTS(condition, ...) ((condition) ? static_cast<void>(0) : GPUTEST_FAIL(__VA_ARGS__))

/// GPUTEST_CUDA_TRY(call[, type]) throws `type`, or else `gputest::cuda_error`.
#define GPUTEST_CUDA_TRY(...) GPUTEST_DETAIL_CUDA_TRY(__VA_ARGS__, ::gputest::cuda_error, unused)

/// Throws `gputest::out_of_memory` for an allocation error, and `gputest::bad_alloc` for any other.
#define GPUTEST_CUDA_TRY_ALLOC(...) ::gputest::detail::cuda_try_alloc(__FILE__, __LINE__, #__VA_ARGS__, (__VA_ARGS__))

/// Never throws, so it is fit for destructors. The call is always made. Without NDEBUG, its failure aborts.
#ifdef NDEBUG
#define GPUTEST_ASSERT_CUDA_SUCCESS(...) ::gputest::detail::clear_unless_success((__VA_ARGS__))
#else
#define GPUTEST_ASSERT_CUDA_SUCCESS(...) \
    ::gputest::detail::abort_unless_success(__FILE__, __LINE__, #__VA_ARGS__, (__VA_ARGS__))
#endif
