// The settings under which a suite's passes count. Footprints are kept under their digest.
#pragma once

#include "impact/digest.hpp"
#include "impact/places.hpp"
#include "model/run.hpp"

namespace testd {

/// Of the project, how the suite is started and judged, and the models and driver of the GPUs.
std::string footprint_key(const std::string& project, const Suite& suite, const Policy& policy,
                          const Provenance& machine, const ProjectRoots& places);

/// Of the tests of a build folder that name the suite's cases.
Digest digest_entries(const Suite& suite);

} // namespace testd
