#include "analysis/timeline.hpp"

namespace testd {
namespace {

int gravity(Status status) {
    if (status == Status::faulted || status == Status::crashed || status == Status::timed_out) return 3;
    if (is_failure(status)) return 2;
    return status == Status::passed ? 1 : 0;
}

} // namespace

void Timeline::add(const CaseResult& result) {
    for (const auto& attempt : result.attempts) add(result.index, result.suite, attempt);
}

void Timeline::add(std::size_t case_index, std::string_view suite, const Attempt& attempt) {
    const auto [entry, is_new] = children_.try_emplace(attempt.child);
    auto& span = entry->second;
    if (is_new)
        span = {.child = attempt.child,
                .suite = std::string(suite),
                .purpose = attempt.purpose,
                .started = attempt.started};
    if (attempt.device) span.device = attempt.device;
    span.started = std::min(span.started, attempt.started);
    span.ended = std::max(span.ended, attempt.started + attempt.duration);
    ++span.cases;
    if (is_new || gravity(attempt.status) > gravity(span.status)) {
        span.status = attempt.status;
        span.worst_case = case_index;
    }
}

std::vector<ChildSpan> Timeline::spans() const {
    std::vector<ChildSpan> spans;
    spans.reserve(children_.size());
    for (const auto& [number, span] : children_) spans.push_back(span);
    return spans;
}

} // namespace testd
