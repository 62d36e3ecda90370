#include "schedule/inquiry.hpp"

#include "analysis/cause.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

/// To blame merging, a case must pass this often in its own process, and fail this often in replays.
constexpr std::size_t proofs_needed = 2;

} // namespace

void Inquiry::open(BatchId cohort, const CaseFinished& finished, std::size_t attempt) {
    const auto position = finished.position;
    auto& suspect = suspects_[position] = {.cohort = cohort,
                                           .failure = attempt,
                                           .cause = cause_key(attempt_of(position, attempt)),
                                           .crowding = finished.crowding,
                                           .was_first = finished.was_first};
    // Quarantined cases form their own causes. Otherwise one of them could spare a case that counts its rerun.
    if (!work_->cases[position].quarantine.empty()) suspect.fellows = "quarantined ";
    suspect.fellows += suspect.cause + place_of(attempt_of(position, attempt));
    auto& siblings = cohorts_->at(cohort);
    siblings.open.insert(position);
    if (finished.maybe_skipped) {
        suspect.stage = Stage::identifying;
        rerun(position, Purpose::alone);
        return;
    }
    const auto arrangement = work_->arrangement;
    if (suspect.crowding || (arrangement == Arrangement::merged && !suspect.was_first)) {
        siblings.is_crowded = siblings.is_crowded || suspect.crowding;
        confirm(position);
    } else if (arrangement == Arrangement::whole && siblings.is_crowded) {
        suspect.stage = Stage::following;
    } else if (suspect.was_first) {
        uphold(position, attempt);
    } else {
        stand(position);
    }
    if (is_open(position)) verdicts_->suspect(position, attempt_of(position, attempt).status, attempt);
}

void Inquiry::confirm(std::size_t position) {
    auto& cause = causes_[suspects_.at(position).fellows];
    // Rerun every case if there are retries: the cause's witness may yet turn out flaky, and then the run could pass.
    if (policy_->most_retries() > 0 || (cause.has_passed && !cause.witness)) {
        rerun_to_confirm(position);
    } else if (cause.witness) {
        stand(position, fmt::format("not rerun: {} went wrong in the same way in its own process",
                                    work_->cases[*cause.witness].name));
    } else if (cause.trial) {
        cause.waiting.push_back(position);
    } else {
        cause.trial = position;
        rerun_to_confirm(position);
    }
}

void Inquiry::rerun_to_confirm(std::size_t position) {
    const auto& suspect = suspects_.at(position);
    const auto& failure = attempt_of(position, suspect.failure);
    if (suspect.crowding) {
        rerun(position, Purpose::exclusive);
    } else if (takes_diagnosis(position)) {
        rerun(position, Purpose::diagnosis);
    } else {
        rerun(position, failure.device && failure.status != Status::timed_out ? Purpose::quick : Purpose::alone);
    }
}

void Inquiry::rerun_finished(const CaseFinished& finished, Purpose purpose, std::size_t attempt) {
    const auto position = finished.position;
    auto& suspect = suspects_.at(position);
    if (purpose == Purpose::diagnosis) suspect.diagnosis = attempt;
    if (purpose == Purpose::replay) {
        after_replay(position, attempt);
    } else if (suspect.stage == Stage::standing) {
        after_standing_rerun(position, purpose, attempt);
    } else if (suspect.stage == Stage::depending) {
        after_dependence_check(position, attempt);
    } else if (suspect.stage == Stage::confirming) {
        after_confirmation(finished, purpose, attempt);
    } else if (const auto& rerun = attempt_of(position, attempt); rerun.status == Status::skipped) {
        auto& first = attempt_of(position, suspect.failure);
        first.status = Status::skipped;
        first.message = rerun.message;
        first.failures = {};
        conclude(position, Status::skipped, attempt);
    } else if (work_->arrangement == Arrangement::merged && !suspect.was_first) {
        suspect.stage = Stage::confirming;
        after_confirmation(finished, purpose, attempt);
    } else {
        stand(position);
    }
}

