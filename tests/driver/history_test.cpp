// Flakes, steps and timelines; and what only C++ can reach of the store: the planner's history and migrations.

#include "analysis/history.hpp"

#include "analysis/steps.hpp"
#include "analysis/timeline.hpp"
#include "process/random.hpp"
#include "store/history.hpp"
#include "store/run_writer.hpp"
#include "store/schema.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// Each text has a letter a run, oldest first.
std::size_t flakes(std::string_view statuses, std::string_view commits, std::string_view branches = "mmmmmmmm",
                   bool modified = false) {
    std::vector<PastOutcome> outcomes;
    for (auto at = statuses.size(); at-- > 0;) {
        const auto status = static_cast<Status>(std::string_view(".sFxct~-").find(statuses[at]));
        outcomes.push_back({.commit = {commits[at]}, .modified = modified, .branch = {branches[at]}, .status = status});
    }
    return figures_of(outcomes).flakes;
}

TEST(Flakes, NeedMoreThanABreakAndItsMending) {
    EXPECT_EQ(flakes(".F.", "abc"), 0);
    EXPECT_EQ(flakes(".FF.FF.", "abcdefg"), 0);
    EXPECT_EQ(flakes(".F.x.", "abcde"), 2);
    EXPECT_EQ(flakes(".sF-.c.", "abcdefg"), 2);
    EXPECT_EQ(flakes("~~.", "abc"), 2);
}

TEST(Flakes, IncludeAFailureThatTheSameSourceThenPasses) {
    EXPECT_EQ(flakes("F.", "aa"), 1);
    EXPECT_EQ(flakes(".F", "aa"), 0);
    EXPECT_EQ(flakes(".F.", "aab"), 1);
    EXPECT_EQ(flakes("F.", "aa", "mm", true), 0);
}

TEST(Flakes, AreNotTheDifferenceBetweenBranches) { EXPECT_EQ(flakes(".F.F.F.", "abcdefg", "mtmtmtm"), 0); }

/// With 1% of noise, and a spike in one run of 25.
std::vector<TrendPoint> noisy(std::mt19937& random, std::size_t count,
                              const std::function<double(std::size_t)>& level) {
    std::vector<TrendPoint> points(count);
    for (std::size_t at = 0; at < count; ++at)
        points[at].value = level(at) * std::lognormal_distribution(0.0, 0.01)(random) * (random() % 25 == 0 ? 1.5 : 1);
    return points;
}

TEST(Steps, AreSeldomFoundInNoiseAndNearlyAlwaysAtAChange) {
    constexpr int trials = 400;
    int false_alarms = 0;
    int found = 0;
    for (int seed = 0; seed < trials; ++seed) {
        std::mt19937 random(static_cast<unsigned>(seed));
        false_alarms += find_steps(noisy(random, 6 + (random() % 95), [](auto) { return 1; })).empty() ? 0 : 1;
        const auto steps = find_steps(noisy(random, 60, [](auto at) { return at < 40 ? 1 : 1.05; }));
        found += steps.size() == 1 && steps[0].point >= 38 && steps[0].point <= 42 ? 1 : 0;
    }
    EXPECT_LE(false_alarms, trials * 2 / 100);
    EXPECT_GE(found, trials * 97 / 100);
}

std::vector<std::size_t> steps_in(std::string_view levels) {
    std::vector<TrendPoint> points;
    for (const char level : levels) points.push_back({.value = level == '?' ? 500.0 : level, .doubtful = level == '?'});
    std::vector<std::size_t> places;
    for (const auto& step : find_steps(points)) places.push_back(step.point);
    return places;
}

TEST(Steps, LastThreeRunsAndPassTheLeastEffect) {
    using Places = std::vector<std::size_t>;
    EXPECT_EQ(steps_in("aaaaaaaazz"), Places{});
    EXPECT_EQ(steps_in("aaaaaaaazzz"), Places{8});
    EXPECT_EQ(steps_in("aaaaazzzzaaaaa"), (Places{5, 9}));
    EXPECT_EQ(steps_in("aaaaaaaaaabbbbbbbbbb"), Places{});
    EXPECT_EQ(steps_in("aaaa????aaaa?zzz"), Places{13});
    EXPECT_EQ(steps_in(""), Places{});
}

