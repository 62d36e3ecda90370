// What GitHub Actions reads in a step's output.
#pragma once

#include "model/run.hpp"

namespace testd {

bool in_github_actions();

/// One for each problem and each cause of failure, the new ones first. Files are named from `workspace`.
std::string render_annotations(const RunReport& report, const std::string& workspace);

/// The text with a space in each marker that the runner would take for the start of a command.
std::string without_workflow_commands(std::string_view text);

} // namespace testd
