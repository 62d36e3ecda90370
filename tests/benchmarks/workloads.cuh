// The kernels that `kernel_timing.py` has gputest, nvbench and CUPTI time: from a microsecond to a millisecond.
#pragma once

#include <gputest/detail/handles.hpp>

#include <string>
#include <vector>

namespace workloads {

inline const std::vector<std::string> names{"copy_4KiB", "copy_16MiB", "copy_2GiB",
                                            "math_3us",  "math_100us", "three_launches"};

template <class Element>
__global__ void copy(const Element* input, Element* output, std::size_t size) {
    const auto index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
    if (index < size) output[index] = input[index];
}

template <class Number>
__global__ void math(Number* output, int steps) {
    auto value = static_cast<Number>(threadIdx.x);
    for (int step = 0; step < steps; ++step) value = (value * 0.999F) + 0.5F;
    output[(blockIdx.x * blockDim.x) + threadIdx.x] = value;
}

class workload {
public:
    /// `slowdown` lengthens math_100us by that share.
    explicit workload(const std::string& name, double slowdown = 0) {
        if (name == "copy_4KiB") bytes_ = std::size_t{1} << 12U;
        if (name == "copy_16MiB") bytes_ = std::size_t{1} << 24U;
        if (name == "copy_2GiB") bytes_ = std::size_t{1} << 31U;
        if (name == "math_3us") steps_ = 1000;
        if (name == "math_100us") steps_ = static_cast<int>(44'000 * (1 + slowdown));
        if (name == "three_launches") launches_ = 3;
        memory_ = gputest::detail::allocate<int4>(2 * bytes_ / sizeof(int4));
        GPUTEST_CUDA_TRY(cudaMemset(memory_.get(), 7, 2 * bytes_));
        GPUTEST_CUDA_TRY(cudaDeviceSynchronize());
    }

    [[nodiscard]] int launches() const { return launches_; }

    void operator()(cudaStream_t stream) const {
        const auto size = bytes_ / sizeof(int4);
        if (steps_ > 0) math<<<128, 256, 0, stream>>>(reinterpret_cast<float*>(memory_.get()), steps_);
        for (int count = 0; steps_ == 0 && count < launches_; ++count) {
            copy<<<size / 256, 256, 0, stream>>>(memory_.get(), memory_.get() + size, size);
        }
    }

private:
    std::size_t bytes_ = std::size_t{1} << 22U;
    int steps_ = 0;
    int launches_ = 1;
    gputest::detail::device_memory<int4> memory_;
};

} // namespace workloads
