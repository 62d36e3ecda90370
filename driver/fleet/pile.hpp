// The work of a run that no host has yet, and the choice of what the next free host gets. It does no I/O.
#pragma once

#include "model/outcome.hpp"

namespace testd {

/// How long some cases take: the time of those that have run before, and the number of the others.
struct Weight {
    Duration known{};
    std::size_t guessed = 0;

    Weight& operator+=(const Weight& other) { return *this = {known + other.known, guessed + other.guessed}; }
    Weight& operator-=(const Weight& other) { return *this = {known - other.known, guessed - other.guessed}; }
};

/// What one host is to be given at once.
struct Portion {
    Duration work{};       ///< Of all its lanes together.
    std::size_t width = 1; ///< How many pieces it can run at once.

    /// Slow cases are often neighbours. While times are unknown, the lot is taken from this many parts of the listing.
    std::size_t stretches = 1;
    std::size_t most_guessed = std::numeric_limits<std::size_t>::max(); ///< The most cases of unknown time.
};

/// A piece is what cannot be divided. Pieces are numbered in listing order.
class Pile {
public:
    static constexpr std::size_t stretch_count = 12;

    Pile() = default;

    /// None of the pieces is in it yet. `usual` is the guess for a case, until `learn` tells better.
    Pile(std::vector<Weight> pieces, Duration usual);

    void put(std::size_t piece);
    void remove(std::size_t piece);

    /// At least one piece, unless it is empty. Long pieces go first, so that short ones can even out the end. Short
    /// ones come with their neighbours, since a host pays to start each suite.
    std::vector<std::size_t> take(const Portion& portion);

    /// A case whose time was unknown has taken this long.
    void learn(Duration time);

    [[nodiscard]] std::size_t learned() const { return learned_; }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] Duration work() const { return time_of(weight_); }
    [[nodiscard]] Duration time_of(const Weight& weight) const;

private:
    struct Stretch {
        std::size_t next = 0; ///< No piece of it before this one is in the pile.
        std::size_t size = 0;
    };

    [[nodiscard]] std::size_t stretch_of(std::size_t piece) const { return piece * stretch_count / pieces_.size(); }
    std::size_t longest();
    std::size_t first_of(Stretch& stretch);

    std::vector<Weight> pieces_;
    std::vector<bool> present_;
    std::size_t size_ = 0;
    Weight weight_;

    std::vector<std::size_t> by_length_;
    std::size_t next_longest_ = 0; ///< No piece before this place in `by_length_` is in the pile.
    std::array<Stretch, stretch_count> stretches_{};

    Duration usual_{};
    Duration learned_time_{};
    std::size_t learned_ = 0;
};

} // namespace testd
