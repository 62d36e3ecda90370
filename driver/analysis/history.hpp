// What a case's verdicts in many runs say of it. Outcomes are given newest first.
#pragma once

#include "model/history.hpp"

#include <span>

namespace testd {

/// The case ran to a verdict that says whether it works.
constexpr bool is_telling(Status status) { return status == Status::passed || is_failure(status); }

/// It went wrong, and no attempt passed.
constexpr bool is_broken(Status status) { return is_failure(status) && status != Status::flaky; }

/// Each branch, model of GPU and sanitizer has its own sequence of runs. In one, these count as flakes:
/// - a `flaky` verdict;
/// - fail, pass on one commit, or pass, fail on one commit and then a pass;
/// - pass, fail, pass on different commits, when that happens twice or more. Once may be a break and its fix.
CaseFigures figures_of(std::span<const PastOutcome> outcomes);

/// The start of a message, for lists.
std::string headline_of(std::string_view message);

/// Nothing if the two are alike. At least one is given.
std::optional<Shift> shift_between(const std::optional<CaseState>& before, const std::optional<CaseState>& after);

} // namespace testd
