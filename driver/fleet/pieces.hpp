// Which cases of a plan must go to one host together.
#pragma once

#include "model/event.hpp"
#include "plan/groups.hpp"

namespace testd {

struct TiedCases {
    std::vector<std::size_t> cases; ///< By `CaseResult::index`, ascending.
};

struct Pieces {
    std::vector<TiedCases> all;        ///< In listing order.
    std::vector<std::size_t> of_case;  ///< By `CaseResult::index`.
    std::vector<std::size_t> sequence; ///< Cases with one number rest on each other: if one runs again, all do.

    /// The set-ups and clean-ups of fixtures, if they go along with each lot that needs them.
    std::optional<std::size_t> servants;
};

/// A lock ties those who hold it wherever they run, since what it guards may be one thing for all hosts.
Pieces cut_into_pieces(const Plan& plan, Parts parts);

} // namespace testd
