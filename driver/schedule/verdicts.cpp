#include "schedule/verdicts.hpp"

#include "schedule/reproduce.hpp"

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

void add_round(CaseResult& result, std::size_t earlier_rounds, Status status, std::size_t attempt) {
    const auto verdict = earlier_rounds == 0 ? status : combine(result.status, status);
    if (earlier_rounds == 0 || (verdict != result.status && !is_failure(result.status))) {
        result.deciding = attempt;
        result.message = result.attempts[attempt].message;
    }
    result.status = verdict;
}

} // namespace

Verdicts::Verdicts(const Workload& work, const RunRequest& request, EventSink events)
    : work_(&work), request_(&request), events_(std::move(events)), published_(work.cases.size()) {}

Cases Verdicts::take_next_round() {
    if (open_in_round_ > 0) return {};
    std::ranges::sort(next_round_);
    return std::exchange(next_round_, {});
}

std::size_t Verdicts::record(std::size_t position, Attempt attempt) {
    if (!attempt.properties.empty()) draft(position).properties = std::exchange(attempt.properties, {});
    draft(position).quarantined = !work_->cases[position].quarantine.empty();
    draft(position).is_benchmark = work_->is_timed;
    auto& attempts = draft(position).attempts;
    attempts.push_back(std::move(attempt));
    return attempts.size() - 1;
}

void Verdicts::suspect(std::size_t position, Status status, std::size_t attempt) {
    auto& draft = drafts_.at(position);
    draft.suspected = {status, attempt};
    show(position, draft, status, attempt);
}

void Verdicts::show(std::size_t position, Draft& draft, Status status, std::size_t attempt) {
    if (std::exchange(draft.was_shown, true)) return;
    auto result = draft.result;
    add_round(result, draft.rounds, status, attempt);
    result.confirming = true;
    events_(completed(position, std::move(result)));
}

void Verdicts::conclude(std::size_t position, Status status, std::size_t attempt, const std::string& note) {
    auto& draft = drafts_.at(position);
    auto& result = draft.result;
    draft.suspected.reset();
    add_round(result, draft.rounds++, status, attempt);
    if (!note.empty() && !std::ranges::contains(result.notes, note)) result.notes.push_back(note);
    --open_in_round_;

    const auto& policy = request_->policy;
    const bool stops_run = policy.fail_fast && is_failure(result.status) && policy.fails_on(result);
    if (draft.rounds == policy.repeat || status == Status::not_run || stops_run) {
        publish(position);
        return;
    }
    if (is_failure(status)) show(position, draft, status, attempt);
    next_round_.push_back(position);
}

void Verdicts::skip(std::size_t position, const std::string& reason) {
    draft(position) = {.status = Status::skipped, .message = reason};
    publish(position);
}

CaseResult Verdicts::completed(std::size_t position, CaseResult result) const {
    const auto& listed = work_->cases[position];
    result.index = listed.index;
    result.suite = work_->suite.name;
    result.name = listed.name;
    result.needs_card = result.needs_card || listed.history.needs_card;
    result.notes.append_range(result.deciding_attempt().notes);
    if (result.quarantined && is_failure(result.status)) result.notes.push_back("quarantined: " + listed.quarantine);
    result.properties.append_range(listed.properties);
    if (is_failure(result.status)) result.reproduce = reproducing_command(*work_, *request_, result.name);
    return result;
}

void Verdicts::publish(std::size_t position) {
    auto result = completed(position, std::move(drafts_.extract(position).mapped().result));
    published_[position] = true;
    ++published_count_;
    all_well_ = all_well_ && !request_->policy.fails_on(result);
    events_(std::move(result));
}

void Verdicts::close(const std::string& reason) {
    for (const auto position : work_->selected) {
        if (published_[position]) continue;
        auto& [result, rounds, suspected, was_shown] = drafts_[position];
        if (suspected) {
            add_round(result, rounds, suspected->first, suspected->second);
            result.notes.push_back("its reruns were cut short: " + reason);
        } else if (!is_failure(result.status)) {
            result.status = Status::not_run;
            result.message = reason;
        }
        publish(position);
    }
}

void Verdicts::report(Problem problem) {
    problem.suite = work_->suite.name;
    all_well_ = false;
    if (problems_.size() < max_problems && problems_.emplace(problem.kind, problem.message).second)
        events_(std::move(problem));
}

} // namespace testd
