// Makes the footprint of a suite that has run.
#pragma once

#include "host/traces.hpp"
#include "impact/inputs.hpp"
#include "plan/catalog.hpp"

namespace testd {

/// `clean` tells the cases of the listing that passed in the run with that uid, and may be left out of a later one.
Footprint record_footprint(const SuiteTraces& traces, const ListedSuite& listed, const std::vector<bool>& clean,
                           const std::string& uid, Inputs& inputs);

/// Adds passes that still hold, with all that they rest on.
void carry_over(const Footprint& earlier, const std::vector<const Pass*>& passes, Footprint& footprint);

} // namespace testd
