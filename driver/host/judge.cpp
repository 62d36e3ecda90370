#include "host/judge.hpp"

#include "frameworks/capped_log.hpp"
#include "frameworks/host_sanitizer.hpp"
#include "gputest/fault.hpp"
#include "host/log_findings.hpp"
#include "host/stacks.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

constexpr std::size_t most_searched_bytes = std::size_t{256} << 20U;

struct Verdict {
    Status status;
    std::string message;
};

const Rules& rules_of(const Evidence& evidence) {
    static const Rules none;
    return evidence.rules != nullptr ? *evidence.rules : none;
}

std::string last_line_of(const Evidence& evidence) {
    return std::string(last_line(evidence.log).substr(0, Failures::max_text));
}

/// For a case that ended as it was declared to.
Verdict check_message(const Evidence& evidence, Verdict verdict) {
    const auto& message = evidence.expected->message;
    if (!message || message->found_in(evidence.log)) return verdict;
    return {Status::failed,
            fmt::format("it ended as declared, but nothing that it printed matches \"{}\"", message->source())};
}

/// As CTest shows output to patterns: every line ends with one line feed.
std::string as_lines(std::string_view log) {
    std::string text;
    for (const auto line : split(log, '\n'))
        text.append(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0))) += '\n';
    return text;
}

/// Applies the project's pass, fail and skip patterns, and WILL_FAIL. A failed assertion (`is_parsed`) outranks a skip
/// pattern, and a bare exit code does not.
Verdict apply_rules(const Evidence& evidence, Verdict verdict, bool is_parsed) {
    const auto& rules = rules_of(evidence);
    const auto log = rules.skip_patterns.empty() && rules.pass_patterns.empty() ? "" : as_lines(evidence.log);
    // CTest sees a skip only through a declared code or pattern. Without one, it would still apply the fail pattern
    // here.
    if (verdict.status == Status::skipped && !evidence.report.log_gives_reason && !rules.skip_outranks_patterns &&
        first_found(rules.skip_patterns, log) == nullptr) {
        if (auto complaint = search_for_failure(rules, evidence.log)) return {Status::failed, std::move(*complaint)};
    }
    if (verdict.status != Status::passed && verdict.status != Status::failed) return verdict;
    if (const auto* pattern = first_found(rules.skip_patterns, log)) {
        if (verdict.status == Status::passed || !is_parsed) {
            const auto lines = split(log, '\n');
            const auto line =
                std::ranges::find_if(lines, [&](std::string_view each) { return pattern->found_in(each); });
            return {Status::skipped,
                    line != lines.end() ? std::string(trim(*line).substr(0, Failures::max_text)) : pattern->source()};
        }
    }
    if (!rules.pass_patterns.empty()) {
        verdict = {Status::passed, ""};
        if (first_found(rules.pass_patterns, log) == nullptr) {
            verdict = {Status::failed,
                       fmt::format("nothing that it printed matches \"{}\"", rules.pass_patterns.front().source())};
        }
    }
    if (verdict.status == Status::passed) {
        if (auto complaint = search_for_failure(rules, evidence.log)) verdict = {Status::failed, std::move(*complaint)};
    }
    const bool is_error = evidence.exit && (rules.error_code == evidence.exit->code ||
                                            (rules.any_code_is_error && evidence.exit->code != 0));
    if (!rules.must_fail || is_error) return verdict;
    return verdict.status == Status::failed ? Verdict{Status::passed, ""}
                                            : Verdict{Status::failed, "it was expected to fail, and passed"};
}

/// For a case whose process ended in it, or a program with no framework that did not exit with 0.
std::optional<Verdict> declared_death(const Evidence& evidence) {
    const auto exit = evidence.exit.value_or(Exit{});
    const auto& rules = rules_of(evidence);
    if (const auto* expected = evidence.expected; expected != nullptr && expected->dies) {
        const bool as_declared = expected->signal.value_or(exit.signal) == exit.signal &&
                                 (!expected->exit_code || (exit.signal == 0 && *expected->exit_code == exit.code));
        if (as_declared) return check_message(evidence, {Status::passed, ""});
        return Verdict{Status::crashed,
                       fmt::format("the process {}, which is not the declared death", exit.describe())};
    }
    if (exit.signal != 0 && rules.signal_is_failure)
        return apply_rules(evidence, {Status::failed, exit.describe()}, false);
    if (exit.signal == 0 && rules.skip_code == exit.code && evidence.report.failures.kept.empty()) {
        return Verdict{Status::skipped, evidence.log.empty() ? exit.describe() : last_line_of(evidence)};
    }
    return std::nullopt;
}

