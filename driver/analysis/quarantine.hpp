// Which cases of a plan each entry of a quarantine matches.
#pragma once

#include "model/event.hpp"

namespace testd {

struct QuarantinedCase {
    std::string suite;
    std::string name;
};

/// One entry. It is plain data, since a joined host sends it to the daemon.
struct QuarantineMatch {
    std::string globs;         ///< With commas between them.
    std::string gpu;           ///< `QuarantineEntry::gpu`
    std::string expired_after; ///< Its last day, if that is past.
    std::vector<QuarantinedCase> cases;
};

std::vector<QuarantineMatch> match_quarantine(const Plan& plan);

} // namespace testd
