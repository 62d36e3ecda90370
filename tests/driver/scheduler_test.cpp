// The scheduler's verdicts, held to what each project's own tool would say, and its use of lanes.

#include "world.hpp"

#include <random>

namespace testd {
namespace {

SuiteSpec many(std::size_t count, Spec spec, Arrangement arrangement = Arrangement::merged) {
    return {std::vector(count, spec), arrangement};
}

/// Whether the suite passes with the host to itself, in the processes that its own tool would give it.
bool passes_under_own_tool(const SuiteSpec& suite) {
    Residue residue;
    return std::ranges::all_of(suite.cases, [&](const Spec& spec) {
        if (suite.arrangement == Arrangement::merged) residue = {};
        return !is_failure(residue.execute(spec.nature, true, false)) && !residue.spoils_end;
    });
}

std::string describe(const SuiteSpec& suite) {
    const auto numbers =
        suite.cases | std::views::transform([](const Spec& spec) { return std::to_underlying(spec.nature); });
    return std::format("arranged as {}, with {}", std::to_underlying(suite.arrangement), numbers);
}

bool has(const SuiteSpec& suite, Nature nature) { return std::ranges::contains(suite.cases, nature, &Spec::nature); }

/// Half of the suites have only cases that pass in a process of their own, or nearly every one would be red.
void fill_at_random(World& world, std::mt19937& random) {
    const auto below = [&](std::size_t bound) { return random() % bound; };
    world.cards = below(3);
    world.keeps_card_busy = below(2) == 0;
    world.with_history = below(2) == 0;
    world.diagnoses = below(2) == 0;
    world.suites.resize(1 + below(3));
    for (auto& suite : world.suites) {
        suite.arrangement = static_cast<Arrangement>(below(3));
        suite.is_timed = below(12) == 0;
        if (suite.arrangement == Arrangement::split && !suite.is_timed) suite.workers = 2 * below(3);
        suite.cases.resize(1 + below(30));
        const auto natures = std::to_underlying(below(2) == 0 ? Nature::needs_room : Nature::faults) + 1U;
        const auto rarity = 1 + below(8);
        for (auto& spec : suite.cases) {
            spec = {static_cast<Nature>(below(rarity) == 0 ? below(natures) : 0), below(5) == 0 ? 700ms : 1ms,
                    static_cast<int>(below(3))};
        }
    }
}

void expect_one_verdict_each(const World& world) {
    std::size_t count = 0;
    for (const auto& suite : world.suites) count += suite.cases.size();
    ASSERT_TRUE(std::ranges::equal(world.results, std::views::iota(0UZ, count), {}, &CaseResult::index));
}

void for_each_seed(const std::function<void(World&, std::mt19937&)>& try_world) {
    for (unsigned seed = 0; seed < 1500 && !testing::Test::HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        World world;
        fill_at_random(world, random);
        try_world(world, random);
    }
}

TEST(Scheduler, AgreesWithTheProjectsOwnTool) {
    for_each_seed([](World& world, std::mt19937& random) {
        world.request.policy.repeat = random() % 4 == 0 ? 2 : 1;
        const std::size_t lanes = 1 + (random() % 6);
        world.run(lanes);
        ASSERT_NO_FATAL_FAILURE(expect_one_verdict_each(world));
        EXPECT_LE(world.most_at_once, lanes);
        for (const auto& [number, suite] : std::views::zip(std::views::iota(0UZ), world.suites)) {
            // A split was asked for, and may part a leak from the case that minds it.
            if (suite.arrangement == Arrangement::split && has(suite, Nature::leaks) && !passes_under_own_tool(suite) &&
                !has(suite, Nature::fails_end))
                continue;
            // Children that pull their cases may also bring the two together.
            if (suite.workers > 0 && has(suite, Nature::leaks) && !world.is_green(number)) continue;
            // Crowding can spoil the replay that would show merging to be the cause.
            if (suite.arrangement == Arrangement::merged && has(suite, Nature::needs_room) && !world.is_green(number))
                EXPECT_TRUE(has(suite, Nature::leaks) || !passes_under_own_tool(suite)) << "suite " << number;
            else
                EXPECT_EQ(world.is_green(number), passes_under_own_tool(suite))
                    << "suite " << number << " is " << describe(suite);
        }
    });
}

TEST(Scheduler, AFailureThatRetriesExcuseHidesNoCheckAtTheEnd) {
    for_each_seed([](World& world, std::mt19937& random) {
        world.request.policy.allow_flaky = true;
        world.run(1 + (random() % 6));
        ASSERT_NO_FATAL_FAILURE(expect_one_verdict_each(world));
        for (const auto& [number, suite] : std::views::zip(std::views::iota(0UZ), world.suites)) {
            const bool is_broken =
                has(suite, Nature::fails_end) || has(suite, Nature::fails) || has(suite, Nature::faults);
            EXPECT_FALSE(is_broken && world.is_green(number)) << "suite " << number;
        }
    });
}

TEST(Scheduler, AHaltAtAnyMomentLeavesOneVerdictEachAndNoFalsePass) {
    for_each_seed([](World& world, std::mt19937& random) {
        auto& policy = world.request.policy;
        policy.fail_fast = random() % 2 == 0;
        policy.repeat = 1 + (random() % 2);
        if (!policy.fail_fast) world.halt_after = std::chrono::milliseconds(random() % 4000);
        world.run(1 + (random() % 6));
        ASSERT_NO_FATAL_FAILURE(expect_one_verdict_each(world));
        const auto specs = world.suites | std::views::transform(&SuiteSpec::cases) | std::views::join;
        for (const auto& [result, spec] : std::views::zip(world.results, std::vector(std::from_range, auto(specs)))) {
            EXPECT_FALSE(result.status == Status::passed && spec.nature >= Nature::fails_once) << result.name;
            EXPECT_FALSE(result.status != Status::not_run && !is_failure(result.status) &&
                         spec.nature >= Nature::fails);
        }
    });
}

TEST(Scheduler, AFixturesUsersAndAllTheirRerunsLieBetweenItsSetUpAndItsCleanUp) {
    for_each_seed([](World& world, std::mt19937& random) {
        const auto users = world.suites.size();
        for (auto& suite : world.suites) suite.ties.fixtures = {"db"};
        const bool sets_up = random() % 4 != 0;
        world.suites.push_back({{{sets_up ? Nature::passes : Nature::fails}}, Arrangement::whole, {.sets_up = {"db"}}});
        world.suites.push_back({{{}}, Arrangement::whole, {.cleans_up = {"db"}}});
        world.run(1 + (random() % 6));
        ASSERT_NO_FATAL_FAILURE(expect_one_verdict_each(world));
        EXPECT_EQ(world.results.back().status, Status::passed);
        for (const auto& [first, end] : world.spans | std::views::take(users)) {
            EXPECT_EQ(first != Duration::max(), sets_up);
            EXPECT_GE(first, world.spans[users].second);
            EXPECT_LE(end, world.spans.back().first);
        }
    });
}

TEST(Scheduler, DoesNotRestartAChildThatRanNothing) {
    World world;
    world.suites = {many(3, {})};
    world.children_die_at_start = true;
    world.run(1);
    EXPECT_EQ(world.children, 1U);
    EXPECT_EQ(std::ranges::count(world.results, Status::not_run, &CaseResult::status), 3);
}

TEST(Scheduler, AHundredFailuresOfOneCauseCostOneRerun) {
    for (const auto arrangement : {Arrangement::whole, Arrangement::merged}) {
        World world;
        world.suites = {many(101, {Nature::fails, 1ms, 7}, arrangement)};
        world.suites[0].cases[0] = {};
        world.run(1);
        EXPECT_EQ(world.children, 2U);
        EXPECT_EQ(std::ranges::count(world.results, Status::failed, &CaseResult::status), 100);
        EXPECT_EQ(world.first_shown.at(1), 4ms) << "as soon as it has ended";
    }
}

TEST(Scheduler, FaultsOfOneCauseGetOneDiagnosis) {
    for (const auto arrangement : {Arrangement::whole, Arrangement::merged}) {
        World world;
        world.cards = 1;
        world.diagnoses = true;
        world.suites = {many(40, {}, arrangement)};
        for (auto& spec : world.suites[0].cases | std::views::drop(1) | std::views::stride(4))
            spec = {Nature::faults, 1ms, 7};
        world.run(4);
        EXPECT_EQ(world.children - world.children_for[Purpose::first], 1U);
        EXPECT_EQ(world.results[1].deciding_attempt().fault->kernel, "k");
    }
}

TEST(Scheduler, ManyFaultsCostLittleMoreThanAContextEach) {
    World world;
    world.cards = 1;
    world.suites = {many(200, {})};
    for (auto& spec : world.suites[0].cases | std::views::drop(1) | std::views::stride(4))
        spec = {Nature::faults, 25ms, 7};
    world.run(16);
    EXPECT_LE(world.children_for[Purpose::first], 56U);
    EXPECT_GE(world.most_at_once, 3U) << "one child's start overlaps the faults of others";
}

TEST(Scheduler, TwoReplaysServeEveryVictimOfALeak) {
    World world;
    world.suites = {many(101, {Nature::fails_after_leak})};
    world.suites[0].cases[0].nature = Nature::leaks;
    world.run(1);
    EXPECT_EQ(world.children_for[Purpose::alone], 200U);
    EXPECT_EQ(world.children_for[Purpose::replay], 2U);
    EXPECT_TRUE(world.is_green(0) && world.results.back().runs_alone);
}

TEST(Scheduler, ASuiteThatMergingBreaksTwiceIsMergedNoMore) {
    World world;
    world.suites = {many(60, {Nature::leaks})};
    for (auto& spec : world.suites[0].cases | std::views::drop(1) | std::views::stride(2))
        spec.nature = Nature::crashes_after_leak;
    world.run(1);
    EXPECT_TRUE(world.is_green(0));
    EXPECT_EQ(std::ranges::count(world.results, true, &CaseResult::runs_alone), 2);
}

class Lanes : public testing::TestWithParam<bool> {
protected:
    static void run(World& world, std::size_t cases, Duration each, Arrangement arrangement = Arrangement::merged) {
        world.suites = {many(cases, {Nature::passes, each}, arrangement)};
        world.with_history = GetParam();
        world.run(8);
    }
};

TEST_P(Lanes, AWholeUnitHasOneChildHoweverSlow) {
    World world;
    run(world, 48, 250ms, Arrangement::whole);
    EXPECT_EQ(world.children, 1U);
}

TEST_P(Lanes, ShortCasesOnACardStayInOneChild) {
    World world;
    world.cards = 1;
    run(world, 300, 2ms);
    EXPECT_EQ(world.children, 1U);
}

TEST_P(Lanes, ShortCasesOnTheHostNeedNoMoreThanAChildALane) {
    World world;
    run(world, 2000, 5us);
    EXPECT_EQ(world.children, GetParam() ? 1U : 8U);
}

TEST_P(Lanes, SlowCasesFillEveryLaneAndNoneRunsTwice) {
    World world;
    run(world, 48, 250ms);
    EXPECT_EQ(world.children_for[Purpose::end_check], 0U);
    EXPECT_LT(world.elapsed, 1550ms);
}

TEST_P(Lanes, SlowCasesThatLeaveTheCardIdleShareIt) {
    World world;
    world.cards = 1;
    run(world, 64, 2s);
    EXPECT_EQ(world.most_at_once, 8U);
    EXPECT_LT(world.elapsed, 32s) << "one child would take 128 s";
}

TEST_P(Lanes, CasesThatKeepACardBusyGetOneChildACard) {
    for (const std::size_t cards : {1U, 3U}) {
        World world;
        world.keeps_card_busy = true;
        world.cards = cards;
        run(world, 64, 2s);
        EXPECT_LE(world.most_at_once, cards + (cards > 1 && !GetParam() ? 1 : 0)) << "beside one replay, if it was cut";
        EXPECT_LT(world.elapsed, (128s / cards) + 10s);
    }
}

TEST_P(Lanes, WorkersThatCouldNotShortenTheRunAreNotStarted) {
    World world;
    world.suites = {many(100, {Nature::passes, 100ms}, Arrangement::split)};
    world.suites[0].workers = 8;
    world.suites[0].cases[0].duration = world.suites[0].cases[1].duration = 30s;
    world.with_history = GetParam();
    world.run(8);
    EXPECT_EQ(world.most_at_once, GetParam() ? 3U : 8U);
    EXPECT_LT(world.elapsed, GetParam() ? 30'100ms : 32s);
}

INSTANTIATE_TEST_SUITE_P(WithHistory, Lanes, testing::Bool());

} // namespace
} // namespace testd
