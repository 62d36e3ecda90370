#include "schedule/ledger.hpp"

#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {

Ledger::Ledger(const Workload& work, const RunRequest& request, EventSink events, const BatchSink& batches)
    : work_(&work), policy_(&request.policy), batches_(batches), verdicts_(work, request, std::move(events)),
      inquiry_(work, request.policy, verdicts_, cohorts_, batches), ends_(work, verdicts_, batches) {}

void Ledger::open() {
    Cases enabled;
    for (const auto position : work_->selected) {
        const auto& reason = work_->cases[position].disabled;
        reason.empty() ? enabled.push_back(position) : verdicts_.skip(position, reason);
    }
    start_round(enabled);
}

void Ledger::start_round(const Cases& cases) {
    verdicts_.begin_round(cases);
    round_time_ = {};
    const auto arrangement = work_->arrangement;
    const bool is_isolated = work_->suite.isolated || policy_->isolation == Isolation::per_case;
    Batch shared{.is_dealt = work_->workers > 0};
    Batch cramped{.own_card = true};
    Batch apart{.one_by_one = true};
    for (const auto position : cases) {
        const auto& each = work_->cases[position];
        // History may say that a case needs its own GPU, but that never takes it out of a whole unit, whose order must
        // hold.
        const bool is_set_aside = arrangement != Arrangement::whole && (each.ambiguous || each.history.needs_card);
        const bool breaks_merged = arrangement == Arrangement::merged && each.history.runs_alone;
        const bool runs_apart = is_isolated || each.alone || each.is_declared || is_set_aside || breaks_merged;
        if (shared.is_dealt && is_set_aside && !is_isolated && !each.alone && !each.is_declared) {
            (each.group == 0 ? cramped : shared).cases.push_back(position);
        } else {
            (runs_apart ? apart : shared).cases.push_back(position);
        }
    }
    for (auto* batch : {&shared, &cramped, &apart}) {
        if (!batch->cases.empty()) batches_(std::move(*batch));
    }
}

bool Ledger::needs(const Batch& batch) const { return batch.purpose != Purpose::end_check || ends_.is_needed(batch); }

void Ledger::forgo(const Batch& batch) {
    batch.purpose == Purpose::end_check ? ends_.ended(batch) : inquiry_.forgo(batch.cases.front());
    advance();
}

/// An `exclusive` batch usually confirms a failure. But it is a fresh first attempt for a case that passed while other
/// children kept the GPU too busy to check for a late fault. `started` gives only such a batch a cohort.
bool Ledger::is_first_attempt(const Batch& batch) {
    return batch.purpose == Purpose::first || (batch.purpose == Purpose::exclusive && batch.cohort != 0);
}

void Ledger::started(BatchId id, Batch& batch) {
    const bool is_fresh = batch.purpose == Purpose::first ||
                          (batch.purpose == Purpose::exclusive && !inquiry_.is_open(batch.cases.front()));
    if (!is_fresh || batch.cohort != 0) return;
    batch.cohort = id;
    cohorts_[id].children = 1;
}

void Ledger::finished(BatchId id, const Batch& batch, CaseFinished finished) {
    finished.attempt.purpose = batch.purpose;
    finished.attempt.child = id;
    const auto position = finished.position;
    if (is_first_attempt(batch)) {
        after_first(batch, std::move(finished));
    } else if (batch.purpose == Purpose::end_check) {
        ends_.case_finished(batch, finished);
    } else {
        const bool is_replay = batch.purpose == Purpose::replay;
        if (is_replay && is_failure(finished.attempt.status)) cohorts_.at(batch.cohort).replay_was_clean = false;
        // A replay runs the other cases only for the state that they leave behind, so their outcomes are not recorded.
        if (is_replay && !inquiry_.awaits_replay(batch.cohort, position)) return;
        inquiry_.rerun_finished(finished, batch.purpose, verdicts_.record(position, std::move(finished.attempt)));
        advance();
    }
}

