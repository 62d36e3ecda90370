// What there is to run: suites, their cases, and what earlier runs learned about them.
#pragma once

#include "model/outcome.hpp"

#include <string>
#include <unordered_map>
#include <vector>

namespace testd {

/// One test executable, and how to start it.
struct Suite {
    std::string name; ///< Unique within a run.
    std::string path; ///< Absolute.
    std::vector<std::string> args;
    std::string directory;
    std::string framework; ///< Empty to recognise it.
};

struct Case {
    std::string name;
    std::string disabled; ///< Why the framework will not run it, if so.
    bool alone = false;   ///< It needs a child of its own.
};

struct CaseHistory {
    std::optional<Duration> duration;
    std::uint64_t gpu_memory = 0; ///< 0 if unknown.
    bool runs_alone = false;
    bool needs_card = false;
    bool failed_last = false; ///< It neither passed nor skipped in the suite's latest run.
};

struct SuiteHistory {
    bool uses_gpu = false;
    bool had_problem = false; ///< In its latest run.
    std::unordered_map<std::string, CaseHistory> cases;
};

} // namespace testd
