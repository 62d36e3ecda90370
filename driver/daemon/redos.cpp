#include "daemon/redos.hpp"

#include "store/joins.hpp"
#include "store/retry.hpp"
#include "store/rows.hpp"
#include "store/run_writer.hpp"

namespace testd {
namespace {

CaseResult whole_result(Store& store, RunId run, std::size_t sequence) {
    return std::move(store.results({.run = run, .after = sequence - 1, .limit = 1}).at(0).result);
}

const Redo* find_redo(const std::vector<Redo>& redos, std::size_t index) {
    const auto found = std::ranges::lower_bound(redos, index, {}, &Redo::index);
    return found != redos.end() && found->index == index ? &*found : nullptr;
}

} // namespace

std::vector<Redo> begin_attempt(Store& store, const Run& run) {
    constexpr std::size_t results_at_once = 100;
    const bool all_skipped = run.counts[Status::skipped] == run.total;
    const auto runs_again = [&](const CaseResult& result) {
        // A suite's problem belongs to no case, so all of them run.
        return all_skipped || run.request.policy.fails_on(result) ||
               std::ranges::any_of(run.problems, [&](const Problem& problem) {
                   return problem.suite == result.suite || result.has_benchmark_time();
               });
    };
    reopen_run(store, run.id);
    forget_problems(store, run.id);
    RunWriter writer(store, run.id);
    std::vector<Redo> redos;
    std::vector<Event> events;
    for (auto& [sequence, result] : store.results({.run = run.id, .with_logs = false})) {
        if (!runs_again(result)) continue;
        if (std::ranges::any_of(result.attempts, is_failure, &Attempt::status))
            redos.push_back({result.index, sequence, result.attempts.size()});
        if (!result.attempts.empty()) result = whole_result(store, run.id, sequence);
        result.confirming = true;
        events.emplace_back(std::move(result));
        if (events.size() < results_at_once) continue;
        writer.write(events);
        events.clear();
    }
    writer.write(events);
    std::ranges::sort(redos, {}, &Redo::index);
    return redos;
}

void add_earlier_attempts(Store& store, RunId run, const std::vector<Redo>& redos, CaseResult& result) {
    const auto* redo = find_redo(redos, result.index);
    if (redo == nullptr) return;
    auto earlier = whole_result(store, run, redo->sequence);
    earlier.attempts.resize(redo->attempts);
    follow_on(result, std::move(earlier));
}

std::vector<CaseResult> current_results(Store& store, RunId run, const std::vector<Redo>& redos) {
    std::vector<CaseResult> results;
    for (auto& [sequence, result] : store.results({.run = run, .with_logs = false})) {
        if (result.confirming) {
            const auto* redo = find_redo(redos, result.index);
            const auto earlier = redo != nullptr ? redo->attempts : 0;
            if (!is_failure(result.status) || result.attempts.size() <= earlier) continue;
            result = whole_result(store, run, sequence);
            result.attempts.erase(result.attempts.begin(),
                                  result.attempts.begin() + static_cast<std::ptrdiff_t>(earlier));
            result.deciding -= earlier;
            if (earlier > 0) result.notes.pop_back();
        }
        results.push_back(std::move(result));
    }
    return results;
}

} // namespace testd
