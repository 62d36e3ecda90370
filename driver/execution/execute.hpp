// One run from its request to its conclusion. `run` and the daemon both go through here.
#pragma once

#include "model/event.hpp"
#include "process/control.hpp"
#include "store/store.hpp"

namespace testd {

struct Observers {
    std::function<void(const Event&)> on_event = [](const Event&) {};

    /// The store has news of the run. This is called from more than one thread.
    std::function<void()> on_commit = [] {};
};

/// Checks the request's numbers. Throws UsageError.
void check_limits(const RunRequest& request);

/// Checks all that can be checked without starting a program. Throws UsageError.
void check_request(const RunRequest& request);

/// Fills in the names of its variables, which are all that is stored of them.
void name_environment(Selection& selection);

/// Checks a request. With `rerun_failed` and no target, it takes the targets of the store's latest run. Throws
/// UsageError.
RunRequest admit(Store& store, RunRequest request);

/// Executes a queued run, and leaves it finished in the store. Throws only if the store cannot take even that.
void execute(Store& store, RunId run, const RunRequest& request, Control& control, const Observers& observers);

/// The conclusion of a run that this error has ended.
Conclusion ended_by(const std::exception& error, const RunRequest& request);

/// The conclusion of a run that was stopped from outside.
Conclusion stopped_by(int signal);

/// Gives the request the targets of its project's latest run here, and what they need. Throws UsageError if there is
/// none.
void take_latest_targets(Store& store, RunRequest& request);

} // namespace testd
