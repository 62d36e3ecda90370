// A new attempt of a finished run: which of its cases run again, and how their results replace the earlier ones.
// Until then such a result is stored as one that is being confirmed.
#pragma once

#include "daemon/join_records.hpp"

namespace testd {

/// Opens the run again, within the caller's transaction. Returns those of its cases that have attempts to keep.
std::vector<Redo> begin_attempt(Store& store, const Run& run);

/// Puts the attempts that the case had before those of its new result.
void add_earlier_attempts(Store& store, RunId run, const std::vector<Redo>& redos, CaseResult& result);

/// The run's results as its hosts sent them, without those that wait to run again.
std::vector<CaseResult> current_results(Store& store, RunId run, const std::vector<Redo>& redos);

} // namespace testd
