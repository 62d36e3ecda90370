#include "runner/pace.hpp"

namespace testd {
namespace {

using namespace std::chrono_literals;

/// Below this, a busy host's scheduling noise would pass for work.
constexpr Duration least_start_cost = 20ms;

/// A context takes about 300 ms to make and drop, and its owner then shares the card's time with the others.
constexpr Duration cuda_start_cost = 400ms;

/// By then a case that is going to use CUDA has usually loaded it.
constexpr Duration time_to_load_cuda = 80ms;

/// A card's load is known only as a mean over about 200 ms, so a quicker case says nothing about it. One case, such as
/// a death test, says little about the others.
constexpr Duration slow_case = 20ms;
constexpr Duration most_from_one_case = 250ms;
constexpr Duration idle_proof = 1s;

} // namespace

void Pace::observe(const Attempt& attempt) {
    if (attempt.device) uses_gpu_ = true;
    // A fault takes long to surface and a timeout is long by definition. Neither says how long other cases take.
    if (attempt.status == Status::not_run || attempt.status == Status::timed_out || attempt.fault) return;
    observed_ += own_time(attempt);
    ++observed_cases_;
}

void Pace::observe_card(Duration own_time, const std::function<bool()>& card_is_busy) {
    if (!uses_gpu_ || own_time < slow_case) return;
    beside_idle_card_ = card_is_busy() ? Duration{} : beside_idle_card_ + std::min(own_time, most_from_one_case);
}

bool Pace::may_share_card(const std::optional<InFlight>& in_flight, const std::function<bool()>& card_is_busy) const {
    const bool in_long_case = in_flight && in_flight->elapsed > cuda_start_allowance + (2 * idle_proof);
    return (beside_idle_card_ >= idle_proof || in_long_case) && !card_is_busy();
}

Duration Pace::known_work(std::span<const std::size_t> cases) const {
    Duration work{};
    for (const auto index : cases) work += plan_->durations[index].value_or(Duration{});
    return work;
}

Duration Pace::start_cost() const {
    return std::max(start_.value_or(Duration{}),
                    (uses_gpu_ ? cuda_start_cost : least_start_cost) + plan_->selection_time);
}

std::size_t Pace::lanes_worth(Duration work, std::size_t ceiling) const {
    // Processes start side by side, so each need only have more work than its start. But NVIDIA's driver makes one
    // context at a time, so there the time that another lane saves must pay for all of its start.
    const auto gain = [&](std::size_t lanes) { return work / (uses_gpu_ ? lanes * (lanes + 1) : lanes + 1); };
    std::size_t lanes = 1;
    while (lanes < ceiling && gain(lanes) > start_cost()) ++lanes;
    return lanes;
}

std::vector<std::size_t> Pace::shares(std::span<const std::size_t> waiting, const std::optional<InFlight>& in_flight,
                                      std::size_t lanes, Duration lost) const {
    Duration elapsed = in_flight ? in_flight->elapsed : Duration{};
    if (uses_gpu_ && in_flight && in_flight->may_be_starting_cuda) {
        elapsed = std::max(Duration{}, elapsed - cuda_start_allowance);
    }
    // A case with no history is taken to be like those seen so far, once they have taken as long as a start.
    const auto evidence = observed_ + elapsed;
    const auto seen = static_cast<Duration::rep>(observed_cases_ + (in_flight ? 1 : 0));
    const auto typical = evidence > std::max(start_cost(), card_present_ ? time_to_load_cuda : Duration{})
                             ? evidence / seen
                             : Duration{};
    const auto expected = [&](std::size_t index) { return plan_->durations[index].value_or(typical); };

    Duration waiting_work{};
    for (const auto index : waiting) waiting_work += expected(index);
    if (waiting_work <= start_cost() + lost) return {waiting.size()};
    const auto ahead = in_flight ? std::max(expected(in_flight->case_index) - elapsed, elapsed) : Duration{};

    if (uses_gpu_) {
        // On a guess, stake no more time on starts than the run has spent already.
        const auto staked = 1 + static_cast<std::size_t>(evidence / start_cost());
        lanes = std::min(lanes, std::max(staked, lanes_worth(known_work(waiting), lanes)));
    }
    lanes = lanes_worth(ahead + waiting_work, lanes);

    // Each case goes to the lane in which its middle falls.
    const auto lane_work = (ahead + waiting_work) / static_cast<Duration::rep>(lanes);
    std::vector<std::size_t> counts{0};
    std::size_t current = 0;
    auto done = ahead;
    for (const auto index : waiting) {
        const auto lane = std::min(lanes - 1, static_cast<std::size_t>((done + expected(index) / 2) / lane_work));
        if (lane != current && (counts.back() > 0 || in_flight)) counts.push_back(0);
        current = lane;
        ++counts.back();
        done += expected(index);
    }
    return counts;
}

} // namespace testd
