// The scheduler, driven by imitation children in simulated time.

#include "runner/scheduler.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace testd {
namespace {

using namespace std::chrono_literals;

enum class Nature : std::uint8_t {
    passes,
    skips,
    fails,
    crashes,
    hangs,
    faults,
    leaks,
    fails_after_leak,
    corrupts,
    crashes_after_corruption,
    fails_once,
};

struct Spec {
    Nature nature = Nature::passes;
    Duration duration = 1ms;
    bool host_only = false;
};

/// What a case leaves in its process.
struct Residue {
    bool leaked = false;
    bool corrupted = false;
};

Status execute(Nature nature, Residue& residue, bool first_ever) {
    residue.leaked = residue.leaked || nature == Nature::leaks;
    residue.corrupted = residue.corrupted || nature == Nature::corrupts;
    switch (nature) {
    case Nature::skips: return Status::skipped;
    case Nature::fails: return Status::failed;
    case Nature::crashes: return Status::crashed;
    case Nature::hangs: return Status::timed_out;
    case Nature::faults: return Status::faulted;
    case Nature::fails_after_leak: return residue.leaked ? Status::failed : Status::passed;
    case Nature::crashes_after_corruption: return residue.corrupted ? Status::crashed : Status::passed;
    case Nature::fails_once: return first_ever ? Status::failed : Status::passed;
    default: return Status::passed;
    }
}

/// The verdict of a process for this case alone.
Status reference(Nature nature) {
    Residue fresh;
    return execute(nature, fresh, false);
}

class World final : public Workers {
public:
    std::vector<std::vector<Spec>> suites;
    RunRequest request;
    bool on_gpu = false;
    bool keeps_card_busy = false;
    std::size_t cards = 1;
    bool with_history = false;
    std::optional<std::size_t> benchmark_suite;
    bool children_die_at_start = false;
    std::optional<Duration> halt_after;

    std::vector<CaseResult> results; ///< By index.
    std::vector<Problem> problems;
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> first_attempts;
    std::size_t children = 0;
    std::size_t most_at_once = 0;
    Duration elapsed{};

