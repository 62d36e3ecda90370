#include "schedule/dealer.hpp"

namespace testd {
namespace {

using namespace std::chrono_literals;

/// A lot is long, and goes first, if it takes at least 50 ms and an eighth of each child's remaining work.
constexpr Duration least_long_lot = 50ms;
constexpr std::size_t long_part = 8;

/// Short cases go several at a time, so that asking costs little beside them.
constexpr Duration portion_time = 10ms;
constexpr std::size_t portion_size = 32;

} // namespace

void Dealer::add(const Cases& cases) {
    std::map<std::size_t, std::size_t> leaders;
    Pending lots;
    for (const auto position : cases) {
        const auto& each = work_->cases[position];
        auto& lot = lots[each.group == 0 ? position : leaders.emplace(each.group, position).first->second];
        lot.cases.push_back(position);
        if (each.history.is_reached) reached_.insert(lot.cases.front());
        lot.known += each.history.duration.value_or(Duration{});
        lot.unknown += each.history.duration ? 0 : 1;
        lot.memory = std::max(lot.memory, each.history.gpu_memory);
    }
    for (const auto& [first, lot] : lots) {
        by_length_.emplace(lot.known, first);
        known_ += lot.known;
        unknown_ += lot.unknown;
    }
    pending_.merge(lots);
}

Dealer::Lot Dealer::take(Pending::iterator lot) {
    by_length_.erase({lot->second.known, lot->first});
    reached_.erase(lot->first);
    known_ -= lot->second.known;
    unknown_ -= lot->second.unknown;
    return std::move(pending_.extract(lot).mapped());
}

std::optional<Duration> Dealer::work_left(std::optional<Duration> typical) const {
    if (unknown_ > 0 && !typical) return std::nullopt;
    return known_ + (typical.value_or(Duration{}) * unknown_);
}

/// A child's stretch of neighbouring cases runs from its cursor up to the next child's cursor.
Dealer::Pending::iterator Dealer::end_of_stretch(std::size_t cursor) {
    auto limit = work_->cases.size();
    for (const auto& other : cursors_ | std::views::values) {
        if (other > cursor) limit = std::min(limit, other.value_or(limit));
    }
    return pending_.lower_bound(limit);
}

Dealer::Pending::iterator Dealer::find_new_stretch() {
    std::ranges::subrange longest(pending_.end(), pending_.end());
    std::ptrdiff_t most = 0;
    bool is_first_taken = false;
    for (const auto& cursor : cursors_ | std::views::values) {
        if (!cursor) continue;
        is_first_taken = is_first_taken || *cursor < pending_.begin()->first;
        const std::ranges::subrange stretch(pending_.lower_bound(*cursor), end_of_stretch(*cursor));
        if (const auto size = std::ranges::distance(stretch); size > most)
            std::tie(longest, most) = std::pair(stretch, size);
    }
    if (!is_first_taken || most == 0) return pending_.begin();
    // Take over the second half of the longest stretch. Cut it where the pytest scope changes, if that is near the
    // middle, so that no fixture is set up twice.
    const auto middle = std::next(longest.begin(), most / 2);
    const auto scope = [this](Pending::iterator lot) { return work_->cases[lot->first].scope; };
    for (auto earlier = middle, later = middle; earlier != longest.begin() && std::next(later) != longest.end();
         --earlier) {
        if (scope(std::prev(earlier)) != scope(earlier)) return earlier;
        if (scope(++later) != scope(middle)) return later;
    }
    return middle;
}

Cases Dealer::deal(BatchId child, std::uint64_t memory, std::optional<Duration> typical) {
    if (pending_.empty()) return {};
    auto& cursor = cursors_[child];
    const auto fits = [&](const Pending::value_type& lot) { return lot.second.memory <= memory; };
    if (reached_.size() < pending_.size()) {
        for (const auto first : reached_) {
            if (const auto lot = pending_.find(first); fits(*lot)) return take(lot).cases;
        }
    }
    const auto share = work_left(typical).value_or(known_) / std::min(work_->workers, pending_.size());
    for (const auto& [length, first] : by_length_) {
        if (length < least_long_lot || length * long_part < share) break;
        if (const auto lot = pending_.find(first); fits(*lot)) return take(lot).cases;
    }

    auto next = cursor ? pending_.lower_bound(*cursor) : pending_.end();
    if (!cursor || next == end_of_stretch(*cursor)) next = find_new_stretch();
    if (!fits(*next)) next = std::ranges::find_if(pending_, fits);
    if (next == pending_.end()) return {};
    const auto end = end_of_stretch(next->first);
    const auto time_of = [&](const Lot& lot) { return lot.known + (typical.value_or(portion_time) * lot.unknown); };
    Cases portion;
    for (Duration time{}; next != end && fits(*next) && portion.size() < portion_size;) {
        time += time_of(next->second);
        if (!portion.empty() && time > portion_time) break;
        cursor = next->first;
        portion.append_range(take(next++).cases);
    }
    std::ranges::sort(portion);
    return portion;
}

} // namespace testd
