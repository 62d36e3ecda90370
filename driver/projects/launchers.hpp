// Recognises the programs that start several copies of a test, each of which is called a rank.
#pragma once

#include "model/suite.hpp"

namespace testd {

/// If the command is `mpiexec`, `srun` or `torchrun` before one program, takes the launcher's words out of it.
std::vector<std::string> take_launcher(std::vector<std::string>& command, const std::string& directory);

/// The words of a launcher that was given by itself. Throws UsageError.
std::vector<std::string> read_launcher(const std::string& text);

/// Gives the suite a launcher, and a lane for each rank. A command that runs pytest becomes a suite of pytest's.
void put_under_launcher(std::vector<std::string> launcher, Suite& suite);

} // namespace testd
