// Finds the suites that must not be parted when a run is divided.
#pragma once

#include "model/suite.hpp"

namespace testd {

/// What the parts of a run have in common.
enum class Parts : bool {
    share_nothing, ///< Each sets up its own fixtures, so only a declared order ties suites.
    share_files,   ///< Fixtures, locks and being serial tie them too, since one part could disturb another.
};

/// Gives suites that must run on one host the same number, below `suites.size()`. A suite that forbids a split has a
/// number too. Any other suite has none.
std::vector<std::optional<std::size_t>> tied_groups(const std::vector<Suite>& suites, Parts parts);

/// For each suite, whether it sets up or cleans up a fixture that some suite requires.
std::vector<bool> serves_fixtures(const std::vector<Suite>& suites);

/// Marks in `wanted` the set-ups and clean-ups of the fixtures that wanted suites require.
void want_fixtures(const std::vector<Suite>& suites, std::vector<bool>& wanted);

} // namespace testd
