// Cuts a run into parts, which tasks take one after another. Pure functions.
#pragma once

#include "model/outcome.hpp"

#include <span>

namespace testd {

/// Indices of pieces, ascending.
using Part = std::vector<std::size_t>;

/// Gives each unknown duration the mean of those that are known.
std::vector<Duration> estimate(std::span<const std::optional<Duration>> known);

/// How many tasks are worth their wait in Slurm's queue, for a run that does not say.
std::size_t tasks_worth_having(std::span<const Duration> pieces);

/// Whether nearly all times are known.
enum class Basis : bool { history, guess };

/// `pieces` are the times of what cannot be divided, in listing order. Neighbours stay together where they can, since
/// a part pays to start each of its suites. Long parts come first, and the short ones after them even out late tasks
/// and wrong estimates.
std::vector<Part> plan_parts(std::span<const Duration> pieces, std::size_t tasks, Basis basis);

} // namespace testd
