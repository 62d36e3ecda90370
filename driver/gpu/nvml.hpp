// NVIDIA's management library, loaded at run time. Where it is missing, or refuses, every answer is empty.
#pragma once

#include "model/run.hpp"

#include <sys/types.h>

namespace testd {

/// In bytes.
struct MemoryInfo {
    unsigned long long total = 0;
    unsigned long long free = 0;
    unsigned long long used = 0;
};

struct GpuProcess {
    pid_t pid = 0; ///< Inside a container it may be the host's number, not ours.
    std::uint64_t memory_bytes = 0;
};

struct CardState {
    std::uint64_t used_bytes = 0;
    std::vector<GpuProcess> processes; ///< Those with a CUDA context.
    std::vector<pid_t> working;        ///< Those that have had work on the card lately, if it has several.
    bool is_hosts_too = false;         ///< The host uses this memory too, and may keep what a process has freed.
};

/// A card, and its MIG slices if it is divided.
struct Board {
    Gpu gpu;
    std::vector<Gpu> slices;
};

class Nvml {
public:
    Nvml();
    Nvml(const Nvml&) = delete;
    Nvml& operator=(const Nvml&) = delete;
    Nvml(Nvml&&) = delete;
    Nvml& operator=(Nvml&&) = delete;
    ~Nvml();

    [[nodiscard]] std::string driver() const;
    [[nodiscard]] std::vector<Board> boards() const;

    /// The percentage of the last sampling period, about 200 ms, in which the card had work.
    [[nodiscard]] unsigned utilisation(const Gpu& gpu) const;

    /// Whether its compute mode lets only one process have a context.
    [[nodiscard]] bool takes_one_process(const Gpu& gpu) const;

    [[nodiscard]] CardState state(const Gpu& gpu) const;

private:
    template <class... Arguments>
    int error_of(const char* name, Arguments... arguments) const;
    bool call(const char* name, auto... arguments) const;
    std::string text(const char* name, auto... arguments) const;
    [[nodiscard]] void* handle(const Gpu& gpu) const;
    [[nodiscard]] MemoryInfo memory(void* device) const;
    [[nodiscard]] Gpu describe(void* device) const;
    [[nodiscard]] std::vector<Gpu> slices(void* device) const;

    void* library_;
    bool ready_;
};

} // namespace testd
