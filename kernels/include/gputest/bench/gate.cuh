// The gate: a kernel that spins and so blocks a stream while the host enqueues work behind it. The work then runs back
// to back, and the host's launch time is not measured. This file also reads the device's clock.
#pragma once

#include "gputest/detail/handles.hpp"

#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>

namespace gputest::detail {

/// In host memory that the device can reach.
struct gate_signals {
    int open;
    int timed_out;
    float clock_hz;
};

__device__ inline unsigned long long device_time_ns() {
    unsigned long long time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// These are templates so that every translation unit may define them.

template <class Signals>
__global__ void wait_at_gate(volatile Signals* signals, unsigned long long timeout_ns) {
    const auto start = device_time_ns();
    while (signals->open == 0) {
        if (device_time_ns() - start <= timeout_ns) continue;
        signals->timed_out = 1;
        return;
    }
}

/// Counts cycles between two ticks of the timer, which on older cards are a microsecond apart.
template <class Signals>
__global__ void read_clock(volatile Signals* signals, unsigned long long for_ns) {
    auto start = device_time_ns();
    for (const auto before = start; start == before;) start = device_time_ns();
    const auto cycles = clock64();
    auto end = start;
    while (end - start < for_ns) end = device_time_ns();
    signals->clock_hz = 1e9F * static_cast<float>(clock64() - cycles) / static_cast<float>(end - start);
}

class gate {
public:
    gate(cudaStream_t stream, std::chrono::duration<double> timeout) : stream_(stream), timeout_(timeout) {
        void* memory = nullptr;
        GPUTEST_CUDA_TRY_ALLOC(cudaMallocHost(&memory, sizeof(gate_signals)));
        memory_.reset(memory);
        // Loading a kernel can wait for the device, so it must not first happen behind the gate.
        hold([] {});
        clock_hz();
    }

    /// Calls `enqueue` with the stream held, and waits for the work. If it throws, the stream drains first.
    template <class Enqueue>
    void hold(Enqueue enqueue) {
        signals()->open = 0;
        signals()->timed_out = 0;
        wait_at_gate<<<1, 1, 0, stream_>>>(signals(), static_cast<unsigned long long>(timeout_.count() * 1e9));
        run([&] {
            GPUTEST_CUDA_TRY(cudaGetLastError());
            enqueue();
        });
    }

    /// The same, with the stream free.
    template <class Enqueue>
    void run(Enqueue enqueue) {
        try {
            enqueue();
        } catch (...) {
            signals()->open = 1;
            clear_unless_success(cudaStreamSynchronize(stream_));
            throw;
        }
        signals()->open = 1;
        GPUTEST_CUDA_TRY(cudaStreamSynchronize(stream_));
    }

    /// Call it after each call of the launcher.
    void expect_no_deadlock() const {
        if (signals()->timed_out == 0) return;
        throw logic_error(
            "deadlock: the launcher waited for the device while its stream was gated. If it synchronises, "
            "call state.exec(gputest::synchronizes, launcher). If it is only slow, raise gate_timeout.");
    }

    /// Keeps the device at work for that long, and gives its clock meanwhile.
    double clock_hz(std::chrono::nanoseconds time = std::chrono::microseconds(10)) {
        run([&] { read_clock<<<1, 1, 0, stream_>>>(signals(), static_cast<unsigned long long>(time.count())); });
        return signals()->clock_hz;
    }

private:
    [[nodiscard]] volatile gate_signals* signals() const { return static_cast<gate_signals*>(memory_.get()); }

    cudaStream_t stream_;
    std::chrono::duration<double> timeout_;
    owned<void*, cudaFreeHost> memory_;
};

} // namespace gputest::detail