void Inquiry::after_confirmation(const CaseFinished& finished, Purpose purpose, std::size_t attempt) {
    const auto position = finished.position;
    auto& suspect = suspects_.at(position);
    const auto& outcome = attempt_of(position, attempt);
    if (purpose == Purpose::diagnosis) {
        // The sanitizer changes a program's timing, so a clean rerun proves nothing.
        outcome.status == Status::faulted ? uphold(position, suspect.failure) : rerun_to_confirm(position);
    } else if (purpose == Purpose::quick && cause_key(outcome) != suspect.cause) {
        rerun(position, Purpose::alone);
    } else if (outcome.status == Status::not_run) {
        end_trial(position);
        stand(position, "it could not be run again in its own process");
    } else if (!is_failure(outcome.status)) {
        causes_[suspect.fellows].has_passed = true;
        end_trial(position);
        after_pass(position, purpose, attempt);
    } else if (finished.crowding && purpose != Purpose::exclusive) {
        suspect.crowding = finished.crowding;
        rerun(position, Purpose::exclusive);
    } else if (suspect.pass) {
        conclude(position, Status::flaky, suspect.failure, "in its own process it passed once, and went wrong once");
    } else {
        ++suspect.failed_reruns;
        uphold(position, attempt);
    }
}

void Inquiry::after_pass(std::size_t position, Purpose purpose, std::size_t attempt) {
    auto& suspect = suspects_.at(position);
    suspect.pass = attempt;
    const auto room = suspect.crowding.room.value_or(0);
    // It lacked memory if it needs over 90% of what the others left, since the last of a GPU's memory cannot be
    // allocated.
    const bool lacked_room = suspect.crowding.room && attempt_of(position, attempt).gpu_memory > room - (room / 10);
    const bool was_crowded = purpose == Purpose::exclusive && (suspect.crowding.is_plain || lacked_room);
    // In a whole unit, the earlier cases could be the cause instead. So that unit must also pass in a replay, alone on
    // its GPU.
    if (was_crowded && (work_->arrangement != Arrangement::whole || suspect.was_first)) {
        excuse_for_crowding(position, attempt);
    } else if (!was_crowded && (work_->arrangement != Arrangement::merged || suspect.was_first)) {
        stand(position, "it passes when it runs again with its GPU to itself");
    } else if (!was_crowded && ++suspect.passes < proofs_needed) {
        rerun(position, Purpose::alone);
    } else {
        suspect.stage = Stage::replaying;
    }
}

bool Inquiry::awaits_replay(BatchId cohort, std::size_t position) const {
    const auto found = suspects_.find(position);
    return found != suspects_.end() && found->second.cohort == cohort && !found->second.was_replayed &&
           (found->second.stage == Stage::replaying || found->second.stage == Stage::following);
}

void Inquiry::replay_if_ready(BatchId id) {
    auto& cohort = cohorts_->at(id);
    const auto awaits = [&](std::size_t position) { return awaits_replay(id, position); };
    if (cohort.is_replaying || cohort.open.empty() || !std::ranges::all_of(cohort.open, awaits)) return;
    const bool is_whole = work_->arrangement == Arrangement::whole;
    const auto follows = [&](std::size_t position) { return suspects_.at(position).stage == Stage::following; };
    if (!cohort.is_crowded || cohort.is_red) {
        for (const auto position : cohort.open | std::views::filter(follows) | std::ranges::to<Cases>())
            stand(position);
        if (cohort.open.empty() || !std::ranges::all_of(cohort.open, awaits)) return;
    }
    auto cases = cohort.ran;
    std::ranges::sort(cases);
    while (!is_whole && !cohort.open.contains(cases.back())) cases.pop_back();
    cohort.is_replaying = cohort.replay_was_clean = true;
    batches_({.cases = std::move(cases), .purpose = Purpose::replay, .cohort = id, .own_card = is_whole});
}

