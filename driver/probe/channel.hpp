// The probe's connection to the driver. If a test closes its descriptors, it connects again.
#pragma once

#include "probe/protocol.hpp"

namespace testd::probe {

/// Returns whether the driver took this process for the suite's own. Both arguments have `word_size` letters.
bool open_channel(const char* name, const char* secret);

/// Frames gather until `flush`, since each call wakes the driver.
void post(Kind kind, int value, bool has_context = false, std::string_view bytes = {});
void flush();

/// Marks this place in the log.
void write_cut();

/// Whether the driver wants to be asked before each case. It does not wait.
bool must_ask();

/// Waits. A driver that is gone gives `stop`.
Order receive_order();

} // namespace testd::probe
