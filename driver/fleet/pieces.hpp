// Cuts a plan into *pieces*: sets of cases that must go to one host together. Most pieces are a single case.
#pragma once

#include "model/event.hpp"
#include "plan/groups.hpp"

namespace testd {

struct TiedCases {
    std::vector<std::size_t> cases; ///< By `CaseResult::index`, ascending.
};

struct Pieces {
    std::vector<TiedCases> all;       ///< In listing order.
    std::vector<std::size_t> of_case; ///< By `CaseResult::index`.
    std::vector<std::size_t>
        sequence; ///< By index. Cases with the same number depend on each other: if one runs again, all do.

    /// The piece with the set-ups and clean-ups of fixtures, if each host runs those for itself.
    std::optional<std::size_t> servants;
};

/// Suites with the same lock form one piece, since the lock may guard something that all hosts share, such as a
/// database.
Pieces cut_into_pieces(const Plan& plan, Parts parts);

} // namespace testd
