// What a case's verdicts in many runs say of it. Outcomes are given newest first.
#pragma once

#include "model/history.hpp"

#include <span>

namespace testd {

/// The case ran to a verdict that says whether it works.
constexpr bool is_telling(Status status) { return status == Status::passed || is_failure(status); }

/// A failure with no pass beside it.
constexpr bool is_broken(Status status) { return is_failure(status) && status != Status::flaky; }

/// A flake is a `flaky` verdict; a failure that the next run passes, if that run or a pass just before has the same
/// source; or a lone failure between two passes, if there are several of those. Each branch, model of GPU and sanitizer
/// has its own order of runs.
CaseFigures figures_of(std::span<const PastOutcome> outcomes);

/// The start of a message, for lists.
std::string headline_of(std::string_view message);

/// Nothing if the two are alike. At least one is given.
std::optional<Shift> shift_between(const std::optional<CaseState>& before, const std::optional<CaseState>& after);

} // namespace testd
