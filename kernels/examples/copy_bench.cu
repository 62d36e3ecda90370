// A benchmark of a copy kernel, over two types and three sizes.

#include <gputest/bench.cuh>

namespace {

template <class Element>
__global__ void copy_kernel(const Element* input, Element* output, std::size_t size) {
    const auto index = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
    if (index < size) output[index] = input[index];
}

template <class Element>
void copy(gputest::state& state) {
    const auto size = static_cast<std::size_t>(state.get_int("Elements"));
    Element* both = nullptr;
    GPUTEST_CUDA_TRY_ALLOC(cudaMalloc(&both, 2 * size * sizeof(Element)));
    const std::unique_ptr<void, cudaError_t (*)(void*)> owner(both, cudaFree);

    state.set_elements(size);
    state.set_bytes(2 * size * sizeof(Element));
    state.exec(
        [&](cudaStream_t stream) { copy_kernel<<<(size + 255) / 256, 256, 0, stream>>>(both, both + size, size); });
}

GPUTEST_BENCH_TYPES(copy, gputest::types<float, float4>{}).power_of_two_axis("Elements", {10, 18, 24});

} // namespace

GPUTEST_BENCH_MAIN()