/// What the framework's own account comes to.
Verdict reported_verdict(const Evidence& evidence) {
    const auto& report = evidence.report;
    const auto reason = report.log_gives_reason ? last_line_of(evidence) : "";
    if (report.status == Status::passed) return {Status::passed, ""};
    if (report.status == Status::failed && !report.failures.kept.empty()) {
        return {Status::failed, report.failures.kept.front().message};
    }
    if (reason.empty()) return {report.status, report.message};
    if (report.status == Status::skipped) return {Status::skipped, reason};
    return {report.status, fmt::format("{}: {}", report.message, reason)};
}

/// Nothing if the device is healthy, or faulted as declared.
std::optional<Verdict> device_verdict(const Evidence& evidence, Failures& found) {
    using gputest::fault;
    const auto kind = gputest::find_fault(evidence.cuda_error).kind;
    const bool stopped = kind == fault::trap || kind == fault::illegal_instruction || kind == fault::assertion;
    if (stopped && find_printed_checks(evidence.log, Side::device, found)) {
        return Verdict{Status::failed, found.kept.front().message};
    }
    const auto expected = evidence.expected != nullptr ? evidence.expected->fault : std::nullopt;
    if (evidence.cuda_error == 0 || expected == 0 || expected == evidence.cuda_error) return std::nullopt;
    find_device_asserts(evidence.log, found);
    const auto assertion = found.kept.empty() ? "" : ": " + found.kept.front().message;
    const auto advice = expected ? "The declared fault is " + describe_fault(*expected) + "."
                                 : "If this case is meant to fault, declare it with --expect-fault.";
    return Verdict{Status::faulted, fmt::format("{}{}\n{}", describe_fault(evidence.cuda_error), assertion, advice)};
}

/// Gives the verdict of the gravest evidence: a timeout, a fault, a death, a sanitizer, and then the framework.
/// Failures that are read from the log go into `found`.
Verdict weigh(const Evidence& evidence, Failures& found) {
    if (evidence.timeout) {
        return {Status::timed_out, fmt::format("timed out after {}", format_duration(*evidence.timeout))};
    }
    if (auto verdict = device_verdict(evidence, found)) return std::move(*verdict);
    const auto* expected = evidence.expected;
    const bool lacks_fault =
        expected != nullptr && expected->fault && evidence.cuda_error == 0 && evidence.device_checked;
    const bool must_die = expected != nullptr && expected->dies;

    const auto sanitizer = find_sanitizer_report(evidence.log);
    const bool died = evidence.report.progress == CaseReport::Progress::unfinished;
    const bool exited_badly =
        evidence.exit && evidence.report.log_gives_reason && evidence.report.status == Status::failed;
    // A sanitizer's abort counts as the declared death only if the declaration gives a message to match.
    if ((died || (exited_badly && must_die)) && !lacks_fault && (!sanitizer || (must_die && expected->message))) {
        if (auto verdict = declared_death(evidence)) return std::move(*verdict);
    }
    if (sanitizer) found.add(*sanitizer);
    if (died) {
        const auto death = "the process " + evidence.exit.value_or(Exit{}).describe();
        return {Status::crashed, sanitizer ? fmt::format("{}: {}", death, sanitizer->message) : death};
    }
    if (sanitizer) return {Status::failed, sanitizer->message};

    auto verdict = reported_verdict(evidence);
    // With no framework, gputest can only print its failures.
    if (exited_badly && find_printed_checks(evidence.log, Side::either, found))
        verdict.message = found.kept.front().message;
    const bool is_parsed =
        !evidence.report.log_gives_reason || !found.kept.empty() || !evidence.report.failures.kept.empty();
    verdict = apply_rules(evidence, std::move(verdict), is_parsed);
    if (verdict.status != Status::passed || expected == nullptr) return verdict;
    if (lacks_fault) return {Status::failed, "it was expected to fault, and the device stayed healthy"};
    if (must_die) return {Status::failed, "it was expected to die, and it survived"};
    return check_message(evidence, std::move(verdict));
}

