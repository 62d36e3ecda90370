// Calls a two-phase API in CUB's style from the host, from inside a kernel, or under graph capture.
#pragma once

#include "gputest/skip.hpp"

#include <cuda_runtime.h>

#include <array>
#include <cstddef>
#include <ostream>
#include <tuple>

namespace gputest {

enum class launch_mode : std::uint8_t { host, device, graph };

inline constexpr std::array launch_modes{launch_mode::host, launch_mode::device, launch_mode::graph};

inline std::ostream& operator<<(std::ostream& out, launch_mode mode) {
    return out << std::array{"host", "device", "graph"}.at(static_cast<std::size_t>(mode));
}

namespace detail {

/// Whether the API takes a pointer to `Byte` for its scratch.
template <class Byte, class Invocable, class... Arguments>
inline constexpr bool takes_scratch = std::is_invocable_v<Invocable&, Byte*&, std::size_t&, Arguments&...>;

template <class Invocable, class... Arguments>
using scratch_byte =
    std::conditional_t<takes_scratch<unsigned char, Invocable, Arguments...>, unsigned char,
                       std::conditional_t<takes_scratch<char, Invocable, Arguments...>, char, std::byte>>;

/// Calls `phase(nullptr, bytes)` for the size, and then `phase(scratch, bytes)`.
template <class Byte, class Phase>
void run_both_phases(Phase phase) {
    std::size_t bytes = 0;
    phase(static_cast<Byte*>(nullptr), bytes);
    const auto scratch = allocate<Byte>(bytes);
    phase(scratch.get(), bytes);
    GPUTEST_CUDA_TRY(cudaDeviceSynchronize());
}

inline void check_api(cudaError_t result) {
    cuda_try<cuda_error>(__FILE__, __LINE__, "the launched API", result);
    cuda_try<cuda_error>(__FILE__, __LINE__, "a launch within the API", cudaGetLastError());
}

template <class Call>
void capture_and_run(cudaStream_t stream, Call call) {
    const auto end_capture = [stream](cudaGraph_t& graph) { return cudaStreamEndCapture(stream, &graph); };
    cudaGraph_t captured = nullptr;
    GPUTEST_CUDA_TRY(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    try {
        call();
    } catch (...) {
        clear_unless_success(end_capture(captured));
        const owned<cudaGraph_t, cudaGraphDestroy> unfinished(captured);
        throw;
    }
    cuda_try<cuda_error>(__FILE__, __LINE__, "capturing the API", end_capture(captured));
    const owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
    cudaGraphExec_t instantiated = nullptr;
    GPUTEST_CUDA_TRY(cudaGraphInstantiateWithFlags(&instantiated, graph.get(), 0));
    const owned<cudaGraphExec_t, cudaGraphExecDestroy> executable(instantiated);
    GPUTEST_CUDA_TRY(cudaGraphLaunch(executable.get(), stream));
    GPUTEST_CUDA_TRY(cudaStreamSynchronize(stream));
}

template <class Byte, class Invocable, class... Arguments>
void launch_in_graph(Invocable& invocable, Arguments&... arguments) {
    const auto with_stream = [&](cudaStream_t stream, auto&... appended) {
        run_both_phases<Byte>([&](Byte* scratch, std::size_t& bytes) {
            const auto call = [&] { check_api(invocable(scratch, bytes, arguments..., appended...)); };
            scratch == nullptr ? call() : capture_and_run(stream, call);
        });
    };
    using last = std::tuple_element_t<sizeof...(Arguments), std::tuple<void*, Arguments...>>;
    if constexpr (std::is_same_v<last, cudaStream_t>) {
        with_stream(std::get<sizeof...(Arguments) - 1>(std::tie(arguments...)));
    } else if constexpr (takes_scratch<Byte, Invocable, Arguments..., cudaStream_t>) {
        const auto owner = make_stream();
        cudaStream_t stream = owner.get();
        with_stream(stream, stream);
    } else {
        GPUTEST_FAIL("the graph mode needs an API whose last parameter is a stream");
    }
}

struct device_call {
    std::size_t bytes;
    cudaError_t result;
};

template <class Byte, class Invocable, class... Arguments>
__global__ void call_on_device(device_call* call, Byte* scratch, Invocable invocable, Arguments... arguments) {
    call->result = invocable(scratch, call->bytes, arguments...);
#ifdef __CUDACC_RDC__
    if (call->result == cudaSuccess) call->result = cudaGetLastError();
#endif
}

/// The size is asked for on the device too, since the answer can differ there.
template <class Byte, class Invocable, class... Arguments>
void launch_on_device(Invocable& invocable, Arguments&... arguments) {
    const auto on_device = allocate<device_call>();
    run_both_phases<Byte>([&](Byte* scratch, std::size_t& bytes) {
        device_call call{bytes, cudaErrorUnknown};
        GPUTEST_CUDA_TRY(cudaMemcpy(on_device.get(), &call, sizeof call, cudaMemcpyHostToDevice));
        call_on_device<<<1, 1>>>(on_device.get(), scratch, invocable, arguments...);
        GPUTEST_CUDA_TRY(cudaGetLastError());
        GPUTEST_CUDA_TRY(cudaMemcpy(&call, on_device.get(), sizeof call, cudaMemcpyDeviceToHost));
        check_api(call.result);
        bytes = call.bytes;
    });
}

} // namespace detail

// A program may hold units with and without relocatable device code, and each needs its own kind of `launch`.
#ifdef __CUDACC_RDC__
inline namespace with_device_launch {
#else
inline namespace without_device_launch {
#endif

/// Calls `invocable(scratch, bytes, arguments...)` with a null scratch to learn its size, and then for real, and waits
/// for the device. Any error is thrown. The graph mode adds a stream as the last argument, unless that is one already.
template <class Invocable, class... Arguments>
void launch(launch_mode mode, Invocable invocable, Arguments... arguments) {
    using byte = detail::scratch_byte<Invocable, Arguments...>;
    if (mode == launch_mode::host) {
        detail::run_both_phases<byte>(
            [&](byte* scratch, std::size_t& bytes) { detail::check_api(invocable(scratch, bytes, arguments...)); });
    } else if (mode == launch_mode::graph) {
        detail::launch_in_graph<byte>(invocable, arguments...);
    } else {
#ifdef __CUDACC_RDC__
        detail::launch_on_device<byte>(invocable, arguments...);
#else
        skip("a launch from the device needs -rdc=true");
#endif
    }
}

} // namespace with_device_launch or without_device_launch
} // namespace gputest

/// Defines `name`, an object for `gputest::launch` that calls the function or function template `api`.
#define GPUTEST_LAUNCH_WRAPPER(api, name)                                                   \
    struct name##_invocable {                                                               \
        GPUTEST_EITHER_SIDE                                                                 \
        template <class... Arguments>                                                       \
        [[maybe_unused]] __host__ __device__ auto operator()(Arguments&... arguments) const \
            -> decltype(api(arguments...)) {                                                \
            return api(arguments...);                                                       \
        }                                                                                   \
    };                                                                                      \
    inline constexpr name##_invocable name {}

/// For the frameworks' macros: a body with the parameter `mode`, and a case for each mode.
// NOLINTBEGIN(bugprone-macro-parentheses,misc-use-anonymous-namespace)
#define GPUTEST_DETAIL_LAUNCH_CASES(body, host_case, device_case, graph_case) \
    static void body(::gputest::launch_mode mode);                            \
    host_case { body(::gputest::launch_mode::host); }                         \
    device_case { body(::gputest::launch_mode::device); }                     \
    graph_case { body(::gputest::launch_mode::graph); }                       \
    static void body(::gputest::launch_mode mode)
// NOLINTEND(bugprone-macro-parentheses,misc-use-anonymous-namespace)
