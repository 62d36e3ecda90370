// Which suites wait for which: dependencies, and the set-ups and clean-ups of fixtures.
#pragma once

#include "schedule/batch.hpp"

namespace testd {

class Precedence {
public:
    /// Ties to suites that are not among `plans` are ignored, as CTest ignores them.
    explicit Precedence(const std::vector<Workload>& plans);

    [[nodiscard]] bool is_free(std::size_t suite) const { return nodes_[suite].awaited == 0; }

    /// A set-up that the suite requires, and that went wrong.
    [[nodiscard]] std::optional<std::size_t> failed_set_up(std::size_t suite) const {
        return nodes_[suite].failed_set_up;
    }

    struct Consequences {
        std::vector<std::size_t> freed;
        std::vector<std::size_t> spent_set_ups; ///< Set-ups whose fixtures no suite needs any more.
    };

    /// The suite is over.
    Consequences settle(std::size_t suite, bool passed);

private:
    struct Node {
        std::size_t awaited = 0;
        std::vector<std::size_t> followers;
        std::vector<std::size_t> users; ///< For a set-up: the suites that cannot run without it.
        /// For a set-up: how many of itself, its users and its clean-ups are not yet over. At 0 its processes are
        /// killed.
        std::size_t holders = 1;
        std::vector<std::size_t> held; ///< The set-ups in whose `holders` this suite counts.
        std::optional<std::size_t> failed_set_up;
    };

    void order(std::size_t earlier, std::size_t later);

    std::vector<Node> nodes_;
};

} // namespace testd
