#include "host/card_trials.hpp"

#include "gputest/fault.hpp"

namespace testd {
namespace {

/// How long a card that passed its self-check is not tried again.
constexpr Duration trust_life = std::chrono::seconds(5);

bool is_hardware_fault(const Attempt& attempt) {
    using gputest::fault;
    const auto kind = gputest::find_fault(attempt.fault ? attempt.fault->code : 0).kind;
    return kind == fault::uncorrectable_ecc || kind == fault::uncorrectable_nvlink || kind == fault::contained;
}

} // namespace

CardFinding CardTrials::weigh(std::size_t card, const CaseFinished& finished, bool had_own_card) {
    const auto& inventory = tenant_->inventory();
    const bool is_hardware = is_hardware_fault(finished.attempt);
    const bool casts_doubt = finished.attempt.status != Status::passed && (finished.lacked_context || is_hardware);
    if (!casts_doubt || card >= inventory.gpus.size()) return CardFinding::sound;
    if (tenant_->is_retired(card)) return CardFinding::broken;

    auto& trial = trials_[card];
    if (!is_hardware && Clock::now() < trial.trusted_until) return CardFinding::sound;
    if (!trial.health.valid()) trial.health = std::async(std::launch::async, check_card, inventory, card, environment_);
    if (trial.health.wait_for(Duration{}) != std::future_status::ready) return CardFinding::pending;

    const auto health = trial.health.get();
    if (health.state == CardHealth::State::good || health.state == CardHealth::State::unknown) {
        trial.trusted_until = Clock::now() + trust_life;
        return CardFinding::sound;
    }
    // A card that other children have filled will have room again.
    if (health.state == CardHealth::State::full && !had_own_card) return CardFinding::full;
    tenant_->retire(card);
    unusable_.push_back(describe_unusable(inventory, card, health));
    return CardFinding::broken;
}

bool CardTrials::has_recovered(std::size_t card) {
    const auto& inventory = tenant_->inventory();
    if (!inventory.has_mps || card >= inventory.gpus.size()) return true;
    auto& recovery = trials_[card].recovery;
    if (!recovery.valid()) recovery = std::async(std::launch::async, check_card, inventory, card, environment_);
    if (recovery.wait_for(Duration{}) != std::future_status::ready) return false;
    recovery = {};
    return true;
}

} // namespace testd
