#include "gpu/self_check.hpp"

#include "model/text.hpp"
#include "process/child.hpp"

#include <fmt/format.h>

namespace testd {

CardHealth check_card(const Inventory& inventory, std::size_t card, Environment environment) {
    constexpr auto limit = std::chrono::seconds(20);
    environment["CUDA_VISIBLE_DEVICES"] = inventory.selectors.at(card);
    const auto output =
        output_of({.argv = {helper_path(self_check_program)}, .environment = std::move(environment)}, limit);
    if (!output) return {CardHealth::State::broken, "the self-check crashed or hung"};

    // "STATE DETAIL"
    const auto line = first_line(*output);
    const auto word = line.substr(0, line.find(' '));
    return {from_name<CardHealth::State>(word).value_or(CardHealth::State::unknown),
            std::string(trim(line.substr(word.size())))};
}

std::string describe_unusable(const Inventory& inventory, std::size_t card, const CardHealth& health) {
    const auto& gpu = inventory.gpus.at(card);
    return fmt::format("GPU {} ({}, {}) is unusable: {}", card, gpu.name, gpu.uuid, health.detail);
}

} // namespace testd