TEST(Steps, StayWhereTheyAreBesideASpike) {
    using Places = std::vector<std::size_t>;
    EXPECT_EQ(steps_in("aaaaaaazazzzzzz"), Places{9});
    EXPECT_EQ(steps_in("zzzzzzzazaaaaaa"), Places{7});
}

TEST(Timeline, SharesEachMomentAmongItsChildrenAndAddsUpToTheRun) {
    RunReport report{.run = {.status = RunStatus::passed, .started_at = Timestamp{}, .finished_at = Timestamp(20s)}};
    report.children = {
        {.waited = 1s, .started = 1s, .ready = 2s, .first_case = 8s, .last_case = 12s, .exiting = 13s, .ended = 17s},
        {.child = 1, .purpose = Purpose::alone, .waited = 15s, .started = 15s, .ended = 19s}};
    report.cases = {{.attempts = {{.started = 8s, .duration = 1s}}}, {.attempts = {{.started = 10s, .duration = 2s}}}};
    const auto timeline = timeline_of(report);
    const auto seconds = timeline.phases | std::views::transform([](auto each) { return each.time / 1s; });
    // waiting, start, setup, cases, reruns, teardown, exit, outside
    EXPECT_EQ(std::ranges::to<std::vector>(seconds), (std::vector<std::int64_t>{1, 1, 7, 3, 3, 1, 3, 1}));
    ASSERT_EQ(timeline.advice.size(), 1);
    EXPECT_TRUE(timeline.advice[0].starts_with("7.00 s went to set-up"));
}

TEST(Timeline, SaysWhenFaultsMadeCudaStartAgainAndAgain) {
    for (const auto status : {Status::faulted, Status::failed}) {
        RunReport report{.run = {.status = RunStatus::failed, .started_at = Timestamp{}, .finished_at = Timestamp(6s)}};
        for (std::size_t child = 0; child < 6; ++child) {
            const Duration start = std::chrono::seconds(child);
            report.children.push_back({.child = child, .started = start, .ended = start + 1s});
            report.cases.push_back(
                {.attempts = {{.status = status, .started = start, .duration = 1s, .child = child}}});
        }
        const auto advice = timeline_of(report).advice;
        EXPECT_EQ(advice.size() == 1 && advice[0].contains("again after 6 faults"), status == Status::faulted);
    }
}

class InStore : public testing::Test {
public:
    RunId add_run(std::vector<CaseResult> results, RunRequest request = {}) {
        Store store(path);
        request.filing.project = "p";
        latest = store.create_run(request);
        std::vector<Event> events{Plan{{{{.name = "s", .path = random_hex()}, {{.name = "a"}, {.name = "b"}}}}}};
        events.insert(events.end(), results.begin(), results.end());
        RunWriter(store, latest).write(events);
        store.finish_run(latest, {RunStatus::passed});
        return latest;
    }

    RunId latest = 0;
    std::filesystem::path folder = std::filesystem::path(testing::TempDir()) / random_hex();
    std::string path = folder / "store.db";

protected:
    void TearDown() override { std::filesystem::remove_all(folder); }
};

CaseResult holding(std::uint64_t bytes) {
    return {.status = Status::passed, .attempts = {{.status = Status::passed, .gpu_memory = bytes}}};
}

TEST_F(InStore, ThePlannerGetsTheLatestKnownPeakAndTheNeedOfACard) {
    auto needy = holding(0);
    needy.index = 1;
    needy.needs_card = true;
    const auto first = add_run({holding(9ULL << 32U), needy});
    add_run({holding(700)});
    add_run({holding(0)});
    add_run({holding(5000)}, {.policy = {.sanitizer = Sanitizer::memcheck}});

    Store store(path);
    const auto cases = store.histories({{.name = "s"}}, RunRequest{.filing = {"p"}}).at(0).cases;
    EXPECT_EQ(cases.at("a").gpu_memory, 700);
    EXPECT_FALSE(cases.at("a").needs_card);
    EXPECT_TRUE(cases.at("b").needs_card);
    EXPECT_TRUE(store.histories({{.name = "s"}}, RunRequest{.filing = {"q"}}).at(0).cases.empty());
    const auto stored = store.report(first).value().cases;
    EXPECT_EQ(stored.at(0).attempts.at(0).gpu_memory, 9ULL << 32U);
    EXPECT_TRUE(stored.at(1).needs_card);
    EXPECT_EQ(store.database().integer("SELECT count(*) FROM details WHERE run_id = ?", first), 1);
}