    void run(std::size_t lanes) {
        const auto plans = make_plans();
        Scheduler scheduler(plans, request, *this, [&](Event event) {
            if (auto* result = std::get_if<CaseResult>(&event)) results.push_back(std::move(*result));
            if (auto* problem = std::get_if<Problem>(&event)) problems.push_back(std::move(*problem));
        });
        scheduler.widen(lanes, on_gpu ? cards : 0);
        for (scheduler.dispatch(now()); !scheduler.done(); scheduler.dispatch(now())) {
            ASSERT_FALSE(running_.empty()) << "work is left, and nothing runs";
            ASSERT_LT(children, 10'000U) << "restarts make no progress";
            most_at_once = std::max(most_at_once, running_.size());
            const auto next =
                std::ranges::min_element(running_, {}, [](const auto& entry) { return entry.second.due; });
            elapsed = std::min(next->second.due, scheduler.may_split() ? elapsed + 5ms : Duration::max());
            if (elapsed == next->second.due) step(next->first, scheduler);
            if (halt_after && elapsed >= *halt_after) scheduler.halt("halted");
        }
        std::ranges::sort(results, {}, &CaseResult::index);
    }

    bool reserve(const Batch& /*batch*/) override { return true; }

    void start(BatchId id, const Batch& batch) override {
        const auto is_benchmark = [&](std::size_t suite) { return suite == benchmark_suite; };
        for (const auto& [other_id, other] : running_) {
            EXPECT_FALSE(is_benchmark(batch.suite) || is_benchmark(other.batch.suite)) << "a benchmark has company";
        }
        ++children;
        running_[id] = {.batch = batch, .due = elapsed + 2ms, .dead = children_die_at_start};
    }

    std::vector<std::size_t> take_back(BatchId id, std::size_t count) override {
        auto& cases = running_.at(id).batch.cases;
        std::vector taken(cases.end() - static_cast<std::ptrdiff_t>(std::min(count, cases.size())), cases.end());
        cases.resize(cases.size() - taken.size());
        return taken;
    }

    bool uses_gpu(BatchId id) override { return running_.at(id).has_context; }
    bool card_is_busy(BatchId /*id*/) override { return keeps_card_busy; }
    std::size_t idle_cards() override { return cards - std::min(cards, running_.size()); }
    bool may_diagnose() override { return false; }
    void release(std::size_t /*suite*/) override {}
    void stop(BatchId id) override { running_.at(id).dead = true; }

private:
    struct Process {
        Batch batch; ///< Holds the cases that have not begun.
        Duration due{};
        bool dead = false;
        bool has_context = false;
        std::optional<CaseFinished> in_flight;
        Residue residue;
    };

    [[nodiscard]] Clock::time_point now() const { return Clock::time_point(elapsed); }

    [[nodiscard]] std::vector<SuitePlan> make_plans() const {
        std::vector<SuitePlan> plans;
        std::size_t total = 0;
        for (const auto& specs : suites) {
            auto& plan = plans.emplace_back(SuitePlan{.first_index = total, .uses_gpu = on_gpu && with_history});
            plan.exclusive = plans.size() - 1 == benchmark_suite;
            for (const auto& spec : specs) {
                plan.selected.push_back(plan.cases.size());
                plan.cases.push_back({.name = "case " + std::to_string(total++)});
                plan.durations.push_back(with_history ? std::optional(spec.duration) : std::nullopt);
            }
        }
        return plans;
    }

    void step(BatchId id, Scheduler& scheduler) {
        auto& process = running_.at(id);
        auto& waiting = process.batch.cases;
        if (process.in_flight && !process.dead) {
            const auto status = process.in_flight->attempt.status;
            process.dead = is_failure(status) && status != Status::failed;
            scheduler.handle(id, *std::exchange(process.in_flight, {}), now());
            if (status == Status::faulted) scheduler.handle(id, BatchYielded{}, now());
        } else if (process.dead || waiting.empty()) {
            running_.erase(id);
            scheduler.handle(id, BatchEnded{}, now());
        } else {
            const auto index = waiting.front();
            waiting.erase(waiting.begin());
            begin_case(process, index);
            scheduler.handle(id, CaseBegan{index}, now());
        }
    }

    void begin_case(Process& process, std::size_t index) {
        const auto& spec = suites[process.batch.suite][index];
        const bool first_ever =
            process.batch.purpose == Purpose::first && first_attempts[{process.batch.suite, index}]++ == 0;
        const bool starts_cuda = on_gpu && !spec.host_only && !std::exchange(process.has_context, true);
        const auto duration = spec.duration + (starts_cuda ? 300ms : 0ms);
        process.due = elapsed + duration;
        process.in_flight = {index,
                             {.status = execute(spec.nature, process.residue, first_ever),
                              .duration = duration,
                              .device = process.has_context ? std::optional<std::size_t>(0) : std::nullopt,
                              .started_cuda = starts_cuda}};
    }

    std::map<BatchId, Process> running_;
};

/// Returns the natures of all its cases, in order.
std::vector<Nature> fill_at_random(World& world, std::mt19937& random) {
    const auto below = [&](std::size_t bound) { return random() % bound; };
    world.on_gpu = below(2) == 0;
    world.benchmark_suite = below(8);
    world.cards = 1 + below(3);
    world.with_history = below(2) == 0;
    world.request.isolation = below(10) == 0 ? Isolation::per_case : Isolation::automatic;
    std::vector<Nature> natures;
    world.suites.resize(1 + below(3));
    for (auto& specs : world.suites) {
        specs.resize(below(40));
        for (auto& spec : specs) {
            constexpr auto nature_count = static_cast<std::size_t>(Nature::fails_once) + 1;
            spec = {static_cast<Nature>(below(2) == 0 ? 0 : below(nature_count)), below(5) == 0 ? 700ms : 1ms,
                    below(3) == 0};
            natures.push_back(spec.nature);
        }
    }
    return natures;
}

void expect_one_verdict_each(const World& world, std::size_t count) {
    std::vector<std::size_t> expected(count);
    std::ranges::iota(expected, 0);
    std::vector<std::size_t> indices;
    std::ranges::transform(world.results, std::back_inserter(indices), &CaseResult::index);
    ASSERT_EQ(indices, expected);
}

void expect_reference_verdict(const CaseResult& result, Nature nature, std::size_t repeat) {
    if (nature == Nature::fails_once) {
        // In a child of its own, one failure is all that there is to see.
        const bool seen_once = result.attempts.size() == 1 && repeat == 1;
        EXPECT_EQ(result.status, seen_once ? Status::failed : Status::flaky) << result.name;
        return;
    }
    EXPECT_EQ(result.status, reference(nature)) << result.name;
    const bool ever_failed = std::ranges::any_of(result.attempts, is_failure, &Attempt::status);
    EXPECT_EQ(result.runs_alone, nature == Nature::fails_after_leak && ever_failed) << result.name;
}

TEST(Scheduler, GivesTheVerdictsOfAProcessPerCase) {
    for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        World world;
        const auto natures = fill_at_random(world, random);
        world.request.repeat = random() % 4 == 0 ? 2 : 1;
        const std::size_t lanes = 1 + (random() % 6);
        world.run(lanes);

        ASSERT_NO_FATAL_FAILURE(expect_one_verdict_each(world, natures.size()));
        bool any_corrupted = false;
        for (const auto& result : world.results) {
            const auto nature = natures[result.index];
            expect_reference_verdict(result, nature, world.request.repeat);
            any_corrupted = any_corrupted || (nature == Nature::crashes_after_corruption &&
                                              std::ranges::any_of(result.attempts, is_failure, &Attempt::status));
        }
        EXPECT_EQ(!world.problems.empty(), any_corrupted);
        EXPECT_LE(world.most_at_once, lanes);
        for (const auto& [which, count] : world.first_attempts) EXPECT_EQ(count, world.request.repeat);
    }
}

TEST(Scheduler, AHaltAtAnyMomentLeavesOneVerdictEachAndNoFalsePass) {
    for (unsigned seed = 0; seed < 1000 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        World world;
        const auto natures = fill_at_random(world, random);
        world.request.fail_fast = random() % 2 == 0;
        world.request.repeat = 1 + (random() % 2);
        if (!world.request.fail_fast) world.halt_after = std::chrono::milliseconds(random() % 4000);
        world.run(1 + (random() % 6));

        ASSERT_NO_FATAL_FAILURE(expect_one_verdict_each(world, natures.size()));
        for (const auto& result : world.results) {
            if (result.status != Status::passed) continue;
            EXPECT_EQ(reference(natures[result.index]), Status::passed);
            EXPECT_GE(result.attempts.size(), world.request.repeat);
        }
    }
}

TEST(Scheduler, DoesNotRestartAChildThatRanNothing) {
    World world;
    world.suites = {std::vector<Spec>(3)};
    world.children_die_at_start = true;
    world.run(1);
    EXPECT_EQ(world.children, 1U);
    EXPECT_EQ(std::ranges::count(world.results, Status::not_run, &CaseResult::status), 3);
}

TEST(Scheduler, OneReplayExplainsEveryVictimOfALeak) {
    World world;
    world.suites = {std::vector<Spec>(101, {Nature::fails_after_leak})};
    world.suites[0][0].nature = Nature::leaks;
    world.run(1);
    EXPECT_EQ(world.children, 1U + 100U + 1U);
}

TEST(Scheduler, ASuiteThatWasSpreadForTheHostIsGatheredWhenItUsesTheGpu) {
    World world;
    world.on_gpu = world.keeps_card_busy = true;
    world.suites = {std::vector<Spec>(200, {Nature::passes, 100ms})};
    world.suites[0][0] = {.duration = 1s, .host_only = true};
    world.run(8);
    const auto last_child = world.results.back().attempts.at(0).child;
    const auto child_of = [](const CaseResult& result) { return result.attempts.at(0).child; };
    EXPECT_GE(std::ranges::count(world.results, last_child, child_of), 200 - 8);
}

class Lanes : public testing::TestWithParam<bool> {
protected:
    static void run(World& world, std::size_t cases, Duration each) {
        world.suites = {std::vector<Spec>(cases, {Nature::passes, each})};
        world.with_history = GetParam();
        world.run(8);
    }
};

TEST_P(Lanes, ShortCasesStayInOneChild) {
    World host;
    run(host, 2000, 5us);
    EXPECT_EQ(host.children, 1U);

    World gpu;
    gpu.on_gpu = true;
    run(gpu, 300, 2ms);
    EXPECT_EQ(gpu.children, 1U);
}

TEST_P(Lanes, SlowCasesFillEveryLaneBeforeTheFirstOneEnds) {
    World world;
    run(world, 48, 250ms);
    EXPECT_EQ(world.children, 8U);
    EXPECT_LT(world.elapsed, 1550ms);
}

TEST_P(Lanes, SlowCasesThatLeaveTheCardIdleShareIt) {
    World world;
    world.on_gpu = true;
    run(world, 64, 2s);
    EXPECT_EQ(world.most_at_once, 8U);
    EXPECT_LT(world.elapsed, 32s) << "one child would take 128 s";
}

TEST_P(Lanes, CasesThatKeepACardBusyGetOneChildACard) {
    for (const std::size_t cards : {1U, 3U}) {
        World world;
        world.on_gpu = world.keeps_card_busy = true;
        world.cards = cards;
        run(world, 64, 2s);
        EXPECT_EQ(world.most_at_once, cards);
    }
}

INSTANTIATE_TEST_SUITE_P(WithHistory, Lanes, testing::Bool());

} // namespace
} // namespace testd
