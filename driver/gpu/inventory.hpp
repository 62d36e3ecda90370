// The GPUs that children may use, found through NVML. The driver itself never creates a CUDA context.
#pragma once

#include "model/run.hpp"

#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace testd {

class Nvml;

struct Inventory {
    std::string driver;
    std::vector<Gpu> gpus;
    std::vector<std::string> selectors; ///< How CUDA_VISIBLE_DEVICES names each of them.
    std::shared_ptr<Nvml> nvml; ///< While NVML is open the driver keeps the cards ready, so children start sooner.

    /// CUDA_VISIBLE_DEVICES for a child whose default device is `gpus[first]`, or nothing if there is no choice. The
    /// others stay visible, since a case that needs two GPUs would otherwise skip.
    [[nodiscard]] std::optional<std::string> visible_devices(std::size_t first) const;

    /// Whether any process kept that card at work lately. False if NVML does not say.
    [[nodiscard]] bool is_busy(std::size_t gpu) const;

    /// How many processes have a CUDA context on that card.
    [[nodiscard]] std::size_t process_count(std::size_t gpu) const;
};

/// Starts the search, within the caller's CUDA_VISIBLE_DEVICES. The inventory is empty on a host with no NVIDIA driver.
std::shared_future<Inventory> find_gpus_soon();

} // namespace testd
