// Lets the driver read the stack of a process that is about to die of a signal.
#pragma once

namespace testd::probe {

/// Only for signals that have no handler. One that a framework sets later passes its signal on to this one.
void watch_for_crashes();

} // namespace testd::probe
