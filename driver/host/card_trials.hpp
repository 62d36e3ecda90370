// Runs the self-check on cards that look broken, beside the run, and retires those that are.
#pragma once

#include "gpu/pool.hpp"
#include "gpu/self_check.hpp"
#include "schedule/batch.hpp"

#include <map>

namespace testd {

enum class CardFinding : std::uint8_t { pending, sound, full, broken };

class CardTrials {
public:
    CardTrials(Tenant& tenant, Environment environment) : tenant_(&tenant), environment_(std::move(environment)) {}

    /// Starts a self-check if the attempt suggests that its GPU is broken, and gives the result. Ask again while it is
    /// pending.
    CardFinding weigh(std::size_t card, const CaseFinished& finished, bool had_own_card);

    /// Under MPS a card takes no new process for a while after a fault or a kill. Ask again until it does.
    bool has_recovered(std::size_t card);

    /// What is wrong with each card that was retired.
    [[nodiscard]] const std::vector<std::string>& unusable() const { return unusable_; }

private:
    struct Trial {
        std::future<CardHealth> health;
        std::future<CardHealth> recovery;
        Clock::time_point trusted_until;
    };

    Tenant* tenant_;
    Environment environment_;
    std::map<std::size_t, Trial> trials_;
    std::vector<std::string> unusable_;
};

} // namespace testd