/// A device assert prints its own place.
void place_assert(std::string_view log, const Failures& failures, Fault& fault) {
    if (fault.code != static_cast<int>(gputest::fault::assertion) || failures.kept.empty()) return;
    const auto& first = failures.kept.front();
    fault.file = first.file;
    fault.line = first.line;
    fault.block = first.block;
    fault.thread = first.thread;
    fault.kernel = first_line(between(log, fmt::format("{}:{}: ", first.file, first.line), ": block: [").value_or(""));
}

} // namespace

std::size_t searched_log_half(const Rules& rules) {
    return rules.has_patterns() ? most_searched_bytes / 2 : CappedLog::default_half;
}

std::optional<std::string> search_for_failure(const Rules& rules, std::string_view log) {
    if (rules.fail_patterns.empty()) return std::nullopt;
    if (log.size() >= most_searched_bytes)
        return fmt::format("it printed over {} MiB, too much to search for its fail pattern",
                           most_searched_bytes >> 20U);
    const auto* pattern = first_found(rules.fail_patterns, as_lines(log));
    if (pattern == nullptr) return std::nullopt;
    return fmt::format("what it printed matches \"{}\"", pattern->source());
}

Fault fault_of(int cuda_error) {
    const auto names = gputest::find_fault(cuda_error);
    return {.code = cuda_error, .error = names.error, .kind = names.description};
}

std::string describe_owner(const Fault& fault) {
    return fmt::format("{}{} on device {}", fault.rank ? fmt::format("rank {}, ", *fault.rank) : "", fault.program,
                       fault.device.value_or(0));
}

std::string describe_fault(int cuda_error) {
    const auto fault = fault_of(cuda_error);
    return fmt::format("{} ({})", fault.kind, fault.error);
}

void judge(Evidence evidence, Attempt& attempt) {
    auto& report = evidence.report;
    if (!report.output.empty()) {
        CappedLog log(searched_log_half(rules_of(evidence)));
        log.append(evidence.log);
        log.append(report.output);
        evidence.log = log.take();
    }
    std::ranges::for_each(report.failures.kept, read_check);
    if (evidence.cuda_error != 0) evidence.descendants_fault.reset();
    if (evidence.descendants_fault) evidence.cuda_error = evidence.descendants_fault->code;
    // What the device or a sanitizer found is the cause, and the host's failed checks follow from it.
    auto [status, message] = weigh(evidence, attempt.failures);
    if (evidence.cuda_error != 0) {
        attempt.fault = evidence.descendants_fault.value_or(fault_of(evidence.cuda_error));
        if (evidence.descendants_fault && status == Status::faulted)
            message.insert(0, describe_owner(*attempt.fault) + ": ");
        place_assert(evidence.log, attempt.failures, *attempt.fault);
    }
    for (auto& failure : report.failures.kept) attempt.failures.add(std::move(failure));
    attempt.failures.omitted += report.failures.omitted;
    if (status == Status::passed) attempt.failures = {};

    attempt.status = status;
    attempt.message = std::move(message);
    attempt.notes = std::move(report.notes);
    attempt.notes.append_range(evidence.notes);
    attempt.artifacts = std::move(evidence.artifacts);
    attempt.properties = std::move(report.properties);
    attempt.measurements = std::move(evidence.measurements);
    // A measurement from a case that went wrong cannot be trusted.
    if (status == Status::passed) std::ranges::move(report.measurements, std::back_inserter(attempt.measurements));
    attempt.log = rules_of(evidence).has_patterns() ? capped(evidence.log) : std::move(evidence.log);
    if (status == Status::crashed || status == Status::timed_out) add_stack(evidence.stack, attempt);
    if (evidence.exit && !evidence.timeout && is_failure(status)) {
        if (evidence.exit->signal != 0) attempt.signal = evidence.exit->signal;
        if (evidence.exit->signal == 0) attempt.exit_code = evidence.exit->code;
    }
    if (status == Status::passed && evidence.cuda_error != 0) {
        attempt.notes.push_back("faulted as expected: " + describe_fault(evidence.cuda_error));
    }
    if (status == Status::passed && evidence.exit && !evidence.exit->clean()) {
        attempt.notes.push_back(fmt::format("it {}, as its project allows", evidence.exit->describe()));
    }
    if (!evidence.device_checked)
        attempt.notes.emplace_back("the probe could not be loaded: late faults went unchecked");
    if (evidence.device_busy)
        attempt.notes.emplace_back("its work on the device did not end, so its process was stopped");
}

} // namespace testd
