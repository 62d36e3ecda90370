// Numbers the GPUs of several hosts within one run.
#pragma once

#include "model/run.hpp"

namespace testd {

/// Adds to `all` those of a host's GPUs that it lacks, by their UUIDs. Returns the place in `all` of each.
inline std::vector<std::size_t> number_gpus(std::vector<Gpu>& all, const std::vector<Gpu>& of_host) {
    std::vector<std::size_t> numbers;
    for (const auto& gpu : of_host) {
        const auto found = gpu.uuid.empty() ? all.end() : std::ranges::find(all, gpu.uuid, &Gpu::uuid);
        numbers.push_back(static_cast<std::size_t>(found - all.begin()));
        if (found == all.end()) all.push_back(gpu);
    }
    return numbers;
}

} // namespace testd
