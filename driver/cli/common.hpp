// What several commands share: where their results come from, and where their reports go.
#pragma once

#include "cli/options.hpp"
#include "store/store.hpp"

#include <cstdio>
#include <ostream>

namespace testd {

std::string store_path(const Options& options);

/// Empty for the default.
std::string server_url(const Options& options);

/// Whether a command that can read either should ask a daemon, not the store.
bool reads_from_server(const Options& options);

/// Nothing if the default store has not been made yet. Reading never makes one.
std::optional<Store> open_for_reading(const Options& options);

/// For a command that works on a store alone, never through a daemon. Throws UsageError if there is none.
Store open_existing(const Options& options);

/// Whether the file is executable, and starts as a program does. A file of results can have the first alone.
bool is_program(const std::string& path);

/// Throws UsageError, before any work is done, if a report could not be written or would destroy an input.
void check_reports(const Options& options, const std::vector<std::string>& inputs = {},
                   const std::string& other_output = "");

bool names_reports(const Options& options);
void write_report_files(const Options& options, const RunReport& report);

/// For a run that has just ended. Under GitHub Actions, its annotations and step summary are reports too.
bool wants_reports(const Options& options);
void write_reports(const Options& options, const RunReport& report);

/// Does nothing for an empty path. "-" is stdout.
void write_file(const std::string& path, const std::function<void(std::ostream&)>& write);

/// Where text for people goes: stdout, unless a report does.
std::FILE* human_output(const Options& options);

void print_error(std::string_view message);

/// Tells why a run ended, if that was not for its results, and returns its exit status.
int end_as(const Run& run);

} // namespace testd
