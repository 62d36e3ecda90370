// Gives a submission the options that it leaves out, from the gpu-testd.toml where it is to run.
#pragma once

#include "daemon/depot.hpp"

#include <set>

namespace testd {

/// Does to a submission what `submit` does to its flags: adds the options of its preset, its profile and [run], but for
/// those that `given` names. The command line supplies this, since it has the table of options. Throws UsageError.
using SettingsApplier = std::function<void(Submission& submission, const std::set<std::string>& given)>;

/// The fields of `json` outrank the file. `submit` sends every field, so it gets nothing more. Throws UsageError.
Submission settle_submission(std::string_view json, Depot& depot, const SettingsApplier& apply_settings);

} // namespace testd
