// The command with which a user would run one case, with nothing of gpu-testd's in it.
#pragma once

#include "model/suite.hpp"
#include "process/environment.hpp"

namespace testd {

/// `name` is spelt as the framework does. A program with no way to select by name runs whole.
std::vector<std::string> direct_command(const Suite& suite, const std::string& name, const Environment& environment);

} // namespace testd
