#include "gpu/self_check.hpp"

#include "model/text.hpp"
#include "process/child.hpp"

#include <fmt/format.h>

#include <thread>

namespace testd {

CardHealth check_card(const Inventory& inventory, std::size_t card, Environment environment) {
    constexpr auto limit = std::chrono::seconds(20);
    environment["CUDA_VISIBLE_DEVICES"] = inventory.selectors.at(card);
    const Command command{.argv = {helper_path(self_check_program)}, .environment = std::move(environment)};
    auto output = output_of(command, limit);
    // After a fault, MPS refuses new clients until its server has started again.
    for (const auto end = Clock::now() + limit; output && output->starts_with("recovering") && Clock::now() < end;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        output = output_of(command, limit);
    }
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
