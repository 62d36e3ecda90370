// Weighs what the framework, the process and the device say about one execution of a case.
#pragma once

#include "frameworks/decoder.hpp"
#include "model/request.hpp"
#include "model/suite.hpp"

namespace testd {

struct Evidence {
    CaseReport report;
    std::string log;
    std::vector<Measurement> measurements;
    std::vector<std::string> notes;
    std::vector<Artifact> artifacts;
    std::string stack;
    std::optional<Exit> exit;        ///< How the process ended, if that was before the case was over.
    std::optional<Duration> timeout; ///< The limit, if the process was killed for passing it.
    int cuda_error = 0;
    std::optional<Fault> descendants_fault;
    bool device_checked = true;
    bool device_busy = false; ///< Its work on the device did not end.
    const Expectation* expected = nullptr;
    const Rules* rules = nullptr;
};

/// Fills in the attempt's outcome, and leaves its times and place to the caller.
void judge(Evidence evidence, Attempt& attempt);

/// How much of either end of a log is searched for these rules' patterns.
std::size_t searched_log_half(const Rules& rules);

/// Why the log fails by these rules' fail patterns, if it does.
std::optional<std::string> search_for_failure(const Rules& rules, std::string_view log);

Fault fault_of(int cuda_error);

/// "rank 1, solver on device 0", for the fault of a descendant.
std::string describe_owner(const Fault& fault);

/// "illegal address (cudaErrorIllegalAddress)"
std::string describe_fault(int cuda_error);

} // namespace testd
