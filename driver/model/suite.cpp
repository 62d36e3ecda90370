#include "model/suite.hpp"

#include "model/text.hpp"

namespace testd {
namespace {

bool project_limit_holds(const Suite& suite, const Policy& policy) {
    return suite.limit && (suite.limit->outranks_caller || !policy.timeout_s);
}

} // namespace

bool QuarantineEntry::has_expired() const {
    return until &&
           std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now()) > std::chrono::sys_days(*until);
}

bool QuarantineEntry::is_for(std::string_view gpu_model) const {
    return lower_case(gpu_model).contains(lower_case(trim(gpu)));
}

const Expectation* find_expectation(const Suite& suite, const Policy& policy, const std::string& name) {
    static const Expectation any_fault{.fault = 0};
    for (const auto& expectation : suite.expectations) {
        if (matches_any(expectation.globs, name)) return &expectation;
    }
    return matches_any(policy.expected_faults, name) ? &any_fault : nullptr;
}

Duration case_limit(const Suite& suite, const Policy& policy) {
    return from_seconds(project_limit_holds(suite, policy) ? suite.limit->seconds
                                                           : policy.timeout_s.value_or(default_timeout_s));
}

Duration start_limit(const Suite& suite, const Policy& policy) {
    return std::max<Duration>(case_limit(suite, policy), std::chrono::seconds(5));
}

std::optional<Duration> unit_limit(const Suite& suite, const Policy& policy) {
    const bool is_limited = suite.entries.empty() && project_limit_holds(suite, policy) && suite.limit->covers_unit;
    return is_limited ? std::optional(case_limit(suite, policy)) : std::nullopt;
}

} // namespace testd
