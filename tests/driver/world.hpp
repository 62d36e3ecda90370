// Imitation children in simulated time, for the scheduler to drive.
#pragma once

#include "schedule/scheduler.hpp"

#include <gtest/gtest.h>

namespace testd {

using namespace std::chrono_literals;

enum class Nature : std::uint8_t {
    passes,
    skips,
    leaks, ///< It passes, and leaves its process in a state that the next two mind.
    fails_after_leak,
    crashes_after_leak,
    needs_room, ///< It crashes if another child is running.
    fails_end,  ///< It passes, and its process then fails its teardown.
    fails_end_after_leak,
    fails_once,
    fails,
    crashes,
    hangs,
    faults,
};

struct Spec {
    Nature nature = Nature::passes;
    Duration duration = 1ms;
    int line = 0; ///< Where it fails. 0 is a line of its own.
    std::size_t group = 0;
    std::size_t scope = 0;
};

struct SuiteSpec {
    std::vector<Spec> cases;
    Arrangement arrangement = Arrangement::merged;
    Ties ties;
    bool is_timed = false;
    std::size_t workers = 0;
};

/// What cases leave in their process.
struct Residue {
    bool leaked = false;
    bool spoils_end = false;

    Status execute(Nature nature, bool is_first_time, bool has_company) {
        spoils_end = spoils_end || nature == Nature::fails_end || (nature == Nature::fails_end_after_leak && leaked);
        leaked = leaked || nature == Nature::leaks;
        switch (nature) {
        case Nature::skips: return Status::skipped;
        case Nature::fails: return Status::failed;
        case Nature::crashes: return Status::crashed;
        case Nature::hangs: return Status::timed_out;
        case Nature::faults: return Status::faulted;
        case Nature::fails_after_leak: return leaked ? Status::failed : Status::passed;
        case Nature::crashes_after_leak: return leaked ? Status::crashed : Status::passed;
        case Nature::needs_room: return has_company ? Status::crashed : Status::passed;
        case Nature::fails_once: return is_first_time ? Status::failed : Status::passed;
        default: return Status::passed;
        }
    }
};

class World final : public Workers {
public:
    std::vector<SuiteSpec> suites;
    RunRequest request;
    std::size_t cards = 0;
    bool keeps_card_busy = false;
    bool with_history = false;
    bool diagnoses = false;
    bool children_die_at_start = false;
    std::optional<Duration> halt_after;

    std::vector<CaseResult> results; ///< Verdicts, by index.
    std::vector<Problem> problems;
    std::map<std::size_t, Duration> first_shown; ///< By index: when a failure was first published.
    std::map<Purpose, std::size_t> children_for;
    std::vector<std::pair<Duration, Duration>> spans; ///< By suite: from its first child's start to its last one's end.
    std::size_t children = 0;
    std::size_t most_at_once = 0;
    Duration elapsed{};

