// Reads the text that compute-sanitizer writes.
#pragma once

#include "model/outcome.hpp"

namespace testd {

struct SanitizerFinding {
    Failure failure;
    std::optional<Fault> fault; ///< If it ends the context.
};

struct SanitizerReport {
    std::string text;
    std::vector<SanitizerFinding> findings;
    std::string breakdown; ///< Why the tool checked nothing or cannot be trusted, if so.
    bool program_crashed = false;
    bool program_failed = false;
};

SanitizerReport read_sanitizer_report(std::string_view text);

} // namespace testd
