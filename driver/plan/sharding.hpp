// Gives each case to one shard. Hosts agree without talking, since nothing here depends on a host's history, on the
// order of targets or listings, or on what any other suite lists.
#pragma once

#include "model/request.hpp"
#include "model/suite.hpp"

#include <set>

namespace testd {

class Sharding {
public:
    /// `suites` are all of the run's. Throws UsageError if the request's file of durations cannot be read.
    Sharding(const std::vector<Suite>& suites, const Selection& selection);
    Sharding(const Sharding&) = delete;
    Sharding& operator=(const Sharding&) = delete;
    Sharding(Sharding&&) = delete;
    Sharding& operator=(Sharding&&) = delete;
    ~Sharding() = default;

    /// Those of `matched`, which are ascending indices into `cases`, that belong to the request's shard.
    [[nodiscard]] std::vector<std::size_t> share(const Suite& suite, const std::vector<Case>& cases,
                                                 std::vector<std::size_t> matched) const;

private:
    struct Places {
        std::size_t first_turn = 0; ///< Cases of unknown duration take turns, from this shard on.
        std::unordered_map<std::string, std::size_t> timed;
        /// For suites that must stay together: the first of them. All their cases go to its `first_turn`.
        const Places* leader = nullptr;
    };

    std::size_t own_; ///< From 0.
    std::size_t count_;
    std::unordered_map<std::string, Places> suites_;
    std::set<std::string> servants_; ///< Set-ups and clean-ups, which go wherever their users do.
};

} // namespace testd
