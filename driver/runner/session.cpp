#include "runner/session.hpp"

#include "frameworks/host_sanitizer.hpp"
#include "model/text.hpp"
#include "runner/log_findings.hpp"

#include <cmath>
#include <csignal>
#include <cstring>

namespace testd {
namespace {

using namespace std::chrono_literals;
using probe::Kind;
using Progress = CaseReport::Progress;

/// How long a case's work on the device may go on after it. A trap alone can take a second to surface.
Duration drain_limit(Duration timeout) { return std::clamp<Duration>(timeout, 2s, 5s); }

/// Exit handlers can wait for ever for what the teardown would have done.
constexpr Duration handover_limit = 2s;

void add_measurement(std::string_view payload, std::vector<Measurement>& measurements) {
    constexpr std::size_t max_measurements = 1000;
    Measurement measurement;
    if (payload.size() < sizeof measurement.value || measurements.size() == max_measurements) return;
    std::memcpy(&measurement.value, payload.data(), sizeof measurement.value);
    payload.remove_prefix(sizeof measurement.value);
    measurement.unit = first_line(payload);
    measurement.name = payload.substr(payload.find('\n') + 1);
    measurement.low = measurement.high = measurement.value;
    if (std::isfinite(measurement.value)) measurements.push_back(std::move(measurement));
}

} // namespace

Duration case_limit(const Suite& suite, const RunRequest& request) {
    return from_seconds(suite.timeout_s.value_or(request.timeout_s.value_or(default_timeout_s)));
}

Duration start_limit(const Suite& suite, const RunRequest& request) {
    return std::max<Duration>(case_limit(suite, request), 5s);
}

Session::Session(const Batch& batch, BatchLaunch launch, Context context, std::unique_ptr<ProbedChild> waiting)
    : context_(context), timeout_(context.case_limit), decoder_(std::move(launch.decoder)),
      rules_(&context.plan->suite.rules), announces_cases_(launch.announces_cases), winds_down_(launch.winds_down),
      stops_at_failure_(context.request->fail_fast && batch.purpose == Purpose::first),
      is_sanitized_(launch.launch.is_sanitized), child_(std::move(waiting)),
      waiting_(batch.cases.begin(), batch.cases.end()) {
    if (child_) {
        child_->resume(launch.launch.input);
    } else {
        child_ = std::make_unique<ProbedChild>(launch.launch, searched_log_half(*rules_));
    }
    const auto to_start = start_limit(context.plan->suite, *context.request);
    child_->set_limit(Clock::now() + (batch.purpose == Purpose::diagnosis ? timeout_ : to_start));
    if (!announces_cases_) begin(batch.cases.front(), Clock::now());
    if (stops_at_failure_) take_back(0);
}

void Session::pump() {
    if (concluded_) return;
    read();
    answer();
    child_->enforce(Clock::now());
    // What a case that died has left behind is not worth a grace period, or a problem of its own.
    const bool cut_short = ended_early_ || child_->timed_out() || (announces_cases_ && current_);
    if (child_->exit() && (cut_short || child_->exit()->signal != 0)) child_->kill();
    if (child_->exit() && current_ && !current_->end) current_->end = Clock::now();
    if (child_->over()) conclude();
}

void Session::read() {
    child_->read([this](Frame& frame) { on_frame(frame); });
}

void Session::on_frame(Frame& frame) {
    if (child_->timed_out() || ended_early_) {
        // A program that survives SIGTERM must not go on to other cases.
        if (frame.kind == Kind::case_start) child_->kill();
        if (current_) current_->evidence.log += frame.log;
        return;
    }
    switch (frame.kind) {
    case Kind::hello:
    case Kind::report_end:
        if (current_) current_->evidence.log += frame.log;
        if (!current_) keep_outside_log(std::move(frame.log));
        break;
    case Kind::report: decoder_->feed(frame.bytes, static_cast<probe::Skipping>(frame.value)); break;
    case Kind::case_start:
        keep_outside_log(std::move(frame.log));
        on_case_start(frame);
        break;
    case Kind::exiting: announced_code_ = frame.value; [[fallthrough]];
    case Kind::draining:
        draining_ = has_cuda_ = true;
        child_->set_limit(frame.time + drain_limit(timeout_));
        break;
    case Kind::case_end: on_case_end(frame); break;
    case Kind::last_check:
        draining_ = false;
        announced_code_.reset();
        has_context_ = has_context_ || frame.has_context;
        (current_ ? current_->evidence.cuda_error : outside_error_) = frame.value;
        child_->set_limit(frame.time + timeout_);
        break;
    case Kind::measurement:
        if (current_) add_measurement(frame.bytes, current_->evidence.measurements);
        break;
    case Kind::ask: asking_ = true; break;
    }
    collect_findings();
}

void Session::on_case_start(const Frame& frame) {
    has_context_ = frame.has_context;
    outside_error_ = frame.value;
    if (outside_error_ != 0) return;
    const auto index = decoder_->begin_case();
    const bool owned = index && waiting_.contains(*index);
    if ((stops_at_failure_ && any_failed_) || (!owned && index && waiting_.empty() && !is_taken(index))) {
        end_early();
        child_->kill();
    } else {
        begin(index, frame.time);
    }
}

void Session::begin(std::optional<std::size_t> index, Clock::time_point time) {
    const bool owned = index && waiting_.erase(*index) > 0;
    current_ = {.index = index, .owned = owned, .start = time, .had_context = has_context_};
    if (owned) events_.emplace_back(CaseBegan{*index});
    began_any_ = began_any_ || owned;
    child_->set_limit(time + timeout_);
}

void Session::on_case_end(Frame& frame) {
    if (!current_) return;
    draining_ = false;
    has_context_ = frame.has_context;
    child_->set_limit(frame.time + timeout_);
    auto& evidence = current_->evidence;
    evidence.log += frame.log;
    evidence.cuda_error = frame.value;
    evidence.report = decoder_->end_case();
    const bool dying = evidence.report.progress == Progress::unfinished;
    if (dying || (frame.value != 0 && !current_->owned)) return;

    finish_current(frame.time);
    // The probe is ending the process. The other cases need not wait for that.
    if (frame.value != 0) end_early();
}

void Session::answer() {
    if (!std::exchange(asking_, false)) return;
    const bool taken = current_ && !current_->owned && is_taken(current_->index);
    if (taken) current_.reset();
    if (taken && winds_down_) {
        waiting_.clear();
        events_.emplace_back(BatchYielded{});
        child_->order(probe::Order::wind_down);
        return;
    }
    if (taken) {
        handed_over_ = true;
        end_early();
        child_->set_limit(Clock::now() + handover_limit);
    }
    child_->order(ended_early_ ? probe::Order::stop : probe::Order::go);
}

/// For a case that the batch does not own: whether it was taken back, and so runs elsewhere.
bool Session::is_taken(std::optional<std::size_t> index) const {
    return asks_first_ && index && !context_.plan->cases[*index].alone;
}

std::vector<std::size_t> Session::take_back(std::size_t count) {
    // Only a child that runs to its end writes the report that settles its undecided cases, or has its leaks
    // checked.
    if (!announces_cases_ || is_sanitized_ || !undecided_.empty() || concluded_) return {};
    if (!std::exchange(asks_first_, true)) child_->order(probe::Order::ask_first);
    read();
    std::vector<std::size_t> taken;
    while (taken.size() < count && !waiting_.empty() && !ended_early_) {
        taken.push_back(waiting_.extract(std::prev(waiting_.end())).value());
    }
    std::ranges::reverse(taken);
    answer();
    return taken;
}

void Session::stop() {
    read();
    stopped_ = true;
    ended_early_ = true;
    child_->terminate();
}

void Session::discount(Duration duration) {
    if (current_) current_->start += duration;
}

void Session::end_early() {
    ended_early_ = true;
    events_.emplace_back(BatchYielded{});
}

void Session::finish_current(Clock::time_point time) {
    auto current = std::exchange(current_, {}).value_or(Current{});
    if (!current.owned || !current.index) return;
    auto& evidence = current.evidence;
    evidence.device_checked = child_->said_hello() || is_sanitized_;
    evidence.rules = rules_;
    evidence.expected =
        find_expectation(context_.plan->suite, *context_.request, context_.plan->cases[*current.index].name);
    Attempt attempt{.started = current.start - context_.run_start,
                    .duration = std::max(Duration{}, time - current.start),
                    .device = has_context_ ? std::optional(context_.device) : std::nullopt,
                    .started_cuda = has_context_ && !current.had_context};
    if (evidence.report.progress == Progress::undecided && evidence.cuda_error == 0) {
        undecided_[*current.index] = {std::move(evidence), std::move(attempt)};
    } else {
        publish(*current.index, std::move(evidence), std::move(attempt));
    }
}

void Session::publish(std::size_t index, Evidence evidence, Attempt attempt, bool maybe_skipped) {
    const bool undrained = evidence.device_busy;
    judge(std::move(evidence), attempt);
    any_failed_ = any_failed_ || is_failure(attempt.status);
    const bool lacked_context = (has_cuda_ && !has_context_) || child_->timed_out_in_cuda();
    events_.emplace_back(CaseFinished{index, std::move(attempt), maybe_skipped, lacked_context, undrained});
}

void Session::collect_findings() {
    auto& findings = decoder_->findings;
    for (auto& problem : std::exchange(findings.problems, {})) {
        report_problem(problem.kind, std::move(problem.message), problem.log.empty() ? outside_log_ : problem.log);
    }
    for (auto& [index, status, message] : std::exchange(findings.rulings, {})) {
        auto held = undecided_.extract(index);
        if (!held && waiting_.erase(index) == 0) continue;
        auto [evidence, attempt] = held ? std::move(held.mapped()) : Undecided{};
        evidence.report.progress = Progress::decided;
        evidence.report.status = status;
        evidence.report.message = std::move(message);
        if (status != Status::failed) evidence.report.failures = {};
        publish(index, std::move(evidence), std::move(attempt));
    }
}

void Session::keep_outside_log(std::string log) {
    outside_log_ = std::move(log);
    if (const auto report = find_sanitizer_report(outside_log_)) {
        report_problem(outside_kind(), describe(*report), outside_log_);
    }
    look_outside(outside_log_);
}

/// After a failure, a framework's own summary would match.
void Session::look_outside(const std::string& log) {
    const auto* pattern = any_failed_ || !undecided_.empty() ? nullptr : first_found(rules_->fail_patterns, log);
    if (pattern == nullptr) return;
    report_problem(outside_kind(), fmt::format("what it printed outside any case matches \"{}\"", pattern->source()),
                   log);
}

ProblemKind Session::outside_kind() const {
    if (decoder_->in_setup()) return ProblemKind::setup;
    if (waiting_.empty()) return ProblemKind::teardown;
    return began_any_ ? ProblemKind::between : ProblemKind::setup;
}

void Session::report_problem(ProblemKind kind, std::string message, std::string log) {
    problem_ = message;
    events_.emplace_back(Problem{
        .kind = kind, .message = std::move(message), .log = rules_->has_patterns() ? capped(log) : std::move(log)});
}

void Session::conclude() {
    concluded_ = true;
    auto log = child_->take_log();
    // A process that was stopped only because its device never went idle has already given its exit code.
    const Exit killed{.signal = SIGKILL};
    const auto timed_out_exit = announced_code_ ? Exit{.code = *announced_code_} : killed;
    const auto exit = child_->timed_out() || stopped_ ? timed_out_exit : child_->exit().value_or(killed);

    if (const auto failure = child_->said_hello() ? std::nullopt : find_load_failure(exit, log)) {
        // In a project the other suites still count.
        report_problem(context_.plan->suite.project_path.empty() ? ProblemKind::load : ProblemKind::setup, *failure,
                       log);
        if (current_ && current_->index) waiting_.insert(*current_->index);
        give_up("its program could not be loaded");
        events_.emplace_back(BatchEnded{});
        return;
    }

    decoder_->finish(exit, child_->output_file());
    if (current_) conclude_current(exit, log);
    if (!ended_early_) outside_log_ = log;
    collect_findings();
    for (auto& [index, held] : std::exchange(undecided_, {})) {
        if (!stopped_) publish(index, std::move(held.evidence), std::move(held.attempt), true);
    }
    if (!ended_early_) conclude_outside(exit, log);
    const bool missed_something = !exit.clean() || context_.plan->has_late_teardown || find_sanitizer_report(log);
    if (handed_over_ ? missed_something : !ended_early_ && any_failed_ && exit.code != 0)
        events_.emplace_back(EndInDoubt{});

    if (child_->unkillable()) {
        report_problem(ProblemKind::leftover, "a process is stuck in the kernel, and cannot be killed", "");
    } else if (child_->left_processes()) {
        report_problem(ProblemKind::leftover, "processes that it started were still running, and were killed", "");
    }
    events_.emplace_back(BatchEnded{});
}

/// Takes the log. Unless the case's report was whole, the process's end is the case's doing and is no problem.
void Session::conclude_current(const Exit& exit, std::string& log) {
    if (!current_) return;
    auto& evidence = current_->evidence;
    evidence.report = decoder_->end_case();
    const bool unfinished = evidence.report.progress == Progress::unfinished;
    if (!current_->owned) {
        if (!ended_early_ && (!current_->index || !waiting_.empty())) {
            const auto name =
                current_->index ? context_.plan->cases[*current_->index].name : "a case that it did not list";
            report_problem(ProblemKind::selection, fmt::format("the process ended in {}, which was not selected", name),
                           log);
            if (!began_any_) give_up(fmt::format("it cannot be selected apart from {}, which ends the process", name));
        }
        ended_early_ = true;
        return;
    }

    evidence.device_busy = child_->timed_out() && draining_;
    has_context_ = has_context_ || evidence.device_busy || child_->timed_out_in_cuda();
    if (unfinished && stopped_) {
        evidence.report = {
            .progress = Progress::decided, .status = Status::not_run, .message = "stopped before it ended"};
    } else if (unfinished || !announces_cases_) {
        evidence.exit = exit;
        if (unfinished && child_->timed_out() && !draining_) evidence.timeout = timeout_;
    }
    CappedLog whole(searched_log_half(*rules_));
    whole.append(evidence.log);
    whole.append(std::exchange(log, {}));
    evidence.log = whole.take();
    ended_early_ = ended_early_ || unfinished || evidence.device_busy;
    finish_current(current_->end.value_or(Clock::now()));
}

void Session::conclude_outside(const Exit& exit, const std::string& log) {
    const auto& findings = decoder_->findings;
    const bool skips =
        exit.signal == 0 && (rules_->skip_code == exit.code || first_found(rules_->skip_patterns, log) != nullptr);
    if (!began_any_ && !waiting_.empty() && !problem_ && outside_error_ == 0 && skips && !find_sanitizer_report(log)) {
        give_up(log.empty() ? exit.describe() : std::string(last_lines(log, 1).substr(0, Failures::max_text)),
                Status::skipped);
        return;
    }
    look_outside(log);
    std::string trouble;
    if (outside_error_ != 0) {
        trouble = "the device faulted outside any case: " + describe_fault(outside_error_);
    } else if (const auto report = find_sanitizer_report(log)) {
        trouble = describe(*report);
    } else if (child_->timed_out() && !announced_code_) {
        trouble = "the process hung outside any case, and was killed";
    } else if (!findings.complete || exit.signal != 0 ||
               (exit.code != 0 && !findings.explains_exit_code && !any_failed_)) {
        trouble = fmt::format("the process {} outside any case", exit.describe());
    }
    if (!trouble.empty()) report_problem(outside_kind(), trouble, log);

    if (began_any_ || waiting_.empty()) return;
    if (problem_) {
        give_up("its set-up failed: " + *problem_);
    } else {
        report_problem(ProblemKind::selection, "the suite ended without running cases that it had listed", log);
        give_up("the suite ended without running it");
    }
}

/// Cases that do not need the set-up that failed stay waiting, for another child.
void Session::give_up(const std::string& reason, Status status) {
    std::erase_if(waiting_, [&](std::size_t index) {
        if (!decoder_->needs_current_setup(index)) return false;
        events_.emplace_back(CaseFinished{.case_index = index,
                                          .attempt = {.status = status, .message = reason},
                                          .lacked_context = has_cuda_ && !has_context_});
        return true;
    });
}

} // namespace testd