TEST_F(InStore, ACachedCaseAddsNothingAndErasesNothing) {
    auto learned = holding(700);
    learned.attempts[0].duration = 2s;
    learned.runs_alone = learned.needs_card = true;
    const auto first = add_run({learned});
    const auto second = add_run({{.status = Status::passed, .cached_from = first, .cached_from_uid = "u"}});
    Store store(path);
    const auto known = store.histories({{.name = "s"}}, RunRequest{.filing = {"p"}}).at(0).cases.at("a");
    EXPECT_EQ(std::tuple(known.duration, known.gpu_memory, known.runs_alone, known.needs_card),
              std::tuple(2s, 700, true, true));
    const auto report = store.report(second).value();
    EXPECT_EQ(std::tuple(report.run.cached, report.cases[0].cached_from, report.cases[0].attempts.size()),
              std::tuple(1, first, 0));
    EXPECT_EQ(case_record(store, {.name = "a"}).value().outcomes.size(), 1);
    EXPECT_TRUE(store.passed_lately("p", "s", "a", 1));
    EXPECT_FALSE(store.passed_lately("p", "s", "a", 2));
}

TEST_F(InStore, ATimelineHasEachChildWithItsWorstAttempt) {
    const Attempt passed{.status = Status::passed, .started = 1s, .duration = 1s, .child = 1};
    const Attempt faulted{.status = Status::faulted, .started = 2s, .duration = 3s, .child = 1, .device = 0};
    const Attempt again{
        .status = Status::faulted, .purpose = Purpose::alone, .started = 6s, .duration = 1s, .child = 2};
    const auto id = add_run({{.status = Status::passed, .attempts = {passed}},
                             {.index = 1, .status = Status::faulted, .attempts = {faulted, again}}});
    Store store(path);
    const auto children = timeline(store, id).children;
    const auto facts = [](const ChildSpan& span) {
        return std::tuple(span.life.purpose, span.life.started, span.life.ended, span.cases, span.status,
                          span.worst_case);
    };
    ASSERT_EQ(children.size(), 2);
    EXPECT_EQ(facts(children[0]), std::tuple(Purpose::first, 1s, 5s, 2, Status::faulted, 1));
    EXPECT_EQ(facts(children[1]), std::tuple(Purpose::alone, 6s, 7s, 1, Status::faulted, 1));
}

TEST_F(InStore, AMigrationComesAfterACopyAndIsWholeOrUndone) {
    const auto id = add_run({holding(1)});
    std::vector steps(migrations().begin(), migrations().end());
    const auto format = std::ssize(steps);
    steps.push_back("ALTER TABLE runs ADD COLUMN added DEFAULT 7");
    steps.push_back("DELETE FROM results; SELECT no_such_column");
    EXPECT_THROW(open_database(path, steps), StoreError);

    steps.pop_back();
    auto database = open_database(path, steps);
    EXPECT_EQ(database.integer("SELECT * FROM pragma_user_version"), format + 1);
    EXPECT_EQ(database.integer("SELECT sum(added) FROM results JOIN runs ON id = run_id"), 14);
    EXPECT_THROW(Store{path}, StoreError);
    EXPECT_EQ(Store(path + ".format-" + std::to_string(format)).report(id).value().cases.size(), 2);
}

TEST_F(InStore, ARunWhoseShardsNeverComeIsInterruptedAfterADay) {
    Store store(path);
    const testd::Run shard{.status = RunStatus::passed,
                           .request = {.selection = {.shard = {.count = 2, .key = "k"}}, .filing = {"p"}}};
    const auto id = store.add_report({shard, {holding(1)}}, Origin::reported).id;
    auto other = shard;
    other.request.selection.shard.key = "another";
    store.add_report({other, {holding(1)}}, Origin::reported);
    store.database().run("UPDATE shards SET arrived_at = arrived_at - 86400001 WHERE run_id = ?", id);
    store.recover();
    EXPECT_EQ(store.find_run(id).value().status, RunStatus::interrupted);
    EXPECT_EQ(store.find_run(id + 1).value().status, RunStatus::running);
}

} // namespace
} // namespace testd