void Inquiry::after_replay(std::size_t position, std::size_t attempt) {
    auto& suspect = suspects_.at(position);
    const auto& outcome = attempt_of(position, attempt);
    suspect.was_replayed = true;
    if (suspect.stage == Stage::following && !policy_->fails_on(outcome.status)) {
        suspect.stage = Stage::depending;
        suspect.pass = attempt;
        rerun(position, Purpose::alone);
    } else if (work_->arrangement == Arrangement::whole) {
        policy_->fails_on(outcome.status) ? stand(position) : excuse_for_crowding(position, attempt);
    } else if (cause_key(outcome) != suspect.cause) {
        conclude(position, Status::flaky, suspect.failure,
                 "it passes in its own process, and did not go wrong in the same way when its child was replayed");
    } else if (++suspect.replays == proofs_needed) {
        ++merging_victims_;
        verdicts_->draft(position).runs_alone = true;
        conclude(position, attempt_of(position, *suspect.pass).status, *suspect.pass,
                 fmt::format("it goes wrong only when it is merged after {}; from now on it gets its own process",
                             name_predecessors(position)));
    }
}

void Inquiry::after_dependence_check(std::size_t position, std::size_t attempt) {
    const auto& suspect = suspects_.at(position);
    if (cause_key(attempt_of(position, attempt)) == suspect.cause) {
        conclude(position, attempt_of(position, *suspect.pass).status, *suspect.pass,
                 "it needs an earlier case, which went wrong beside other children on its GPU");
    } else {
        conclude(position, Status::flaky, suspect.failure, "it passed when its unit was replayed");
    }
}

void Inquiry::replay_ended(BatchId id) {
    auto& cohort = cohorts_->at(id);
    cohort.is_replaying = false;
    for (const auto position : Cases(std::from_range, cohort.open)) {
        if (!awaits_replay(id, position)) {
            suspects_.at(position).was_replayed = false;
        } else if (work_->arrangement == Arrangement::whole) {
            stand(position, "the replay of its unit did not reach it");
        } else {
            conclude(position, Status::flaky, suspects_.at(position).failure,
                     "it passes in its own process, and the replay of its child did not reach it");
        }
    }
}

/// This case's rerun is over, so the other cases of its cause stop waiting for it. Each stands or gets its own rerun.
void Inquiry::end_trial(std::size_t position) {
    auto& cause = causes_[suspects_.at(position).fellows];
    if (cause.trial == position) cause.trial.reset();
    for (const auto waiting : std::exchange(cause.waiting, {})) confirm(waiting);
}

/// The case went wrong in its own process, in that attempt.
void Inquiry::uphold(std::size_t position, std::size_t attempt) {
    auto& suspect = suspects_.at(position);
    auto& cause = causes_[suspect.fellows];
    suspect.failure = attempt;
    if (!cause.witness && cause_key(attempt_of(position, attempt)) == suspect.cause) cause.witness = position;
    end_trial(position);
    stand(position);
}

void Inquiry::stand(std::size_t position, const std::string& note) {
    auto& suspect = suspects_.at(position);
    auto& cause = causes_[suspect.fellows];
    const auto status = attempt_of(position, suspect.failure).status;
    auto& notes = verdicts_->draft(position).notes;
    if (!note.empty() && !std::ranges::contains(notes, note)) notes.push_back(note);
    suspect.stage = Stage::standing;

    const bool was_alone = suspect.was_first || verdicts_->draft(position).attempts.back().purpose != Purpose::first;
    if (suspect.failed_reruns < policy_->most_retries()) {
        rerun(position, Purpose::retry);
    } else if (takes_diagnosis(position)) {
        rerun(position, Purpose::diagnosis);
    } else if (!was_alone && !cause.witness && !cause.explainer && status != Status::timed_out && !work_->is_timed) {
        cause.explainer = position;
        rerun(position, Purpose::explanation);
    } else if (const auto other = cause.explainer.or_else([&] { return cause.witness; });
               other && other != position && note.empty() && !was_alone) {
        conclude(position, status, suspect.failure,
                 fmt::format("not rerun: it went wrong in the same way as {}", work_->cases[*other].name));
    } else {
        conclude(position, status, suspect.failure);
    }
}

