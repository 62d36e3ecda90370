// Results as text for people. All that comes back from here is printable.
#pragma once

#include "model/run.hpp"

#include <string>

namespace testd {

enum class Colour : bool { off, on };

/// "passed     sort_tests  Radix.Empty  31 ms"
std::string render_line(const CaseResult& result, Colour colour);

/// Why a case went wrong: its message, failures and notes, and the command that reproduces it.
std::string explain(const CaseResult& result);

/// The line and the explanation, with the end of the log.
std::string render_failure(const CaseResult& result, Colour colour);

/// The line and the explanation, with every attempt and its whole log.
std::string render_in_full(const CaseResult& result, Colour colour);

std::string render_problem(const Problem& problem, Colour colour);

/// "3 passed (2 cached), 1 failed"
std::string render_counts(const Counts& counts, std::size_t cached);

/// "run 7": that in which a cached case passed.
std::string name_voucher(const CaseResult& result);

/// "Run 7 failed: 3 passed, 1 failed, 1 problem in 0.35 s"
std::string render_conclusion(const Run& run, Colour colour);

/// Where and on what the run ran.
std::string render_provenance(const Run& run);

std::string render_runs(const std::vector<Run>& runs, Colour colour);

/// What a child printed, marked as such.
std::string render_output(std::string_view text);

} // namespace testd
