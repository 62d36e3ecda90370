// NVIDIA's compute-sanitizer: finding it, running a child under it, and holding its findings against attempts.
#pragma once

#include "frameworks/adapter.hpp"
#include "host/sanitizer_report.hpp"
#include "model/request.hpp"

namespace testd {

/// $GPU_TESTD_SANITIZER if that is set, where empty means none. Otherwise from PATH or the CUDA toolkit's usual places.
std::optional<std::string> find_device_sanitizer();

/// With no tool in the policy it only looks for the place of a fault. Suppressions are found from `directory`.
void wrap_in_sanitizer(BatchLaunch& batch, const std::string& program, const Policy& policy,
                       const std::string& directory);

/// Holds the findings against the one case that the child ran.
void add_findings(const SanitizerReport& report, Attempt& attempt);

} // namespace testd
