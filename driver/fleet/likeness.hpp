// Whether two hosts would run the same thing, though each has its own copy of it at its own path.
#pragma once

#include "fleet/join.hpp"

namespace testd {

/// The commit, the options that choose or judge cases, and a digest of each test program, library and script that
/// belongs to the project.
std::vector<Trait> traits_of(const RunRequest& request, const std::string& commit, const Plan& plan);

/// A phrase for each of the first few ways in which a host's proposal differs from its run's.
std::vector<std::string> differences(const Proposal& run, const Proposal& host);

} // namespace testd
