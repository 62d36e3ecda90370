// What a session makes of the end of its process.

#include "frameworks/host_sanitizer.hpp"
#include "host/log_findings.hpp"
#include "host/session.hpp"
#include "model/text.hpp"

#include <csignal>

namespace testd {

namespace {

/// The top of the stack, to append to a problem's log. Only the end of that log is shown, so more would hide the top.
std::string first_frames(std::string_view stack) {
    constexpr std::size_t most = 12;
    std::string text;
    for (const auto frame : split(stack, '\n') | std::views::take(most)) text += fmt::format("  {}\n", frame);
    return text;
}

} // namespace

void Session::on_end(Ending ending) {
    // A process that was killed only because its device never went idle has already given its exit code.
    const Exit killed = announced_code_ ? Exit{.code = *announced_code_} : Exit{.signal = SIGKILL};
    const auto exit = end_ == End::timeout || end_ == End::stop ? killed : ending.exit;

    if (const auto failure = setup_.is_checked && began_any_ && setup_.announces_cases
                                 ? std::nullopt
                                 : find_load_failure(exit, ending.log)) {
        // In a project the other suites still count.
        report_problem(setup_.work->suite.project_path.empty() ? ProblemKind::load : ProblemKind::setup, *failure,
                       ending.log);
        if (current_ && current_->position) waiting_.insert(*current_->position);
        give_up("its program could not be loaded");
    } else {
        setup_.decoder->finish(exit, ending.output);
        const bool is_explained = current_ ? end_in_case(exit, ending) : end_unannounced(exit, ending);
        const bool is_own_end = !is_explained && (end_ == End::own || end_ == End::timeout);
        state_ = State::over;
        if (is_own_end) outside_log_ = ending.log;
        collect_findings();
        for (auto& held : std::exchange(undecided_, {}) | std::views::values) {
            held.finished.maybe_skipped = true;
            if (end_ != End::stop) publish(std::move(held));
        }
        if (is_own_end) end_outside(exit, ending.log + first_frames(ending.stack));
        if (!is_own_end || (any_failed_ && exit.code != 0)) events_.emplace_back(EndInDoubt{});
    }

    if (ending.is_unkillable) {
        report_problem(ProblemKind::leftover, "a process is stuck in the kernel, and cannot be killed", "");
    } else if (ending.left_processes) {
        report_problem(ProblemKind::leftover, "processes that it started were still running, and were killed", "");
    }
    state_ = State::over;
    note_end(ending.exit);
    yield();
    events_.emplace_back(BatchEnded{});
}

void Session::note_end(const Exit& exit) {
    exit.signal != 0 ? life_.signal = exit.signal : life_.exit_code = exit.code;
    if (has_context_) life_.device = setup_.device;
    switch (end_) {
    case End::own: life_.end = exit.signal != 0 ? ChildEnd::crashed : ChildEnd::exited; break;
    case End::fault: life_.end = ChildEnd::faulted; break;
    case End::dismissed: life_.end = ChildEnd::dismissed; break;
    case End::timeout: life_.end = ChildEnd::timed_out; break;
    case End::stop: life_.end = ChildEnd::stopped; break;
    }
}

/// Takes the log. Returns whether the process's end is the case's doing, and so no problem of the suite.
bool Session::end_in_case(const Exit& exit, Ending& ending) {
    auto& [position, owned, is_first, had_context, start, allowed, evidence] = *current_;
    evidence.report = setup_.decoder->end_case();
    if (!owned) {
        if (end_ == End::stop || (position && waiting_.empty())) return true;
        const auto name = position ? setup_.work->cases[*position].name : "a case that it did not list";
        report_problem(ProblemKind::selection, fmt::format("the process ended in {}, which was not selected", name),
                       ending.log);
        if (!began_any_) give_up(fmt::format("it cannot be selected apart from {}, which ends the process", name));
        return true;
    }

    const bool is_unfinished = evidence.report.progress == CaseReport::Progress::unfinished;
    const bool is_undrained = end_ == End::timeout && state_ == State::draining && !is_at_unit_deadline_;
    evidence.device_busy = is_undrained;
    has_context_ = has_context_ || is_undrained || timed_out_in_cuda_;
    if (is_unfinished && end_ == End::stop) {
        evidence.report = {
            .progress = CaseReport::Progress::decided, .status = Status::not_run, .message = "stopped before it ended"};
    } else if (is_unfinished || !setup_.announces_cases) {
        evidence.exit = exit;
    }
    const bool timed_out = end_ == End::timeout && !is_undrained && (is_unfinished || is_at_unit_deadline_);
    if (timed_out) evidence.timeout = allowed;
    if (timed_out && is_at_unit_deadline_ && !is_first)
        evidence.report.notes.emplace_back("that limit is for its whole program, so the cases before it count too");
    CappedLog whole(searched_log_half(rules()));
    whole.append(evidence.log);
    whole.append(std::exchange(ending.log, {}));
    evidence.log = whole.take();
    evidence.stack = std::move(ending.stack);
    keep_files(std::move(ending.files));
    finish_current(ending.time);
    return is_unfinished || is_undrained || timed_out;
}

/// For a process that ran several cases with no probe. Returns whether they must run again to be told apart.
bool Session::end_unannounced(const Exit& exit, const Ending& ending) {
    auto& findings = setup_.decoder->findings;
    if (setup_.announces_cases || end_ == End::stop) return false;
    began_any_ = true;
    if (!findings.complete || find_sanitizer_report(ending.log)) {
        CasesReturned returned{.cases = {std::from_range, std::exchange(waiting_, {})}, .divides = true};
        if (end_ != End::timeout) {
            returned.finding = {.kind = ProblemKind::between,
                                .message = fmt::format("the process {} when it ran these cases together, and none of "
                                                       "them goes wrong apart",
                                                       exit.describe()),
                                .log = capped(ending.log)};
        }
        findings = {};
        events_.emplace_back(std::move(returned));
        return true;
    }
    const auto each = (ending.time - setup_.start) / std::max(std::ssize(findings.reports), 1Z);
    auto started = setup_.start - setup_.run_start;
    for (auto& [position, report] : std::exchange(findings.reports, {})) {
        if (waiting_.erase(position) == 0) continue;
        auto log = report.status == Status::failed ? capped(ending.log) : "";
        publish(
            {{.report = std::move(report), .log = std::move(log)},
             {.position = position, .attempt = {.started = std::exchange(started, started + each), .duration = each}}});
    }
    return false;
}

void Session::end_outside(const Exit& exit, const std::string& log) {
    const auto& findings = setup_.decoder->findings;
    const bool skips =
        exit.signal == 0 && (rules().skip_code == exit.code || first_found(rules().skip_patterns, log) != nullptr);
    if (!began_any_ && !waiting_.empty() && !problem_ && outside_error_ == 0 && skips && !find_sanitizer_report(log)) {
        give_up(log.empty() ? exit.describe() : std::string(last_line(log).substr(0, Failures::max_text)),
                Status::skipped);
        return;
    }
    if (!rules().fail_patterns.empty()) transcript_.append(log);
    search_transcript();

    if (outside_error_ != 0) {
        report_problem(outside_kind(), "the device faulted outside any case: " + describe_fault(outside_error_), log);
    } else if (const auto report = find_sanitizer_report(log)) {
        report_problem(outside_kind(), describe(*report), log);
    } else if (end_ == End::timeout && !announced_code_ && is_at_unit_deadline_ && began_any_) {
        report_problem(outside_kind(),
                       fmt::format("the program passed its limit of {}, and was killed outside any case",
                                   format_duration(case_limit_)),
                       log);
    } else if (end_ == End::timeout && !announced_code_) {
        report_problem(outside_kind(), "the process hung outside any case, and was killed", log);
    } else if (!findings.complete || exit.signal != 0 ||
               (exit.code != 0 && !findings.explains_exit_code && !any_failed_)) {
        report_problem(outside_kind(), fmt::format("the process {} outside any case", exit.describe()), log);
    }

    if (began_any_ || waiting_.empty()) return;
    if (problem_) {
        give_up("its set-up failed: " + *problem_);
    } else {
        report_problem(ProblemKind::selection, "the suite ended without running cases that it had listed", log);
        give_up("the suite ended without running it");
    }
}

/// Searches all the child's output for the fail patterns. That is skipped after a failed case, since the framework's
/// summary of that failure would match.
void Session::search_transcript() {
    if (any_failed_ || rules().fail_patterns.empty()) return;
    const auto text = transcript_.take();
    if (const auto complaint = search_for_failure(rules(), text))
        report_problem(outside_kind(), *complaint + ", outside any one case", text);
}

/// Gives that status to each waiting case that needs the set-up that was under way. The others wait for another child.
void Session::give_up(const std::string& reason, Status status) {
    std::erase_if(waiting_, [&](std::size_t position) {
        if (!setup_.decoder->needs_current_setup(position)) return false;
        events_.emplace_back(CaseFinished{.position = position,
                                          .attempt = {.status = status, .message = reason},
                                          .lacked_context = has_cuda_ && !has_context_});
        return true;
    });
}

} // namespace testd
