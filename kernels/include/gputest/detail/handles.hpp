// Owners of CUDA's handles. They release without checking, since after a fault every call fails.
#pragma once

#include "gputest/error.hpp"

namespace gputest::detail {

template <auto Release>
struct releaser {
    template <class Handle>
    void operator()(Handle handle) const noexcept {
        clear_unless_success(Release(handle));
    }
};

template <class Handle, auto Release>
using owned = std::unique_ptr<std::remove_pointer_t<Handle>, releaser<Release>>;

template <class Type>
using device_memory = owned<Type*, cudaFree>;
using owned_stream = owned<cudaStream_t, cudaStreamDestroy>;
using owned_event = owned<cudaEvent_t, cudaEventDestroy>;

/// Never null, even for no elements.
template <class Type>
device_memory<Type> allocate(std::size_t count = 1) {
    void* memory = nullptr;
    GPUTEST_CUDA_TRY_ALLOC(cudaMalloc(&memory, (count > 0 ? count : 1) * sizeof(Type)));
    return device_memory<Type>(static_cast<Type*>(memory));
}

inline owned_stream make_stream(unsigned flags = cudaStreamDefault) {
    cudaStream_t stream = nullptr;
    GPUTEST_CUDA_TRY(cudaStreamCreateWithFlags(&stream, flags));
    return owned_stream(stream);
}

inline owned_event make_event() {
    cudaEvent_t event = nullptr;
    GPUTEST_CUDA_TRY(cudaEventCreate(&event));
    return owned_event(event);
}

inline int current_device() {
    int device = 0;
    GPUTEST_CUDA_TRY(cudaGetDevice(&device));
    return device;
}

} // namespace gputest::detail
