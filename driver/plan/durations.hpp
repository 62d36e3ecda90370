// The file of durations that shards share: the JSON reports of earlier runs, one after another.
#pragma once

#include "model/request.hpp"

#include <map>

namespace testd {

/// By suite, then by case.
using Durations = std::map<std::string, std::map<std::string, Duration>>;

/// Empty if the request names no file. A case's last mention counts, unless it did not run there. Throws UsageError.
Durations read_durations(const Selection& selection);

} // namespace testd
