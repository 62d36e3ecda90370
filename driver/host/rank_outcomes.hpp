// Combines the ranks' attempts at one case into one attempt.
#pragma once

#include "schedule/batch.hpp"

#include <map>

namespace testd {

using RankOutcomes = std::map<int, CaseFinished>;

/// Whether it is a signal with which a launcher ends the other ranks once one has died.
bool was_killed(std::optional<int> signal);

/// The worst outcome, with the failures and logs of all. Those of the `count` ranks that are missing were stuck in it.
CaseFinished join_ranks(RankOutcomes outcomes, std::size_t count);

/// Each line begins with its source in brackets.
std::string labelled(std::string_view source, std::string_view log);

} // namespace testd
