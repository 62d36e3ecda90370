#include "fleet/pile.hpp"

#include <algorithm>

namespace testd {

Pile::Pile(std::vector<Weight> pieces, Duration usual)
    : pieces_(std::move(pieces)), present_(pieces_.size()),
      by_length_(std::from_range, std::views::iota(0UZ, pieces_.size())), usual_(usual) {
    std::ranges::stable_sort(by_length_, std::greater{}, [this](std::size_t piece) { return time_of(pieces_[piece]); });
}

void Pile::put(std::size_t piece) {
    if (present_[piece]) return;
    present_[piece] = true;
    ++size_;
    weight_ += pieces_[piece];
    next_longest_ = 0;
    auto& stretch = stretches_.at(stretch_of(piece));
    stretch.next = stretch.size++ == 0 ? piece : std::min(stretch.next, piece);
}

void Pile::remove(std::size_t piece) {
    if (!present_[piece]) return;
    present_[piece] = false;
    --size_;
    weight_ -= pieces_[piece];
    --stretches_.at(stretch_of(piece)).size;
}

std::size_t Pile::longest() {
    while (!present_[by_length_[next_longest_]]) ++next_longest_;
    return by_length_[next_longest_];
}

std::size_t Pile::first_of(Stretch& stretch) {
    while (!present_[stretch.next]) ++stretch.next;
    return stretch.next;
}

std::vector<std::size_t> Pile::take(const Portion& portion) {
    std::vector<std::size_t> lot;
    if (size_ == 0) return lot;
    const auto width = static_cast<Duration::rep>(portion.width);
    // The host's other lanes would otherwise idle beside its longest piece.
    auto room = std::max(portion.work, width * time_of(pieces_[longest()]));
    std::size_t guessed = 0;
    const auto add = [&](std::size_t piece, Duration kept_free) {
        const auto time = time_of(pieces_[piece]);
        if (!lot.empty() && (time / 2 >= room - kept_free || guessed + pieces_[piece].guessed > portion.most_guessed))
            return false;
        room -= time;
        guessed += pieces_[piece].guessed;
        remove(piece);
        lot.push_back(piece);
        return true;
    };

    const auto shortest_long = portion.work / (4 * width);
    while (size_ > 0 && time_of(pieces_[longest()]) > shortest_long && add(longest(), {})) {}
    for (auto left = static_cast<Duration::rep>(portion.stretches); size_ > 0 && left > 0;) {
        const auto kept_free = room - (room / left);
        auto& stretch = *std::ranges::max_element(stretches_, {}, &Stretch::size);
        while (stretch.size > 0 && add(first_of(stretch), kept_free)) {}
        if (stretch.size > 0) --left;
    }
    return lot;
}

void Pile::learn(Duration time) {
    learned_time_ += time;
    usual_ = learned_time_ / static_cast<Duration::rep>(++learned_);
}

Duration Pile::time_of(const Weight& weight) const {
    constexpr Duration least = std::chrono::microseconds(100);
    return weight.known + (static_cast<Duration::rep>(weight.guessed) * std::max(usual_, least));
}

} // namespace testd
