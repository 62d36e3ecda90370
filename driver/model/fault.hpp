// The CUDA errors that poison a context. The probe includes this, so it needs no C++ run-time library.
#pragma once

#include <array>

namespace testd {

struct StickyError {
    int code;
    const char* error;
    const char* kind;
};

inline constexpr int cuda_illegal_instruction = 715;
inline constexpr int cuda_launch_failure = 719;

inline constexpr auto sticky_errors = std::to_array<StickyError>({
    {214, "cudaErrorECCUncorrectable", "uncorrectable ECC error"},
    {220, "cudaErrorNvlinkUncorrectable", "uncorrectable NVLink error"},
    {226, "cudaErrorContained", "contained device error"},
    {700, "cudaErrorIllegalAddress", "illegal address"},
    {702, "cudaErrorLaunchTimeout", "launch timeout"},
    {710, "cudaErrorAssert", "device assert"},
    {714, "cudaErrorHardwareStackError", "hardware stack error"},
    {cuda_illegal_instruction, "cudaErrorIllegalInstruction", "illegal instruction"},
    {716, "cudaErrorMisalignedAddress", "misaligned address"},
    {717, "cudaErrorInvalidAddressSpace", "invalid address space"},
    {718, "cudaErrorInvalidPc", "invalid program counter"},
    {cuda_launch_failure, "cudaErrorLaunchFailure", "trap or launch failure"},
    {721, "cudaErrorTensorMemoryLeak", "tensor memory leak"},
});

constexpr const StickyError* find_sticky_error(int code) {
    for (const auto& sticky : sticky_errors) {
        if (sticky.code == code) return &sticky;
    }
    return nullptr;
}

} // namespace testd
