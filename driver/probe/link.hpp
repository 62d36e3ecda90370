// The probe's side of the channel: what it does and says at each moment in the life of a suite's process.
#pragma once

#include "probe/protocol.hpp"

namespace testd::probe {

/// Whether the driver asked for this dialect, and no process has claimed the channel before this one started.
bool expects(Dialect dialect);

/// The process that started the suite's own: the keeper that leads its session, or that of a rank.
pid_t keeper_process();

/// Makes this the suite's own process, and takes the probe out of the environment of the programs that it starts.
void claim();

/// False before `claim`, and in a forked copy.
bool is_owner();

/// `output_path`, or if a test has closed that descriptor, the keeper's copy of it.
const char* open_output_path();

enum class Send : bool { now, with_next_frame };

void send_report(std::string_view bytes, Send when);

void on_report_end();

void send_measurement(const char* name, double value, const char* unit);

// These end the process if the device has faulted, or if the driver wants no more cases.
void on_case_start();
void on_case_end();

void before_exit(int code);
void before_abort();

} // namespace testd::probe
