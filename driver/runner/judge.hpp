// Weighs what the framework, the process and the device say about one execution of a case.
#pragma once

#include "frameworks/decoder.hpp"

namespace testd {

struct Evidence {
    CaseReport report;
    std::string log;
    std::vector<Measurement> measurements;
    std::optional<Exit> exit;        ///< How the process ended, if that was before the case was over.
    std::optional<Duration> timeout; ///< The limit, if the process was killed for passing it.
    int cuda_error = 0;
    bool device_checked = true;
    bool device_busy = false; ///< Its work on the device did not end.
    bool expects_fault = false;
};

/// Fills in the attempt's outcome, and leaves its times and place to the caller.
void judge(Evidence evidence, Attempt& attempt);

/// "illegal address (cudaErrorIllegalAddress)"
std::string describe_fault(int cuda_error);

} // namespace testd