    void run(std::size_t lanes) {
        const auto workloads = make_workloads();
        spans.assign(suites.size(), {Duration::max(), {}});
        Scheduler scheduler(workloads, request, *this, {lanes, cards}, std::bind_front(&World::take, this),
                            [](const Suite&) { return ""; });
        for (scheduler.dispatch(now()); !scheduler.done(); scheduler.dispatch(now())) {
            ASSERT_LT(children, 20'000U) << "restarts make no progress";
            ASSERT_FALSE(running_.empty()) << "work is left, and nothing runs";
            most_at_once = std::max(most_at_once, running_.size());
            const auto next = std::ranges::min_element(running_, {}, [](const auto& each) { return each.second.due; });
            elapsed = next->second.due;
            step(next->first, scheduler);
            if (halt_after && elapsed >= *halt_after) scheduler.halt("halted");
        }
        std::ranges::sort(results, {}, &CaseResult::index);
    }

    [[nodiscard]] bool is_green(std::size_t suite) const {
        const auto name = std::to_string(suite);
        const auto is_red = [&](const CaseResult& each) {
            return each.suite == name && request.policy.fails_on(each.status);
        };
        return std::ranges::none_of(results, is_red) && !std::ranges::contains(problems, name, &Problem::suite);
    }

    bool reserve(const Batch& batch) override {
        const auto owns_card = [](const auto& each) { return each.second.batch.own_card; };
        return running_.empty() || (!batch.own_card && std::ranges::none_of(running_, owns_card));
    }

    void start(BatchId id, const Batch& batch) override {
        for (const auto& other : running_ | std::views::values) {
            EXPECT_FALSE(suites[batch.suite].is_timed || suites[other.batch.suite].is_timed)
                << "a benchmark has company";
            const bool is_whole = suites[batch.suite].arrangement == Arrangement::whole;
            EXPECT_FALSE(is_whole && other.batch.suite == batch.suite && !other.is_dead) << "a whole unit was split";
        }
        ++children;
        ++children_for[batch.purpose];
        spans[batch.suite].first = std::min(spans[batch.suite].first, elapsed);
        running_[id] = {.batch = batch, .due = elapsed + 2ms, .is_dead = children_die_at_start};
    }

    std::uint64_t memory_room(BatchId /*id*/) override { return 0; }
    bool needs_closing(std::size_t suite) override { return suites[suite].workers > 0; }

    void extend(BatchId id, const Cases& cases) override {
        auto& batch = running_.at(id).batch;
        batch.cases = cases;
        batch.is_dealt = !cases.empty();
    }

    void cut_short(BatchId id) override { running_.at(id).is_cut = true; }
    bool card_is_busy(BatchId /*id*/) override { return keeps_card_busy; }
    void release(std::size_t /*suite*/) override {}
    void stop(BatchId id) override {
        if (running_.contains(id)) running_.at(id).is_dead = true;
    }

private:
    struct Process {
        Batch batch; ///< Holds the cases that have not begun.
        Duration due{};
        bool is_dead = false;
        bool is_cut = false;
        bool began_any = false;
        bool any_failed = false;
        std::optional<CaseFinished> in_flight;
        Residue residue;
    };

    [[nodiscard]] Clock::time_point now() const { return Clock::time_point(elapsed); }

    void take(Event event) {
        if (auto* problem = std::get_if<Problem>(&event)) problems.push_back(std::move(*problem));
        auto* result = std::get_if<CaseResult>(&event);
        if (result != nullptr && is_failure(result->status)) first_shown.emplace(result->index, elapsed);
        if (result != nullptr && !result->confirming) results.push_back(std::move(*result));
    }

    [[nodiscard]] std::vector<Workload> make_workloads() const {
        std::vector<Workload> all;
        std::size_t index = 0;
        for (const auto& suite : suites) {
            Workload work{.suite = {.name = std::to_string(all.size()), .ties = suite.ties},
                          .arrangement = suite.arrangement,
                          .workers = suite.workers,
                          .uses_gpu = with_history ? std::optional(cards > 0) : std::nullopt,
                          .is_timed = suite.is_timed,
                          .diagnoses = diagnoses};
            for (const auto& spec : suite.cases) {
                work.selected.push_back(work.cases.size());
                const CaseHistory history{.duration = with_history ? std::optional(spec.duration) : std::nullopt};
                work.cases.push_back(
                    {{.name = "case " + std::to_string(index), .group = spec.group, .scope = spec.scope},
                     index,
                     history});
                ++index;
            }
            all.push_back(std::move(work));
        }
        return all;
    }

    void step(BatchId id, Scheduler& scheduler) {
        auto& process = running_.at(id);
        auto& waiting = process.batch.cases;
        if (process.in_flight && !process.is_dead) {
            const auto status = process.in_flight->attempt.status;
            process.any_failed = process.any_failed || is_failure(status);
            process.is_dead = is_failure(status) && status != Status::failed;
            scheduler.handle(id, *std::exchange(process.in_flight, {}), now());
            if (status == Status::faulted) scheduler.handle(id, BatchYielded{}, now());
        } else if (process.batch.is_dealt && waiting.empty() && !process.is_dead) {
            scheduler.handle(id, CasesWanted{}, now());
        } else if (process.is_dead || waiting.empty() || process.is_cut) {
            const auto ended = std::move(running_.extract(id).mapped());
            spans[ended.batch.suite].second = elapsed;
            if (ended.is_dead || !ended.batch.cases.empty() || ended.any_failed) {
                scheduler.handle(id, EndInDoubt{}, now());
            } else if (ended.residue.spoils_end) {
                scheduler.handle(id, Problem{.kind = ProblemKind::teardown, .message = "spoilt"}, now());
            }
            scheduler.handle(id, BatchEnded{}, now());
        } else {
            const auto position = waiting.front();
            waiting.erase(waiting.begin());
            begin_case(process, position);
            scheduler.handle(id, CaseBegan{position}, now());
        }
    }

    void begin_case(Process& process, std::size_t position) {
        const auto& spec = suites[process.batch.suite].cases[position];
        const bool is_first_time = executed_.emplace(process.batch.suite, position).second;
        const bool was_first = !std::exchange(process.began_any, true);
        const bool has_company = running_.size() > 1;
        const bool starts_cuda = cards > 0 && was_first;
        Attempt attempt{.status = process.residue.execute(spec.nature, is_first_time, has_company),
                        .duration = spec.duration + (starts_cuda ? 300ms : 0ms),
                        .device = cards > 0 ? std::optional(0UZ) : std::nullopt,
                        .started_cuda = starts_cuda};
        if (is_failure(attempt.status))
            attempt.failures.add(
                {.file = "a.cu", .line = spec.line != 0 ? spec.line : 100 + static_cast<int>(position)});
        if (attempt.status == Status::faulted) {
            attempt.fault = {.code = 700};
            if (process.batch.purpose == Purpose::diagnosis)
                attempt.fault = {.code = 700, .kernel = "k", .block = Dim3{}};
        }
        process.due = elapsed + attempt.duration;
        const bool is_crowded = spec.nature == Nature::needs_room && has_company;
        process.in_flight = {
            .position = position, .attempt = attempt, .was_first = was_first, .crowding = {.is_plain = is_crowded}};
    }

    std::map<BatchId, Process> running_;
    std::set<std::pair<std::size_t, std::size_t>> executed_;
};

} // namespace testd
