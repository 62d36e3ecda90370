// The GPUs that children may use, found through NVML or else CUDA. The driver itself never creates a CUDA context.
#pragma once

#include "gpu/nvml.hpp"

#include <future>
#include <memory>
#include <span>

namespace testd {

struct Inventory {
    std::string driver;
    std::vector<Gpu> gpus;                    ///< Cards and MIG slices.
    std::vector<std::string> selectors;       ///< How CUDA_VISIBLE_DEVICES names each of them.
    std::vector<std::uint64_t> used_at_first; ///< The bytes that were in use on each when it was found.
    bool is_restricted = false;               ///< The caller set CUDA_VISIBLE_DEVICES.
    bool has_mps = false; ///< Children are clients of NVIDIA's Multi-Process Service, where one's fault reaches all.
    bool is_exclusive = false;  ///< A card takes one child at a time, for that reason or by its compute mode.
    std::shared_ptr<Nvml> nvml; ///< While NVML is open the driver keeps the cards ready, so children start sooner.

    /// CUDA_VISIBLE_DEVICES for a child whose first devices are `own`, or nothing if there is no choice. `others` stay
    /// visible behind them, since a case that needs two GPUs would otherwise skip.
    [[nodiscard]] std::optional<std::string> visible_devices(std::span<const std::size_t> own,
                                                             std::span<const std::size_t> others) const;

    /// Whether any process kept that card at work lately. False if NVML does not say.
    [[nodiscard]] bool is_busy(std::size_t gpu) const;

    [[nodiscard]] unsigned utilisation(std::size_t gpu) const;
    [[nodiscard]] CardState state(std::size_t gpu) const;

    /// How many processes have a CUDA context on that card.
    [[nodiscard]] std::size_t process_count(std::size_t gpu) const { return state(gpu).processes.size(); }
};

/// Starts the search, within the caller's CUDA_VISIBLE_DEVICES. The inventory is empty on a host with no NVIDIA driver.
std::shared_future<Inventory> find_gpus_soon();

} // namespace testd
