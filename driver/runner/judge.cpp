#include "runner/judge.hpp"

#include "gputest/fault.hpp"
#include "model/text.hpp"
#include "process/capped_log.hpp"
#include "runner/log_findings.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

struct Verdict {
    Status status;
    std::string message;
};

Fault fault_of(int code) {
    const auto names = gputest::find_fault(code);
    return {.code = code, .error = names.error, .kind = names.description};
}

/// What the framework's own account comes to.
Verdict reported_verdict(const Evidence& evidence) {
    const auto& report = evidence.report;
    const auto last_line = report.log_gives_reason ? last_lines(evidence.log, 1).substr(0, Failures::max_text) : "";
    if (report.status == Status::passed) return {Status::passed, ""};
    if (report.status == Status::failed && !report.failures.kept.empty()) {
        return {Status::failed, report.failures.kept.front().message};
    }
    if (last_line.empty()) return {report.status, report.message};
    if (report.status == Status::skipped) return {Status::skipped, std::string(last_line)};
    return {report.status, fmt::format("{}: {}", report.message, last_line)};
}

/// The findings in the order in which they outrank each other. Those from the log go into `found`.
Verdict weigh(const Evidence& evidence, Failures& found) {
    using gputest::fault;
    const auto kind = gputest::find_fault(evidence.cuda_error).kind;
    const bool stopped = kind == fault::trap || kind == fault::illegal_instruction || kind == fault::assertion;
    if (evidence.timeout) {
        return {Status::timed_out, fmt::format("timed out after {}", format_duration(*evidence.timeout))};
    }
    if (stopped && find_printed_checks(evidence.log, Side::device, found)) {
        return {Status::failed, found.kept.front().message};
    }
    if (evidence.cuda_error != 0 && !evidence.expects_fault) {
        find_device_asserts(evidence.log, found);
        const auto assertion = found.kept.empty() ? "" : ": " + found.kept.front().message;
        return {Status::faulted, fmt::format("{}{}\nIf this case is meant to fault, declare it with --expect-fault.",
                                             describe_fault(evidence.cuda_error), assertion)};
    }

    const auto sanitizer = find_sanitizer_report(evidence.log);
    if (sanitizer) found.add(*sanitizer);
    if (evidence.report.progress == CaseReport::Progress::unfinished) {
        const auto death = "the process " + evidence.exit.value_or(Exit{}).describe();
        return {Status::crashed, sanitizer ? fmt::format("{}: {}", death, sanitizer->message) : death};
    }
    if (sanitizer) return {Status::failed, sanitizer->message};

    auto verdict = reported_verdict(evidence);
    // With no framework, gputest can only print its failures.
    if (verdict.status == Status::failed && evidence.report.log_gives_reason &&
        find_printed_checks(evidence.log, Side::either, found)) {
        verdict.message = found.kept.front().message;
    }
    if (verdict.status == Status::passed && evidence.expects_fault && evidence.cuda_error == 0 &&
        evidence.device_checked) {
        return {Status::failed, "it was expected to fault, and the device stayed healthy"};
    }
    return verdict;
}

} // namespace

std::string describe_fault(int cuda_error) {
    const auto fault = fault_of(cuda_error);
    return fmt::format("{} ({})", fault.kind, fault.error);
}

void judge(Evidence evidence, Attempt& attempt) {
    auto& report = evidence.report;
    if (!report.output.empty()) {
        CappedLog log;
        log.append(evidence.log);
        log.append(report.output);
        evidence.log = log.take();
    }
    std::ranges::for_each(report.failures.kept, read_check);
    // What the device or a sanitizer found is the cause, and the host's failed checks follow from it.
    auto [status, message] = weigh(evidence, attempt.failures);
    for (auto& failure : report.failures.kept) attempt.failures.add(std::move(failure));
    attempt.failures.omitted += report.failures.omitted;

    attempt.status = status;
    attempt.message = std::move(message);
    attempt.notes = std::move(report.notes);
    attempt.measurements = std::move(evidence.measurements);
    // A time that was taken beside a fault or a failure is none.
    if (status == Status::passed) std::ranges::move(report.measurements, std::back_inserter(attempt.measurements));
    attempt.log = std::move(evidence.log);
    if (evidence.exit && !evidence.timeout && is_failure(status)) {
        if (evidence.exit->signal != 0) attempt.signal = evidence.exit->signal;
        if (evidence.exit->signal == 0) attempt.exit_code = evidence.exit->code;
    }
    if (evidence.cuda_error != 0) {
        attempt.fault = fault_of(evidence.cuda_error);
        if (evidence.expects_fault)
            attempt.notes.push_back("faulted as expected: " + describe_fault(evidence.cuda_error));
    }
    if (!evidence.device_checked)
        attempt.notes.emplace_back("the probe could not be loaded: late faults went unchecked");
    if (evidence.device_busy)
        attempt.notes.emplace_back("its work on the device did not end, so its process was stopped");
}

} // namespace testd
