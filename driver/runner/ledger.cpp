#include "runner/ledger.hpp"

#include "model/text.hpp"
#include "runner/device_sanitizer.hpp"
#include "runner/reproduce.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <span>

namespace testd {
namespace {

/// One cause can show in every child of a suite, in words that differ a little.
constexpr std::size_t max_problems = 100;

/// The verdict over two rounds of `--repeat`.
Status combine(Status earlier, Status later) {
    if (earlier == Status::skipped) return later;
    if (later == Status::not_run) return is_failure(earlier) ? earlier : later;
    if (later == Status::skipped) return earlier;
    const bool mixed = is_failure(earlier) != is_failure(later) || later == Status::flaky;
    return mixed ? Status::flaky : earlier;
}

/// Whether two attempts went wrong in the same way and at the same place.
bool repeats(const Attempt& first, const Attempt& second) {
    const auto signature = [](const Attempt& attempt) {
        const auto& failures = attempt.failures.kept;
        return std::tuple(attempt.status, attempt.fault.value_or(Fault{}).code, attempt.signal, attempt.exit_code,
                          failures.empty() ? "" : failures.front().file, failures.empty() ? 0 : failures.front().line);
    };
    return signature(first) == signature(second);
}

} // namespace

Ledger::Ledger(std::size_t suite, const SuitePlan& plan, const RunRequest& request, EventSink events, BatchSink batches)
    : suite_(suite), plan_(&plan), request_(&request), events_(std::move(events)), batches_(std::move(batches)),
      published_(plan.cases.size()) {}

void Ledger::open() {
    if (!plan_->suite.unrunnable.empty()) {
        close(plan_->suite.unrunnable);
        return;
    }
    for (const auto& file : plan_->suite.needs.files) {
        if (access(file.c_str(), F_OK) != 0) {
            close("a file that it requires is missing: " + file);
            return;
        }
    }
    std::vector<std::size_t> enabled;
    for (const auto index : plan_->selected) {
        if (plan_->cases[index].disabled.empty()) {
            enabled.push_back(index);
        } else {
            trials_[index].result = {.status = Status::skipped, .message = plan_->cases[index].disabled};
            publish(index);
        }
    }
    start_round(enabled);
}

void Ledger::start_round(const std::vector<std::size_t>& cases) {
    open_in_round_ = cases.size();
    const auto is_alone = [&](std::size_t index) {
        const auto& listed = plan_->cases[index];
        return listed.alone || listed.needs_card || plan_->suite.isolated || request_->isolation == Isolation::per_case;
    };
    Batch shared{.suite = suite_};
    std::ranges::remove_copy_if(cases, std::back_inserter(shared.cases), is_alone);
    if (!shared.cases.empty()) batches_(std::move(shared));
    for (const auto index : cases) {
        if (is_alone(index)) batches_({.suite = suite_, .cases = {index}});
    }
}

void Ledger::began(BatchId id, Purpose purpose, std::size_t case_index) {
    if (purpose == Purpose::first) origins_[id].order.push_back(case_index);
}

void Ledger::finished(BatchId id, const Batch& batch, CaseFinished finished) {
    const auto index = finished.case_index;
    const auto purpose = batch.purpose;
    // A replay runs the earlier cases only for what they leave behind.
    if (batch.checks_end()) return;
    if (purpose == Purpose::replay && origins_.at(batch.replays).to_replay.erase(index) == 0) return;

    auto& trial = trials_[index];
    finished.attempt.purpose = purpose;
    finished.attempt.child = id;
    trial.result.attempts.push_back(std::move(finished.attempt));
    const auto& attempts = trial.result.attempts;
    if (purpose == Purpose::first) {
        trial.maybe_skipped = finished.maybe_skipped;
        trial.contention = finished.contention;
        trial.room = finished.room;
        after_first(id, index, trial);
    } else if (trial.stage == Stage::first) {
        conclude(index, attempts.back().status, attempts.size() - 1);
    } else if (purpose == Purpose::diagnosis) {
        after_diagnosis(index, trial);
    } else if (purpose == Purpose::replay) {
        after_replay(index, trial);
    } else if (purpose == Purpose::quick && !repeats(attempts[trial.suspect_attempt], attempts.back())) {
        batches_({.suite = suite_, .cases = {index}, .purpose = Purpose::alone});
    } else if (purpose != Purpose::exclusive && finished.contention >= Contention::suspected) {
        batches_({.suite = suite_, .cases = {index}, .purpose = Purpose::exclusive});
    } else {
        after_alone(index, trial);
    }
}

/// A finding is tracked down by running ever smaller parts of the cases that could have caused it.
void Ledger::returned(const Batch& batch, const CasesReturned& returned) {
    constexpr std::size_t ways = 4;
    const auto& cases = returned.cases;
    if (!returned.finding.empty()) {
        std::erase_if(findings_, [&](const Finding& wider) { return wider.candidates.contains(cases.front()); });
        findings_.push_back({returned.finding, {cases.begin(), cases.end()}});
    }
    for (const auto index : cases) {
        if (!returned.note.empty()) trials_[index].result.notes.push_back(returned.note);
    }
    const auto size = returned.divides ? (cases.size() + ways - 1) / ways : cases.size();
    for (std::span rest(cases); !rest.empty(); rest = rest.subspan(std::min(size, rest.size()))) {
        const auto part = rest.first(std::min(size, rest.size()));
        batches_({.suite = suite_,
                  .cases = {part.begin(), part.end()},
                  .purpose = batch.purpose,
                  .first_took = batch.first_took});
    }
}

void Ledger::explain_findings(std::size_t case_index, Status status) {
    const auto found =
        std::ranges::find_if(findings_, [&](Finding& each) { return each.candidates.erase(case_index) > 0; });
    if (found == findings_.end() || (!is_failure(status) && !found->candidates.empty())) return;
    const auto text = std::move(found->text);
    findings_.erase(found);
    if (is_failure(status)) return;
    problem(
        {.kind = ProblemKind::sanitizer,
         .message = fmt::format("compute-sanitizer found this only when cases shared a process: {}", first_line(text)),
         .log = text});
}

void Ledger::after_first(BatchId id, std::size_t case_index, Trial& trial) {
    const auto latest = trial.result.attempts.size() - 1;
    const auto& attempt = trial.result.attempts.back();
    if (!is_failure(attempt.status)) {
        if (attempt.status != Status::not_run) origins_[id].sound.push_back(case_index);
        // Work that others held up may yet end in a fault, and a case that skipped on a full card may run.
        if (trial.contention == Contention::likely) {
            batches_({.suite = suite_, .cases = {case_index}, .purpose = Purpose::exclusive});
        } else {
            conclude(case_index, attempt.status, latest);
        }
        return;
    }

    auto& origin = origins_[id];
    trial.was_first = origin.order.empty() || origin.order.front() == case_index;
    trial.stage = Stage::confirming;
    trial.suspect_attempt = latest;
    trial.origin = id;
    ++suspects_;
    ++origin.confirming;
    // A device assert has printed its own place.
    const bool is_unplaced = attempt.status == Status::faulted && attempt.fault && !attempt.fault->block;
    if (plan_->diagnoses && is_unplaced && !trial.diagnosis) {
        batches_({.suite = suite_, .cases = {case_index}, .purpose = Purpose::diagnosis});
    } else {
        confirm(case_index, trial);
    }
}

void Ledger::confirm(std::size_t case_index, Trial& trial) {
    const auto& attempt = trial.result.attempts[trial.suspect_attempt];
    if (trial.was_first && !trial.maybe_skipped && trial.contention < Contention::suspected) {
        uphold(case_index, trial);
        return;
    }
    const bool quick = attempt.device && attempt.status != Status::timed_out && !trial.maybe_skipped;
    const auto alone = quick ? Purpose::quick : Purpose::alone;
    batches_({.suite = suite_,
              .cases = {case_index},
              .purpose = trial.contention != Contention::none ? Purpose::exclusive : alone,
              .first_took = attempt.duration});
}

/// The failure that was in doubt is the verdict.
void Ledger::uphold(std::size_t case_index, Trial& trial, const std::string& note) {
    const auto id = trial.origin;
    --origins_.at(id).confirming;
    origins_.at(id).has_failure = true;
    conclude(case_index, trial.result.attempts[trial.suspect_attempt].status, trial.suspect_attempt, note);
    replay_when_ready(id);
}

/// The sanitizer changes a program's timing and its errors, so a clean rerun proves nothing, and the verdict shows the
/// attempt that was made without it.
void Ledger::after_diagnosis(std::size_t case_index, Trial& trial) {
    trial.diagnosis = trial.result.attempts.size() - 1;
    if (trial.result.attempts.back().status == Status::faulted) {
        uphold(case_index, trial);
        return;
    }
    confirm(case_index, trial);
}

void Ledger::forgo_diagnosis(std::size_t case_index) {
    auto& trial = trials_.at(case_index);
    trial.result.notes.emplace_back("not diagnosed: the run's time for diagnoses was spent");
    confirm(case_index, trial);
}

void Ledger::after_alone(std::size_t case_index, Trial& trial) {
    auto& attempts = trial.result.attempts;
    const auto status = attempts.back().status;
    if (status == Status::not_run || (status == Status::skipped && !trial.maybe_skipped)) {
        uphold(case_index, trial, status == Status::skipped ? "alone it skips" : "it could not be run again alone");
        return;
    }
    const auto id = trial.origin;
    auto& origin = origins_.at(id);
    --origin.confirming;
    auto& suspect = attempts[trial.suspect_attempt];
    // Not all that is left of a card can be allocated.
    const bool lacked_room =
        trial.contention == Contention::suspected && attempts.back().gpu_memory > trial.room - (trial.room / 10);
    if (is_failure(status)) {
        origin.has_failure = true;
        conclude(case_index, status, attempts.size() - 1);
    } else if (status == Status::skipped) {
        suspect.status = Status::skipped;
        suspect.message = attempts.back().message;
        suspect.failures = {};
        conclude(case_index, status, attempts.size() - 1);
    } else if (trial.contention == Contention::likely || lacked_room) {
        trial.result.needs_card = true;
        conclude(case_index, status, attempts.size() - 1,
                 "it fails beside other work on its GPU; from now on it gets one to itself");
    } else {
        trial.stage = Stage::replaying;
        origin.to_replay.insert(case_index);
    }
    replay_when_ready(id);
}

void Ledger::replay_when_ready(BatchId id) {
    const auto found = origins_.find(id);
    if (found == origins_.end() || !found->second.ended || found->second.confirming > 0) return;
    auto& origin = found->second;
    if (origin.to_replay.empty()) {
        check_end(std::move(origins_.extract(found).mapped()));
        return;
    }
    while (!origin.to_replay.contains(origin.order.back())) origin.order.pop_back();
    Batch replay{.suite = suite_, .cases = origin.order, .purpose = Purpose::replay, .replays = id};
    std::ranges::sort(replay.cases);
    batches_(std::move(replay));
}

void Ledger::after_replay(std::size_t case_index, Trial& trial) {
    const auto& attempts = trial.result.attempts;
    const auto& replayed = attempts.back();
    const auto alone = attempts.size() - 2;
    const auto predecessors = name_predecessors(trial, case_index);
    if (!is_failure(replayed.status)) {
        conclude_flaky(case_index, trial);
    } else if (replayed.status == Status::failed) {
        trial.result.runs_alone = true;
        conclude(case_index, attempts[alone].status, alone,
                 fmt::format("it fails after {}, which leak state; from now on it runs alone", predecessors));
    } else {
        problem({.kind = ProblemKind::corruption,
                 .message = fmt::format("{} is fine alone, but {} after {}: {}", plan_->cases[case_index].name,
                                        name_of(replayed.status), predecessors, first_line(replayed.message)),
                 .log = replayed.log});
        conclude(case_index, attempts[alone].status, alone, "earlier cases corrupt its process: see the problem");
    }
}

void Ledger::batch_ended(BatchId id, const Batch& batch) {
    if (batch.purpose == Purpose::first) {
        origins_[id].ended = true;
        replay_when_ready(id);
    } else if (batch.checks_end()) {
        --end_checks_;
    } else if (batch.purpose == Purpose::replay) {
        // The child died before it reached these, so their failures did not come again.
        auto origin = origins_.extract(batch.replays);
        for (const auto index : origin.mapped().to_replay) conclude_flaky(index, trials_.at(index));
        check_end(std::move(origin.mapped()));
    }
}

/// A run that no case fails must not pass for want of a teardown or an exit code.
void Ledger::check_end(Origin origin) {
    if (!origin.end_in_doubt || origin.has_failure || origin.sound.empty()) return;
    ++end_checks_;
    std::ranges::sort(origin.sound);
    batches_({.suite = suite_, .cases = std::move(origin.sound), .purpose = Purpose::replay});
}

void Ledger::conclude_flaky(std::size_t case_index, Trial& trial) {
    conclude(case_index, Status::flaky, trial.suspect_attempt,
             "it went wrong once, but not alone, nor when the cases before it were replayed");
}

void Ledger::conclude(std::size_t case_index, Status status, std::size_t attempt, const std::string& note) {
    auto& trial = trials_.at(case_index);
    auto& result = trial.result;
    if (trial.stage != Stage::first) --suspects_;
    trial.stage = Stage::first;
    if (trial.diagnosis) copy_fault_site(result.attempts[*trial.diagnosis], result.attempts[attempt]);
    explain_findings(case_index, status);

    const auto verdict = trial.rounds == 0 ? status : combine(result.status, status);
    if (trial.rounds == 0 || (verdict != result.status && !is_failure(result.status))) {
        result.deciding = attempt;
        result.message = result.attempts[attempt].message;
    }
    result.status = verdict;
    if (!note.empty() && !std::ranges::contains(result.notes, note)) result.notes.push_back(note);

    const bool stops_run = request_->fail_fast && is_failure(verdict);
    if (++trial.rounds < request_->repeat && status != Status::not_run && !stops_run) {
        next_round_.push_back(case_index);
    } else {
        publish(case_index);
    }
    if (--open_in_round_ == 0) {
        std::ranges::sort(next_round_);
        start_round(std::exchange(next_round_, {}));
    }
}

void Ledger::publish(std::size_t case_index) {
    auto result = std::move(trials_.extract(case_index).mapped().result);
    published_[case_index] = true;
    ++published_count_;
    all_well_ = all_well_ && !request_->fails_on(result.status);
    result.needs_card = result.needs_card || plan_->cases[case_index].needs_card;
    const auto position = std::ranges::lower_bound(plan_->selected, case_index) - plan_->selected.begin();
    result.index = plan_->first_index + static_cast<std::size_t>(position);
    result.suite = plan_->suite.name;
    result.name = plan_->cases[case_index].name;
    const auto& notes = result.deciding_attempt().notes;
    result.notes.insert(result.notes.end(), notes.begin(), notes.end());
    if (is_failure(result.status)) result.reproduce = reproducing_command(*plan_, *request_, result.name);
    events_(std::move(result));
}

void Ledger::close(const std::string& reason) {
    for (const auto index : plan_->selected) {
        if (published_[index]) continue;
        auto& trial = trials_[index];
        auto& result = trial.result;
        if (trial.stage != Stage::first && !trial.maybe_skipped) {
            result.deciding = trial.suspect_attempt;
            result.status = trial.stage == Stage::replaying ? Status::flaky : result.deciding_attempt().status;
            result.message = result.deciding_attempt().message;
            result.notes.push_back("its reruns were cut short: " + reason);
        } else if (!is_failure(result.status)) {
            result.status = Status::not_run;
            result.message = reason;
        }
        publish(index);
    }
}

void Ledger::problem(Problem problem) {
    problem.suite = plan_->suite.name;
    all_well_ = false;
    if (problems_.size() < max_problems && problems_.emplace(problem.kind, problem.message).second)
        events_(std::move(problem));
}

/// The nearest few by name, since those are the likeliest.
std::string Ledger::name_predecessors(const Trial& trial, std::size_t case_index) const {
    constexpr std::size_t max_named = 10;
    const auto& order = origins_.at(trial.origin).order;
    const std::span before(order.begin(), std::ranges::find(order, case_index));
    std::vector<std::string> named;
    for (const auto index : before.last(std::min(max_named, before.size()))) named.push_back(plan_->cases[index].name);
    if (before.size() > max_named) named.push_back(fmt::format("and {} before them", before.size() - max_named));
    return fmt::to_string(fmt::join(named, ", "));
}

} // namespace testd
