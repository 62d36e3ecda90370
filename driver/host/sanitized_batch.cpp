#include "host/sanitized_batch.hpp"

#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {

std::vector<BatchEvent> SanitizedBatch::filter(std::vector<BatchEvent> events,
                                               const std::function<std::string()>& read_report) {
    std::vector<BatchEvent> passed;
    for (auto& event : events) {
        if (auto* finished = std::get_if<CaseFinished>(&event)) {
            finished_.push_back(std::move(*finished));
        } else if (auto* problem = std::get_if<Problem>(&event)) {
            problems_.push_back(std::move(*problem));
        } else if (!std::holds_alternative<BatchYielded>(event)) {
            if (std::holds_alternative<BatchEnded>(event)) release(read_sanitizer_report(read_report()), passed);
            passed.push_back(std::move(event));
        }
    }
    return passed;
}

void SanitizedBatch::release(const SanitizerReport& report, std::vector<BatchEvent>& events) {
    std::vector<CaseFinished*> ran;
    bool cut_short = false;
    for (auto& finished : finished_) {
        const auto status = finished.attempt.status;
        if (status != Status::not_run) ran.push_back(&finished);
        cut_short = cut_short || status == Status::crashed || status == Status::timed_out || finished.attempt.fault;
    }
    const bool was_stopped = ran.size() < finished_.size() && problems_.empty();

    if (ran.size() > 1 && purpose_ == Purpose::first && (cut_short || !report.findings.empty())) {
        CasesReturned returned{.divides = true};
        for (const auto* finished : ran) returned.cases.push_back(finished->position);
        std::ranges::sort(returned.cases);
        const auto wrong = std::ranges::find_if(ran, is_failure, [](const auto* each) { return each->attempt.status; });
        const bool has_finding = !report.findings.empty();
        if (has_finding || wrong != ran.end()) {
            const auto& message = has_finding ? report.findings.front().failure.message : (*wrong)->attempt.message;
            returned.finding = {
                .kind = ProblemKind::sanitizer,
                .message = fmt::format("under compute-sanitizer, this came only when cases shared a process: {}",
                                       first_line(message)),
                .log = message + "\n\n" + report.text};
        }
        events.emplace_back(std::move(returned));
        std::erase_if(finished_,
                      [](const CaseFinished& finished) { return finished.attempt.status != Status::not_run; });
    } else if (ran.size() == 1) {
        // After a framework has ended its case, the way that the process ends is a problem of the suite.
        if (problems_.empty() || !report.findings.empty()) add_findings(report, ran.front()->attempt);
    } else if (purpose_ != Purpose::replay && !report.findings.empty()) {
        problems_.push_back(
            {.kind = ProblemKind::sanitizer, .message = report.findings.front().failure.message, .log = report.text});
    }

    // The driver kills the sanitizer along with a child that hangs.
    if (!report.breakdown.empty() && !cut_short && !was_stopped) {
        std::erase_if(problems_, [](const Problem& problem) { return problem.kind == ProblemKind::teardown; });
        problems_.push_back({.kind = ProblemKind::sanitizer, .message = report.breakdown, .log = report.text});
        for (auto& finished : finished_) finished.attempt.notes.push_back("it went unchecked: " + report.breakdown);
    }
    std::ranges::move(problems_, std::back_inserter(events));
    std::ranges::move(finished_, std::back_inserter(events));
}

} // namespace testd
