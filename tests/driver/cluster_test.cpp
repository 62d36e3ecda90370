// The worklist under random losses of tasks, the planner's balance, and the spool's framing.

#include "fleet/parts.hpp"
#include "fleet/spool.hpp"
#include "fleet/worklist.hpp"
#include "plan/groups.hpp"
#include "process/fd.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// The suites "tied0" and "tied1" share a lock.
Plan random_plan(std::mt19937& random) {
    Plan plan;
    for (const auto* name : {"tied0", "a", "b", "tied1"}) {
        auto& planned = plan.suites.emplace_back(PlannedSuite{.suite = {.name = name}});
        if (planned.suite.name.starts_with("tied")) planned.suite.needs.locks = {"port"};
        for (auto left = 1 + (random() % 60); left > 0; --left)
            planned.cases.push_back({.index = plan.total(), .name = std::to_string(left)});
    }
    return plan;
}

constexpr std::size_t max_losses = 3;

/// Takes a part, passes its cases, and now and then is lost.
void play_task(Worklist& worklist, std::size_t task, std::mt19937& random, std::map<std::string, std::size_t>& tries) {
    const auto order = worklist.give(task);
    std::optional<std::string> died_in;
    std::size_t tied = 0;
    for (const auto& suite : order.suites) {
        tied += suite.name.starts_with("tied") ? 1 : 0;
        for (const auto& [index, position, name, history, group] : suite.cases) {
            EXPECT_LE(++tries[suite.name + "/" + name], max_losses + 1);
            if (!died_in && random() % 12 == 0) died_in = name;
            if (died_in) continue;
            CaseResult result{.index = index, .suite = suite.name, .name = name, .status = Status::passed};
            auto again = result;
            EXPECT_TRUE(worklist.accept(task, result));
            EXPECT_FALSE(worklist.accept(task, again));
        }
    }
    if (tied > 0) {
        EXPECT_GE(tries["tied1/1"], tries["tied0/1"]);
    }
    if (!died_in && random() % 4 == 0) died_in = "";
    if (died_in) worklist.lose(task, *died_in, max_losses, "lost");
    if (!died_in) worklist.finish(task);
}

TEST(Worklist, EveryCaseGetsOneVerdictAndBoundedTriesWhateverIsLost) {
    for (unsigned seed = 0; seed < 100; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        const auto plan = random_plan(random);
        std::vector<std::string> names;
        for (const auto& planned : plan.suites) {
            for (const auto& each : planned.cases) names.push_back(planned.suite.name + "/" + each.name);
        }
        std::multiset<std::size_t> verdicts;
        std::map<std::string, std::size_t> tries;
        Worklist worklist(plan, [&](const CaseResult& result) {
            EXPECT_EQ(names.at(result.index), result.suite + "/" + result.name);
            EXPECT_TRUE(result.status == Status::passed || tries[names[result.index]] == max_losses + 1);
            verdicts.insert(result.index);
        });
        worklist.divide(random() % 5);

        for (std::size_t task = 0; worklist.waiting() > 0; ++task) {
            play_task(worklist, task, random, tries);
        }
        EXPECT_EQ(verdicts.size(), names.size());
        EXPECT_EQ(std::set(verdicts.begin(), verdicts.end()).size(), names.size());
    }
}

TEST(Planner, LongPiecesAreSpreadAndShortOnesStayTogether) {
    const std::vector<Duration> few{10s, 9s, 8s, 7s};
    const auto parts = plan_parts(few, 2, Basis::history);
    EXPECT_EQ(std::set(parts.begin(), parts.end()), (std::set<Part>{{0, 3}, {1, 2}}));

    const auto halves = plan_parts(std::vector<Duration>(60, 1s), 2, Basis::history);
    ASSERT_EQ(halves.size(), 2U);
    EXPECT_EQ(halves[0].back(), 29U);
    EXPECT_EQ(halves[1].front(), 30U);
}

TEST(Planner, WithGuessedTimesEveryPartDrawsOnTheWholeRun) {
    const auto halves = plan_parts(std::vector<Duration>(60, 1s), 2, Basis::guess);
    ASSERT_EQ(halves.size(), 2U);
    for (const auto& half : halves) {
        EXPECT_EQ(half.size(), 30U);
        EXPECT_GT(half.back() - half.front(), 50U);
    }
}

TEST(Groups, FixturesTieSuitesOnlyWherePartsShareFiles) {
    const std::vector<Suite> suites{{.name = "up", .ties = {.sets_up = {"db"}}},
                                    {.name = "user", .ties = {.after = {"up"}, .fixtures = {"db"}}},
                                    {.name = "writer"},
                                    {.name = "reader", .ties = {.after = {"writer", "unknown"}}}};
    const auto apart = tied_groups(suites, Parts::share_nothing);
    EXPECT_TRUE(!apart[0] && !apart[1] && apart[2] && apart[2] == apart[3]);
    const auto shared = tied_groups(suites, Parts::share_files);
    EXPECT_TRUE(shared[0] && shared[0] == shared[1] && shared[2] == shared[3] && shared[0] != shared[2]);
}

TEST(Channel, AMessageIsHandedOverOnlyOnceItIsWhole) {
    const OwnedSpool spool(std::filesystem::temp_directory_path());
    auto writer = spool.reports(0);
    writer.create();
    for (const auto* message : {"first", "second"}) writer.add(message);
    writer.flush();
    const auto whole = read_file(spool.folder() / "0.reports");

    auto reader = spool.reports(0);
    std::vector<std::string> received;
    const auto receive = [&](const std::string& contents) {
        spool.write("0.reports", contents);
        reader.receive([&](std::string_view message) { received.emplace_back(message); });
        return received.size();
    };
    const auto cut = whole.substr(0, whole.size() - 3);
    EXPECT_EQ(receive(cut), 1U);
    EXPECT_EQ(receive(cut + std::string(3, '\0')), 1U);
    EXPECT_EQ(receive(whole), 2U);
    EXPECT_EQ(received.back(), "second");
}

} // namespace
} // namespace testd
