// One launch of a suite's launcher, whose ranks each become a child as they call in.
#pragma once

#include "host/probed_child.hpp"

namespace testd {

class Ranks {
public:
    using Arrival = std::function<void(int rank, std::unique_ptr<ProbedChild>)>;

    /// `launch` is for each rank.
    Ranks(const std::vector<std::string>& launcher, Launch launch, std::size_t log_half);

    /// Reads from the launcher, and enforces its limit.
    void update(const Arrival& on_arrival);

    /// While this is on, the launcher is not told that a rank other than the first has ended cleanly.
    void hold_others(bool holds);

    [[nodiscard]] ProbedChild& launcher() { return launcher_; }

    /// 0 until a rank has called.
    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] bool are_all_here() const { return count_ > 0 && arrived_ >= count_; }

private:
    Launch launch_;
    std::size_t log_half_;
    ProbedChild launcher_;
    bool holds_others_ = false;
    std::vector<Fd> held_lines_;
    std::size_t count_ = 0;
    std::size_t arrived_ = 0;
};

} // namespace testd
