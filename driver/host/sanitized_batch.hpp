// Holds back the outcomes of a child under compute-sanitizer until the report is there, and then weighs them with it.
//
// The report does not say in which case a finding was made, and leaks show only at the end. So a finding is held
// against a case only if that case was the child's only one. Otherwise the cases go back, to run in smaller groups.
#pragma once

#include "host/device_sanitizer.hpp"
#include "schedule/batch.hpp"

#include <functional>

namespace testd {

class SanitizedBatch {
public:
    explicit SanitizedBatch(Purpose purpose) : purpose_(purpose) {}

    /// Returns the events that may go on now. `read_report` is called when the batch has ended.
    std::vector<BatchEvent> filter(std::vector<BatchEvent> events, const std::function<std::string()>& read_report);

private:
    void release(const SanitizerReport& report, std::vector<BatchEvent>& events);

    Purpose purpose_;
    std::vector<CaseFinished> finished_;
    std::vector<Problem> problems_;
};

} // namespace testd