void Ledger::after_first(const Batch& batch, CaseFinished finished) {
    auto& cohort = cohorts_.at(batch.cohort);
    const auto position = finished.position;
    const auto status = finished.attempt.status;
    if (status == Status::not_run && work_->arrangement == Arrangement::merged && !cohort.ran.empty()) {
        cohort.not_set_up.push_back(position);
        return;
    }
    if (status != Status::not_run) cohort.ran.push_back(position);
    cohort.is_red = cohort.is_red || status == Status::not_run;
    weigh_findings(position, status);
    if (!is_failure(status)) charge_unit(finished.attempt.duration);
    const auto attempt = verdicts_.record(position, std::move(finished.attempt));
    if (is_failure(status)) {
        inquiry_.open(batch.cohort, finished, attempt);
    } else if (finished.crowding && batch.purpose == Purpose::first) {
        batches_({.cases = {position}, .purpose = Purpose::exclusive, .own_card = true});
    } else {
        if (status != Status::not_run && !finished.undrained) cohort.sound.push_back(position);
        verdicts_.conclude(position, status, attempt);
    }
}

/// Adds up the time of a unit's cases, and reports a problem when that passes the unit's limit. A single child would
/// have been killed at that limit, but the cases may have run in several.
void Ledger::charge_unit(Duration time) {
    const auto limit = unit_limit(work_->suite, *policy_);
    const auto before = std::exchange(round_time_, round_time_ + time);
    if (!limit || before > *limit || round_time_ <= *limit || work_->selected.size() == 1 || !verdicts_.all_well())
        return;
    verdicts_.report(
        {.kind = ProblemKind::timeout,
         .message = fmt::format("its cases together took longer than its limit of {}", format_duration(*limit))});
}

/// Queues the cases again. If one of them caused a finding, they run in ever smaller groups until it shows which.
void Ledger::returned(const Batch& batch, const CasesReturned& returned) {
    const auto& cases = returned.cases;
    if (batch.purpose == Purpose::replay) return;
    if (batch.purpose == Purpose::end_check) {
        if (returned.finding) ends_.problem(batch, *returned.finding);
        return;
    }
    if (returned.finding) {
        std::erase_if(findings_, [&](const Finding& wider) { return wider.candidates.contains(cases.front()); });
        findings_.push_back({*returned.finding, {std::from_range, cases}});
    }
    for (const auto position : cases) {
        if (!returned.note.empty()) verdicts_.draft(position).notes.push_back(returned.note);
    }
    if (!returned.divides) {
        continue_with(batch, cases);
        return;
    }
    for (auto& part : divide(cases)) batches_({.cases = std::move(part)});
}

void Ledger::weigh_findings(std::size_t position, Status status) {
    const auto found = std::ranges::find_if(findings_, [&](Finding& each) { return each.candidates.erase(position); });
    if (found == findings_.end() || (!is_failure(status) && !found->candidates.empty())) return;
    if (!is_failure(status)) verdicts_.report(std::move(found->problem));
    findings_.erase(found);
}

void Ledger::problem(const Batch& batch, Problem problem) {
    const auto purpose = batch.purpose;
    const bool is_merged = work_->arrangement == Arrangement::merged;
    // A problem in a rerun counts only if the project's own tool would have made the same process: a whole unit in its
    // replay, or a merged case alone.
    const bool is_own_arrangement = purpose == Purpose::replay
                                        ? !is_merged
                                        : is_merged && purpose != Purpose::diagnosis && purpose != Purpose::quick;
    if (purpose == Purpose::end_check) {
        ends_.problem(batch, std::move(problem));
    } else if (is_first_attempt(batch)) {
        auto& cohort = cohorts_.at(batch.cohort);
        const auto units = cohort.ran.size() + (problem.kind == ProblemKind::setup ? 1 : 0);
        const bool may_be_from_merging = is_merged && units > 1;
        may_be_from_merging ? cohort.problems.push_back(std::move(problem)) : ends_.confirm(std::move(problem));
    } else if (is_own_arrangement || purpose == Purpose::closing) {
        ends_.confirm(std::move(problem));
    }
}

