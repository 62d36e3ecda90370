// Works out which functions and kernels each case rests on, from those that it was seen to enter.
//
// A case also rests on work that an earlier case of its process did once for both: a lazy static, a memoised result.
// That is every function which has run before, and which one of the case's own would have called had it not.
#pragma once

#include "impact/observation.hpp"

namespace testd {

struct Reach {
    struct OfCase {
        PieceNumbers uses;
        PieceNumbers inherits;
    };

    std::vector<Piece> pieces;
    PieceNumbers shared;
    std::map<std::size_t, OfCase> cases; ///< By position in the listing.
    bool reads_all_variables = false;
};

Reach find_reach(const std::vector<ReadTrace>& traces, const Observation& observation, const ProjectRoots& places);

} // namespace testd
