// The probe's side of the channel: what it does and says at each moment in the life of a suite's process.
#pragma once

#include "probe/protocol.hpp"

namespace testd::probe {

/// Whether the driver asked for this dialect, and no process has claimed the channel before this one started.
bool expects(Dialect dialect);

/// Makes this the suite's own process, and takes the probe out of the environment of the programs that it starts.
void claim();

/// False before `claim`, and in a forked copy.
bool is_owner();

enum class Send : bool { now, with_next_frame };

/// What is past 32 KiB is dropped.
void send_report(const char* bytes, std::size_t size, Send when);

void on_report_end();

void send_measurement(const char* name, double value, const char* unit);

// These end the process if the device has faulted, or if the driver wants no more cases.
bool on_case_start(); ///< False if the framework is to end it instead.
void on_case_end();

void before_exit(int code);
void before_abort();

} // namespace testd::probe
