// The options that send runs to Slurm.
#pragma once

#include "cli/options.hpp"

namespace testd {

OptionList slurm_options(SlurmRequest& slurm);

} // namespace testd
