// A session while its process lives.

#include "host/session.hpp"

#include "frameworks/host_sanitizer.hpp"
#include "model/text.hpp"
#include "probe/calls.hpp"

#include <cmath>
#include <cstring>

namespace testd {
namespace {

using namespace std::chrono_literals;
using probe::Kind;
using Progress = CaseReport::Progress;

constexpr Duration diagnosis_limit = 30s;

/// Exit handlers can wait for ever for what the teardown would have done.
constexpr Duration dismissal_limit = 2s;

/// How long a case's work on the device may go on after it. A trap alone can take a second to surface.
Duration drain_limit(Duration case_limit) { return std::clamp<Duration>(case_limit, 2s, 5s); }

Duration limit_for(const Batch& batch, const Suite& suite, const Policy& policy) {
    const auto limit = case_limit(suite, policy);
    // With CUDA_DEVICE_MAX_CONNECTIONS=1, a case whose streams wait for each other can hang. So such a rerun gets
    // little more time than the first attempt took.
    if (has_light_contexts(batch.purpose)) return std::min<Duration>(limit, (2 * batch.first_took) + 10s);
    return batch.purpose == Purpose::diagnosis ? diagnosis_limit : limit;
}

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

Session::Session(const Batch& batch, Setup setup)
    : setup_(std::move(setup)), case_limit_(limit_for(batch, setup_.work->suite, *setup_.policy)),
      stops_at_failure_(setup_.policy->fail_fast && setup_.policy->most_retries() == 0 &&
                        batch.purpose == Purpose::first && setup_.announces_cases),
      cases_(batch.cases), waiting_(std::from_range, batch.cases), transcript_(searched_log_half(rules())) {
    const auto& suite = setup_.work->suite;
    const bool is_diagnosis = batch.purpose == Purpose::diagnosis;
    if (const auto whole = unit_limit(suite, *setup_.policy);
        whole && !is_diagnosis && !setup_.takes_over && setup_.announces_cases)
        unit_deadline_ = setup_.start + *whole;
    is_asked_ = stops_at_failure_ || setup_.waits_after_failure;
    if (is_asked_) directives_.orders.push_back(probe::Order::ask_first);

    if (setup_.announces_cases) {
        limit(setup_.start, is_diagnosis ? case_limit_ : start_limit(suite, *setup_.policy));
    } else if (batch.cases.size() == 1) {
        begin(batch.cases.front(), setup_.start);
    } else {
        constexpr std::ptrdiff_t most_limits = 10;
        limit(setup_.start, case_limit_ * std::min(std::ssize(batch.cases), most_limits));
    }
}

void Session::limit(Clock::time_point from, Duration allowed) {
    from = std::max(from, resumed_);
    is_at_unit_deadline_ = unit_deadline_ && *unit_deadline_ < from + allowed;
    directives_.deadline = is_at_unit_deadline_ ? *unit_deadline_ : from + allowed;
}

void Session::on_frame(Frame& frame) {
    if (end_ != End::own) {
        // A program that survives SIGTERM must not go on to other cases.
        directives_.kill = directives_.kill || frame.kind == Kind::case_start;
        if (current_) current_->evidence.log += frame.log;
        return;
    }
    if (!life_.exiting && (frame.kind == Kind::exiting || frame.kind == Kind::last_check))
        life_.exiting = frame.time - setup_.run_start;
    switch (frame.kind) {
    case Kind::hello:
        setup_.is_checked = true;
        life_.ready = std::max(frame.time, setup_.start) - setup_.run_start;
        [[fallthrough]];
    case Kind::report_end: keep_log(std::move(frame.log)); break;
    case Kind::report: setup_.decoder->feed(frame.bytes, static_cast<probe::Skipping>(frame.value)); break;
    case Kind::case_start:
        current_.reset();
        keep_log(std::move(frame.log));
        on_case_start(frame);
        break;
    case Kind::exiting: announced_code_ = frame.value; [[fallthrough]];
    case Kind::draining:
        state_ = State::draining;
        has_cuda_ = true;
        limit(frame.time, drain_limit(case_limit_));
        break;
    case Kind::case_end: on_case_end(frame); break;
    case Kind::last_check:
        state_ = current_ ? State::in_case : State::outside;
        announced_code_.reset();
        has_context_ = has_context_ || frame.has_context;
        (current_ ? current_->evidence.cuda_error : outside_error_) = frame.value;
        // The limit on a program that is one case covers its exit handlers too.
        current_ && !setup_.announces_cases ? limit(current_->start, case_limit_) : limit(frame.time, case_limit_);
        break;
    case Kind::measurement:
        if (current_) add_measurement(frame.bytes, current_->evidence.measurements);
        break;
    case Kind::ask: on_ask(); break;
    case Kind::crashing: break;
    case Kind::artifacts: keep_files(std::move(frame.files)); break;
    case Kind::descendant: on_descendant(frame.bytes); break;
    }
    collect_findings();
}

/// For TIMEOUT_AFTER_MATCH. As in CTest, the first match starts the clock again.
void Session::on_output(std::string_view text, Clock::time_point now) {
    if (rules().timer_patterns.empty() || !current_ || searched_output_ == std::string_view::npos) return;
    const auto lines = text.substr(0, text.rfind('\n') + 1);
    if (lines.size() == std::exchange(searched_output_, lines.size())) return;
    if (first_found(rules().timer_patterns, lines) == nullptr) return;
    searched_output_ = std::string_view::npos;
    current_->limit = case_limit_ = now - current_->start + rules().limit_after_match;
    limit(current_->start, case_limit_);
}

void Session::on_case_start(const Frame& frame) {
    has_context_ = frame.has_context;
    outside_error_ = frame.value;
    if (outside_error_ != 0) return;
    const auto position = setup_.decoder->begin_case();
    if (stops_at_failure_ && any_failed_) cut_short();
    const bool is_owned = position && (waiting_.contains(*position) || repeating_.contains(*position));
    const bool has_no_more = waiting_.empty() && repeating_.empty() && setup_.rounds == 1;
    if (position && !is_owned && has_no_more && !is_cut_ && !setup_.work->cases[*position].ambiguous) {
        // The framework could not be told to stop after the batch.
        end_for(End::dismissed);
        directives_.kill = true;
    } else if (!is_cut_) {
        begin(position, frame.time);
    }
}

void Session::on_descendant(std::string_view bytes) {
    probe::Call call;
    std::memcpy(&call, bytes.data(), std::min(bytes.size(), sizeof call));
    has_context_ = has_context_ || !setup_.announces_cases;
    if (call.stayed_busy && current_)
        current_->evidence.notes.push_back(
            fmt::format("the work of {} on the device did not end, so it went unchecked", call.program.data()));
    const bool counts = call.was_unfinished || (setup_.is_script && !call.may_be_meant);
    if (call.sticky_error == 0 || !counts) return;
    auto fault = fault_of(call.sticky_error);
    fault.rank = call.rank >= 0 ? std::optional(call.rank) : std::nullopt;
    fault.program = call.program.data();
    fault.device = call.device;
    if (!current_) {
        report_problem(
            outside_kind(),
            fmt::format("{} faulted outside any case: {}", describe_owner(fault), describe_fault(fault.code)),
            outside_log_);
    } else if (!current_->evidence.descendants_fault) {
        current_->evidence.descendants_fault = std::move(fault);
    }
}

void Session::keep_files(Gathered files) {
    if (!current_) return;
    current_->evidence.artifacts.append_range(files.artifacts | std::views::as_rvalue);
    current_->evidence.notes.append_range(files.notes);
}

void Session::let_go() {
    if (std::exchange(is_held_, false)) directives_.orders.push_back(probe::Order::go);
}

void Session::on_ask() {
    is_held_ = setup_.waits_after_failure && last_failed_ && current_;
    if (is_held_) return;
    directives_.orders.push_back(current_ ? probe::Order::go : probe::Order::stop);
    if (current_) return;
    end_for(End::dismissed);
    limit(Clock::now(), dismissal_limit);
}

void Session::begin(std::optional<std::size_t> position, Clock::time_point time) {
    const bool is_new = position && waiting_.erase(*position) > 0;
    current_ = {.position = position,
                .owned = is_new || (position && repeating_.contains(*position)),
                .is_first = !began_any_,
                .had_context = has_context_,
                .start = time,
                .limit = case_limit_};
    // The framework enforces a case's own limit, such as pytest's timeout mark. Give it 5 s to do so before we kill.
    if (position && setup_.work->cases[*position].limit > Duration{})
        current_->limit = std::max<Duration>(case_limit_, setup_.work->cases[*position].limit + 5s);
    state_ = State::in_case;
    if (!life_.first_case) life_.first_case = time - setup_.run_start;
    if (is_new) events_.emplace_back(CaseBegan{*position});
    began_any_ = began_any_ || is_new;
    limit(time, current_->limit);
}

void Session::on_case_end(Frame& frame) {
    if (!current_) return;
    state_ = State::in_case;
    has_context_ = frame.has_context;
    limit(frame.time, case_limit_);
    auto& evidence = current_->evidence;
    evidence.log += frame.log;
    evidence.cuda_error = frame.value;
    evidence.report = setup_.decoder->end_case();
    const bool is_dying = evidence.report.progress == Progress::unfinished;
    if (is_dying || (frame.value != 0 && !current_->owned)) return;

    finish_current(frame.time);
    // The probe is ending the process. The other cases need not wait for that.
    if (frame.value != 0) end_for(End::fault);
}

void Session::finish_current(Clock::time_point time) {
    auto current = std::exchange(current_, {}).value_or(Current{});
    state_ = State::outside;
    life_.last_case = time - setup_.run_start;
    if (!current.owned || !current.position) return;
    const auto position = *current.position;
    const auto& report = current.evidence.report;
    if (!rules().fail_patterns.empty() && setup_.work->arrangement != Arrangement::merged && setup_.announces_cases)
        transcript_.append(current.evidence.log + report.output);
    if (report.may_be_passed_over && any_failed_ && !repeating_.contains(position)) {
        passed_over_.push_back(position);
        return;
    }
    const bool is_undecided = report.progress == Progress::undecided && current.evidence.cuda_error == 0;
    Ended ended{std::move(current.evidence),
                {.position = position,
                 .attempt = {.started = current.start - setup_.run_start,
                             .duration = std::max(Duration{}, time - current.start),
                             .device = has_context_ ? std::optional(setup_.device) : std::nullopt,
                             .started_cuda = has_context_ && !current.had_context},
                 .was_first = current.is_first}};
    if (is_undecided) {
        repeating_.erase(position);
        undecided_[position] = std::move(ended);
    } else {
        publish(std::move(ended));
    }
}

void Session::publish(Ended ended) {
    auto& [evidence, finished] = ended;
    const auto position = finished.position;
    evidence.device_checked = setup_.is_checked;
    evidence.rules = &rules();
    if (setup_.is_script && !setup_.is_followed)
        evidence.notes.push_back(
            fmt::format("{} is taken, so the programs that it started went unchecked", probe::injection_variable));
    evidence.expected = find_expectation(setup_.work->suite, *setup_.policy, setup_.work->cases[position].name);
    finished.undrained = evidence.device_busy;
    finished.lacked_context = (has_cuda_ && !has_context_) || timed_out_in_cuda_;
    judge(std::move(evidence), finished.attempt);
    const bool failed = is_failure(finished.attempt.status);
    any_failed_ = any_failed_ || failed;
    last_failed_ = failed;

    // A case that the framework repeats passes only when its last round has.
    if (setup_.rounds > 1 && state_ != State::over) {
        auto& [first, rounds] = repeating_[position];
        if (++rounds > 1 && failed) finished.attempt.notes.push_back(fmt::format("this was its repetition {}", rounds));
        if (rounds == 1 || failed) first = std::move(finished);
        if (rounds < setup_.rounds && !failed) return;
        finished = std::move(first);
    }
    repeating_.erase(position);
    events_.emplace_back(std::move(finished));
}

void Session::collect_findings() {
    auto& findings = setup_.decoder->findings;
    for (auto& problem : std::exchange(findings.problems, {}))
        report_problem(problem.kind, std::move(problem.message), problem.log.empty() ? outside_log_ : problem.log);
    for (auto& [position, properties] : std::exchange(findings.properties, {})) {
        limit_properties(properties);
        if (std::ranges::binary_search(cases_, position))
            events_.emplace_back(LateProperties{setup_.work->cases[position].index, std::move(properties)});
    }
    if (std::exchange(findings.wants_cases, false)) events_.emplace_back(CasesWanted{});
    if (const auto reason = std::exchange(findings.stop_reason, {})) give_up(*reason);
    if (auto summary = std::exchange(findings.summary, {})) events_.emplace_back(Remark{std::move(*summary)});
    for (auto& [position, status, message] : std::exchange(findings.rulings, {})) {
        auto held = undecided_.extract(position);
        if (!held && waiting_.erase(position) == 0) continue;
        auto ended = held ? std::move(held.mapped()) : Ended{.finished = {.position = position}};
        auto& report = ended.evidence.report;
        report.progress = Progress::decided;
        report.status = status;
        report.message = std::move(message);
        if (status != Status::failed) report.failures = {};
        if (held && status == Status::skipped && report.message.empty() && any_failed_ && !ended.finished.was_first) {
            passed_over_.push_back(position);
        } else {
            publish(std::move(ended));
        }
    }
}

void Session::keep_log(std::string log) {
    if (current_) {
        current_->evidence.log += log;
        return;
    }
    outside_log_ = std::move(log);
    if (!rules().fail_patterns.empty()) transcript_.append(outside_log_);
    if (const auto report = find_sanitizer_report(outside_log_))
        report_problem(outside_kind(), describe(*report), outside_log_);
}

void Session::on_timeout(bool had_loaded_cuda) {
    if (end_ != End::own) return;
    timed_out_in_cuda_ = had_loaded_cuda;
    end_ = End::timeout;
}

void Session::cut_short() {
    is_asked_ = true;
    if (end_ != End::own || is_cut_ || waiting_.empty()) return;
    is_cut_ = true;
    // Hand the remaining cases over at once, unless this is a whole unit, whose cases must not overlap.
    if (current_ && setup_.work->arrangement != Arrangement::whole) events_.emplace_back(BatchYielded{});
}

void Session::stop() {
    if (end_ == End::own) end_ = End::stop;
}

void Session::discount(Duration stopped, Duration stalled) {
    if (current_) current_->start += stopped;
    if (unit_deadline_) *unit_deadline_ += stopped + stalled;
    if (stopped + stalled > Duration{}) resumed_ = Clock::now();
}

void Session::end_for(End reason) {
    end_ = reason;
    yield();
}

/// Hands back the cases that this process will not run, so that another child can take them.
void Session::yield() {
    for (auto& held : std::exchange(repeating_, {}) | std::views::values) {
        if (end_ != End::stop) events_.emplace_back(std::move(held.finished));
    }
    std::ranges::sort(passed_over_);
    if (!passed_over_.empty()) events_.emplace_back(CasesReturned{.cases = std::exchange(passed_over_, {})});
    events_.emplace_back(BatchYielded{});
}

ProblemKind Session::outside_kind() const {
    if (setup_.decoder->in_setup()) return ProblemKind::setup;
    if (waiting_.empty()) return ProblemKind::teardown;
    return began_any_ ? ProblemKind::between : ProblemKind::setup;
}

void Session::report_problem(ProblemKind kind, std::string message, std::string_view log) {
    problem_ = message;
    events_.emplace_back(Problem{
        .kind = kind, .message = std::move(message), .log = rules().has_patterns() ? capped(log) : std::string(log)});
}

} // namespace testd