void Ledger::doubt_end(const Batch& batch) {
    if (is_first_attempt(batch)) cohorts_.at(batch.cohort).end_in_doubt = true;
    if (batch.purpose == Purpose::replay) cohorts_.at(batch.cohort).replay_was_clean = false;
}

void Ledger::left(const Batch& batch, Cases cases) {
    if (batch.purpose == Purpose::end_check) {
        ends_.left(batch, std::move(cases));
    } else if (batch.purpose == Purpose::replay) {
        cohorts_.at(batch.cohort).replay_was_clean = false;
    } else {
        if (is_first_attempt(batch)) cohorts_.at(batch.cohort).next = {cases.front()};
        continue_with(batch, std::move(cases));
    }
}

void Ledger::continue_with(const Batch& batch, Cases cases) {
    auto next = batch;
    next.cases = std::move(cases);
    if (is_first_attempt(batch) && work_->arrangement == Arrangement::whole) {
        ++cohorts_.at(batch.cohort).children;
    } else {
        next.cohort = 0;
    }
    batches_(std::move(next));
}

void Ledger::ended(const Batch& batch) {
    if (batch.purpose == Purpose::end_check) {
        ends_.ended(batch);
    } else if (batch.purpose == Purpose::replay) {
        auto& cohort = cohorts_.at(batch.cohort);
        if (work_->arrangement == Arrangement::whole && cohort.replay_was_clean) cohort.end_in_doubt = false;
        inquiry_.replay_ended(batch.cohort);
    } else if (is_first_attempt(batch)) {
        auto& cohort = cohorts_.at(batch.cohort);
        --cohort.children;
        if (!cohort.not_set_up.empty()) batches_({.cases = cohort.not_set_up});
    }
    advance();
}

void Ledger::advance() {
    for (auto entry = cohorts_.begin(); entry != cohorts_.end();)
        entry = settle(entry->first, entry->second) ? cohorts_.erase(entry) : std::next(entry);
    if (const auto next = verdicts_.take_next_round(); !next.empty()) start_round(next);
}

/// Asks for the replays and end checks that the cohort still needs. Returns whether it can be forgotten.
bool Ledger::settle(BatchId id, Cohort& cohort) {
    if (cohort.children > 0) return false;
    inquiry_.replay_if_ready(id);
    if (!cohort.open.empty() || cohort.is_replaying) return false;

    // A case whose failure was excused may still have caused a problem, so it joins the reruns.
    auto involved = cohort.is_red ? cohort.sound : cohort.ran;
    involved.append_range(cohort.not_set_up);
    if (std::ranges::contains(cohort.problems, ProblemKind::setup, &Problem::kind)) involved.append_range(cohort.next);
    for (auto& problem : cohort.problems)
        involved.size() > 1 ? ends_.doubt(std::move(problem), involved) : ends_.confirm(std::move(problem));
    // This child was stopped before its teardown, or a failed case hid its exit code. Run its passes again, or a
    // failure at its end would go unseen. A run that is red anyway can do without.
    const bool end_matters = !cohort.is_red || work_->needs_every_end;
    if (cohort.end_in_doubt && end_matters && cohort.problems.empty() && !cohort.sound.empty())
        ends_.check(std::move(cohort.sound), cohort.is_crowded);
    return true;
}

void Ledger::close(const std::string& reason) {
    for (auto& cohort : std::exchange(cohorts_, {}) | std::views::values) {
        for (auto& problem : cohort.problems) ends_.confirm(std::move(problem));
    }
    ends_.close();
    verdicts_.close(reason);
}

} // namespace testd
