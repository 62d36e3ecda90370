// What a case's verdicts in many runs say of it. Outcomes are given newest first.
#pragma once

#include "model/history.hpp"

#include <span>

namespace testd {

/// The case ran to a verdict that says whether it works.
constexpr bool is_telling(Status status) { return status == Status::passed || is_failure(status); }

/// A failure with no pass beside it.
constexpr bool is_broken(Status status) { return is_failure(status) && status != Status::flaky; }

/// A flake is a `flaky` verdict; a failure that the next run passes with the same source; or a lone failure between
/// two passes, if there are several of those. Each branch, model of GPU and sanitizer has its own order of runs.
CaseFigures figures_of(std::span<const PastOutcome> outcomes);

/// The start of a message, for lists.
std::string headline_of(std::string_view message);

/// The place of the fault or the first assertion, or else the status and the start of the message.
std::string cause_of(const CaseResult& result);

/// Equal for faults that looked alike before any of them was diagnosed. Empty for what is no fault.
std::string symptom_of(const CaseResult& result);

/// Nothing if the two are alike. At least one is given.
std::optional<Shift> shift_between(const std::optional<CaseState>& before, const std::optional<CaseState>& after);

} // namespace testd
