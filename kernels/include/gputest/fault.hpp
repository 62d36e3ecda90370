// The kinds of device fault: the CUDA errors after which a context runs nothing more.
#pragma once

#include <array>
#include <cstdint>

namespace gputest {

/// Each has the value of its CUDA error.
enum class fault : std::uint16_t {
    none = 0,
    uncorrectable_ecc = 214,
    uncorrectable_nvlink = 220,
    contained = 226,
    illegal_address = 700,
    launch_timeout = 702,
    assertion = 710,
    hardware_stack = 714,
    illegal_instruction = 715,
    misaligned_address = 716,
    invalid_address_space = 717,
    invalid_pc = 718,
    trap = 719,
    tensor_memory_leak = 721,
    mps_client_terminated = 810,
    external_device = 911,
};

struct fault_names {
    fault kind;
    const char* error;
    const char* description;
};

inline constexpr std::array<fault_names, 15> all_faults{{
    {fault::uncorrectable_ecc, "cudaErrorECCUncorrectable", "uncorrectable ECC error"},
    {fault::uncorrectable_nvlink, "cudaErrorNvlinkUncorrectable", "uncorrectable NVLink error"},
    {fault::contained, "cudaErrorContained", "contained device error"},
    {fault::illegal_address, "cudaErrorIllegalAddress", "illegal address"},
    {fault::launch_timeout, "cudaErrorLaunchTimeout", "launch timeout"},
    {fault::assertion, "cudaErrorAssert", "device assert"},
    {fault::hardware_stack, "cudaErrorHardwareStackError", "hardware stack error"},
    {fault::illegal_instruction, "cudaErrorIllegalInstruction", "illegal instruction"},
    {fault::misaligned_address, "cudaErrorMisalignedAddress", "misaligned address"},
    {fault::invalid_address_space, "cudaErrorInvalidAddressSpace", "invalid address space"},
    {fault::invalid_pc, "cudaErrorInvalidPc", "invalid program counter"},
    {fault::trap, "cudaErrorLaunchFailure", "trap or launch failure"},
    {fault::tensor_memory_leak, "cudaErrorTensorMemoryLeak", "tensor memory leak"},
    {fault::mps_client_terminated, "cudaErrorMpsClientTerminated", "terminated MPS client"},
    {fault::external_device, "cudaErrorExternalDevice", "external device error"},
}};

/// The fault that a result of CUDA's runtime or driver stands for, which is `fault::none` if it is not sticky.
constexpr fault_names find_fault(int cuda_error) {
    for (const auto& names : all_faults) {
        if (static_cast<int>(names.kind) == cuda_error) return names;
    }
    return {fault::none, "cudaSuccess", "no fault"};
}

} // namespace gputest
