#include "schedule/pace.hpp"

namespace testd {
namespace {

using namespace std::chrono_literals;

/// A child's start is never taken to cost less, or a busy host's delays would look like work that is worth spreading.
constexpr Duration least_start_cost = 20ms;

/// A context takes about 300 ms to make and drop, and its owner then shares the card's time with the others.
constexpr Duration cuda_start_cost = 400ms;

/// The part of `cuda_start_cost` during which NVIDIA's driver serves no other process.
constexpr Duration context_cost = 150ms;

/// A suite may share a GPU with itself once its slow cases have left that GPU idle for `idle_proof` in all. NVML gives
/// the load only as a mean over about 200 ms, so quick cases show nothing. One case counts only so much, since a death
/// test, say, tells little about the others.
constexpr Duration slow_case = 20ms;
constexpr Duration most_from_one_case = 500ms;
constexpr Duration idle_proof = 1s;

/// This many cases must have run before those with no history are taken to be like them.
constexpr std::size_t least_sample = 2;

/// NVIDIA's driver makes one context at a time. While it does, two other children can meet their faults and exit.
constexpr std::size_t restarting_children = 3;

} // namespace

void Pace::observe(const Attempt& attempt, const std::function<bool()>& card_is_busy) {
    if (attempt.status == Status::not_run) return;
    if (attempt.device) uses_gpu_ = true;
    ++observed_cases_;
    if (attempt.fault || attempt.status == Status::crashed) ++restarts_;
    // A fault takes long to surface and a timeout is long by definition. Neither says how long other cases take.
    if (attempt.fault || attempt.status == Status::timed_out) return;
    const auto time = own_time(attempt);
    observed_ += time;
    longest_ = std::max(longest_, time);
    if (time < slow_case) return;
    if (!uses_gpu_ && observed_cases_ >= least_sample) uses_gpu_ = false;
    if (!attempt.device) return;
    kept_card_busy_ = card_is_busy();
    beside_idle_card_ = kept_card_busy_ ? Duration{} : beside_idle_card_ + std::min(time, most_from_one_case);
}

Duration Pace::known_work(std::span<const std::size_t> cases) const {
    Duration work{};
    for (const auto position : cases) work += work_->cases[position].history.duration.value_or(Duration{});
    return work;
}

Duration Pace::start_cost() const {
    return std::max(start_.value_or(Duration{}),
                    (uses_gpu_ == true ? cuda_start_cost : least_start_cost) + work_->selection_time);
}

/// The longest case so far is left out, since it may have paid for something that the others share.
std::optional<Duration> Pace::typical(Duration in_flight) const {
    if (observed_cases_ < least_sample) return std::nullopt;
    return (observed_ - longest_ + in_flight) / static_cast<Duration::rep>(observed_cases_ - 1);
}

Duration Pace::expected(std::size_t position) const {
    const auto restarting =
        restarts_ < least_sample ? Duration{} : Duration(start_cost() * restarts_ / observed_cases_);
    return work_->cases[position].history.duration.or_else([this] { return typical(); }).value_or(Duration{}) +
           restarting;
}

Duration Pace::expected_work(std::span<const std::size_t> cases) const {
    const auto each = cases | std::views::transform([this](std::size_t position) { return expected(position); });
    return std::ranges::fold_left(each, Duration{}, std::plus{});
}

/// Whether the suite's time goes into the contexts that its faults make necessary, and not into its cases.
bool Pace::mostly_restarts(Room room) const {
    return may_use_gpu(room) && restarts_ >= least_sample && start_cost() * restarts_ > observed_;
}

std::size_t Pace::most_children(Room room) const {
    if (!may_use_gpu(room) || beside_idle_card_ >= idle_proof) return room.lanes;
    return std::min(room.lanes, std::max(room.cards, 1UZ) * (mostly_restarts(room) ? restarting_children : 1));
}

std::size_t Pace::most_pulling_children(std::optional<Duration> work, std::span<const Duration> dealt, Duration age,
                                        Room room) const {
    auto ceiling = std::min(room.lanes, work_->workers);
    if (may_use_gpu(room)) {
        // Allow one more child every 75 ms while the GPU stays idle. Contexts are made one at a time, so that costs
        // little.
        const auto usual = usual_children_per_card * std::max(room.cards, 1UZ);
        ceiling = std::min(ceiling, usual + (kept_card_busy_ ? 0 : static_cast<std::size_t>(age / (context_cost / 2))));
    }
    if (!work) return ceiling;
    // The run lasts at least as long as its busiest worker. More workers than can do the rest by then, with half as
    // much again to spare, would only take processors from that one.
    if (const auto longest = std::ranges::fold_left(dealt, Duration{}, std::ranges::max); longest > Duration{}) {
        const auto all = std::ranges::fold_left(dealt, *work * 3 / 2, std::plus{});
        ceiling = std::min(ceiling, static_cast<std::size_t>(all / longest) + 1);
    }
    const auto cost = may_use_gpu(room) ? context_cost : least_start_cost;
    std::size_t count = 1;
    while (count < ceiling && *work / (count * (count + 1)) > cost && *work / count > work_->selection_time) ++count;
    return count;
}

std::size_t Pace::children_worth(Duration work, std::size_t ceiling) const {
    // Processes start side by side, so each need only have more work than its start. But NVIDIA's driver makes one
    // context at a time, so there the time that another child saves must pay for all of its start.
    const auto gain = [&](std::size_t count) { return work / (uses_gpu_ == true ? count * (count + 1) : count + 1); };
    std::size_t count = 1;
    while (count < ceiling && gain(count) > start_cost()) ++count;
    return count;
}

Cases Pace::carve(Cases& pending, Room room, std::size_t running, std::size_t queued) const {
    const auto take = [&](std::size_t count) {
        Cases taken(std::from_range, pending | std::views::take(count));
        pending.erase(pending.begin(), pending.begin() + std::ssize(taken));
        return taken;
    };
    const auto work = expected_work(pending);
    if (work == Duration{} && !typical()) {
        // No case's time is known. With no GPU a child is cheap, so fill the lanes. On a GPU, use one child until it
        // proves slow.
        const bool is_cheap = !may_use_gpu(room) && work_->selection_time < least_start_cost;
        const auto children = is_cheap ? std::max(room.lanes, running + 1) - running : 1;
        return take((pending.size() + children - 1) / children);
    }
    if (mostly_restarts(room)) {
        // Each share ends in a context that no fault asked for. So divide only to fill a place that is empty: the rest
        // comes back here after the next fault anyway.
        const auto places = std::max(most_children(room), running + queued + 1) - running - queued;
        const auto children = children_worth(work, places);
        return take((pending.size() + children - 1) / children);
    }
    const auto children = children_worth(work, kept_card_busy_ ? most_children(room) : room.lanes);
    if (children == 1) return take(pending.size());

    // Shares shrink as the work does, so that the children end together. Each is long enough to pay for its start.
    constexpr int starts_per_share = 8;
    const Duration even = work / children;
    const auto share = std::max(even / 2, std::min(even, starts_per_share * start_cost()));
    const auto longest = std::ranges::max_element(pending, {}, [this](std::size_t each) { return expected(each); });
    if (expected(*longest) > share) {
        const auto position = *longest;
        pending.erase(longest);
        return {position};
    }
    std::size_t count = 0;
    for (Duration sum{}; count < pending.size() && sum + (expected(pending[count]) / 2) <= share; ++count)
        sum += expected(pending[count]);
    return take(count);
}

bool Pace::is_worth_cutting(std::span<const std::size_t> waiting, Duration lost, Room room) const {
    if (mostly_restarts(room)) return false;
    const auto work = expected_work(waiting);
    const auto children = children_worth(work, std::min(waiting.size(), most_children(room)));
    const auto spread = std::max<Duration>((work + lost) / children, lost) + (2 * start_cost());
    return children > 1 && 4 * spread < 3 * work;
}

Duration Pace::saving_by_split(Room room) const {
    const auto children = children_worth(observed_, most_children(room));
    return observed_ - std::max<Duration>(observed_ / children, longest_) - start_cost();
}

} // namespace testd
