// Makes a request fit to run in a copy of a folder, on a host that sees neither the checkout nor the folders around it.
#pragma once

#include "model/service.hpp"

#include <filesystem>

namespace testd {

/// For a call that names none: the suites of its settings, or else the uploaded folder.
std::vector<std::string> upload_targets(const Selection& selection, const std::string& upload);

/// Returns the folder. Throws UsageError if a target lies outside it.
std::filesystem::path move_into_upload(Submission& submission, const std::string& upload);

} // namespace testd
