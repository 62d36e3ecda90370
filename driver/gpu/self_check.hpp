// Tries a card in a child: makes a context on it, and runs a kernel.
#pragma once

#include "gpu/inventory.hpp"
#include "process/environment.hpp"

namespace testd {

struct CardHealth {
    enum class State : std::uint8_t { good, full, broken, unknown };

    State state = State::unknown;
    std::string detail; ///< "cuDevicePrimaryCtxRetain gave CUDA_ERROR_ECC_UNCORRECTABLE"
};

constexpr auto names(CardHealth::State /*tag*/) {
    return std::to_array<std::string_view>({"good", "full", "broken", "unknown"});
}

inline constexpr const char* self_check_program = "gpu-testd-self-check";

/// Takes as long as a start of CUDA does, and at most 20 seconds.
CardHealth check_card(const Inventory& inventory, std::size_t card, Environment environment);

/// "GPU 0 (NVIDIA H100, GPU-...) is unusable: ..."
std::string describe_unusable(const Inventory& inventory, std::size_t card, const CardHealth& health);

} // namespace testd