void Inquiry::after_standing_rerun(std::size_t position, Purpose purpose, std::size_t attempt) {
    auto& suspect = suspects_.at(position);
    const bool passed = attempt_of(position, attempt).status == Status::passed;
    if (purpose != Purpose::retry) {
        const bool explains = passed && purpose == Purpose::explanation;
        conclude(position, attempt_of(position, suspect.failure).status, suspect.failure,
                 explains
                     ? "it passes in its own process, so look at the cases before it: " + name_predecessors(position)
                     : "");
    } else if (passed) {
        conclude(position, Status::flaky, suspect.failure, "it passed on a retry");
    } else {
        ++suspect.failed_reruns;
        stand(position);
    }
}

void Inquiry::forgo(std::size_t position) {
    const auto& suspect = suspects_.at(position);
    const auto& failure = attempt_of(position, suspect.failure);
    if (failure.status == Status::faulted && work_->diagnoses && !failure.fault->block)
        verdicts_->draft(position).notes.emplace_back("not diagnosed: the run's time for diagnoses was spent");
    suspect.stage == Stage::standing ? conclude(position, failure.status, suspect.failure) : rerun_to_confirm(position);
}

/// Whether to rerun this case under compute-sanitizer. Each cause gets one such diagnosis, and this claims it. A device
/// assert needs none, since it prints its own place.
bool Inquiry::takes_diagnosis(std::size_t position) {
    const auto& suspect = suspects_.at(position);
    const auto& failure = attempt_of(position, suspect.failure);
    auto& cause = causes_[suspect.fellows];
    if (!work_->diagnoses || cause.explainer || failure.status != Status::faulted || failure.fault->block) return false;
    cause.explainer = position;
    return true;
}

void Inquiry::excuse_for_crowding(std::size_t position, std::size_t attempt) {
    verdicts_->draft(position).needs_card = true;
    conclude(position, attempt_of(position, attempt).status, attempt,
             "it goes wrong beside other children on its GPU; from now on it gets one to itself");
}

void Inquiry::conclude(std::size_t position, Status status, std::size_t attempt, const std::string& note) {
    const auto suspect = std::move(suspects_.extract(position).mapped());
    auto& cohort = cohorts_->at(suspect.cohort);
    cohort.open.erase(position);
    cohort.is_red = cohort.is_red || (policy_->fails_on(status) && work_->cases[position].quarantine.empty());
    if (suspect.diagnosis) {
        const auto& diagnosis = attempt_of(position, *suspect.diagnosis);
        auto& deciding = attempt_of(position, attempt);
        const bool is_placed = diagnosis.fault && diagnosis.fault->block && !diagnosis.failures.kept.empty();
        if (is_placed && deciding.status == Status::faulted && !deciding.fault->block)
            place_fault(deciding, *diagnosis.fault, diagnosis.failures.kept.front());
    }
    verdicts_->conclude(position, status, attempt, note);
}

void Inquiry::rerun(std::size_t position, Purpose purpose) {
    batches_({.cases = {position},
              .purpose = purpose,
              .first_took = own_time(attempt_of(position, suspects_.at(position).failure)),
              .own_card = purpose == Purpose::exclusive});
}

Attempt& Inquiry::attempt_of(std::size_t position, std::size_t number) const {
    return verdicts_->draft(position).attempts.at(number);
}

/// The names of the last ten cases that ran before this one in its process. The nearest are the likeliest culprits.
std::string Inquiry::name_predecessors(std::size_t position) const {
    constexpr std::size_t max_named = 10;
    auto ran = cohorts_->at(suspects_.at(position).cohort).ran;
    std::ranges::sort(ran);
    const std::span before(ran.begin(), std::ranges::lower_bound(ran, position));
    std::vector<std::string> named;
    for (const auto each : before.last(std::min(max_named, before.size()))) named.push_back(work_->cases[each].name);
    if (before.size() > max_named) named.push_back(fmt::format("and {} before them", before.size() - max_named));
    return fmt::to_string(fmt::join(named, ", "));
}

} // namespace testd
