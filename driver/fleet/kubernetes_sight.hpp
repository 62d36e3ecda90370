// Reads the lists of objects that kubectl prints as JSON. Each function throws UsageError for any other text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace testd {

/// What the cluster says of a Job and its pods at one moment.
struct JobSight {
    bool has_job = false;
    std::string job_failure;
    std::size_t pods = 0;
    std::size_t running = 0;
    std::vector<std::string> waits;
    std::vector<std::string> failures;
    std::size_t own_failures = 0; ///< Those that no eviction or deletion caused.
    bool is_wrong_call = false;   ///< A pod has ended as such a call does.
    std::string unscheduled_pod;

    [[nodiscard]] bool waits_for(std::string_view reason) const;
};

JobSight read_job_and_pods(std::string_view list);

/// "REASON: MESSAGE" for each event that has one of those reasons, which have spaces between them.
std::vector<std::string> read_events(std::string_view list, std::string_view reasons);

/// Busy or not.
std::size_t most_gpus_of_a_node(std::string_view list);

} // namespace testd
