// Plants breaks, fixes, flakes and steps in random git histories, and stores their runs in random order, with retries.
#include "store/history.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bitset>
#include <filesystem>
#include <random>

namespace testd {
namespace {

constexpr std::size_t commit_count = 40;
constexpr std::size_t breaking_cases = 5;

using Commits = std::bitset<commit_count>;

std::string hash_of(std::size_t commit) { return fmt::format("{:040}", commit); }
std::size_t number_of(const std::string& hash) { return std::stoul(hash); }

/// Commits are numbered so that parents come first.
struct Repository {
    explicit Repository(std::mt19937& random) {
        std::vector<std::size_t> tips{0};
        add(0, {}, random);
        while (commits.size() < commit_count) {
            if (random() % 6 == 0) tips.push_back(tips.front());
            const auto branch = random() % 2 == 0 ? 0 : random() % tips.size();
            std::vector parents{tips[branch]};
            const auto merged = tips[branch == 0 ? random() % tips.size() : 0];
            if (random() % 3 == 0 && !ancestors[tips[branch]][merged]) parents.push_back(merged);
            tips[branch] = commits.size();
            add(branch, parents, random);
        }
    }

    /// Clocks are wrong: a commit may seem as old as its parent, or older.
    void add(std::size_t branch, const std::vector<std::size_t>& parents, std::mt19937& random) {
        const auto number = commits.size();
        auto& commit =
            commits.emplace_back(hash_of(number), Timestamp(std::chrono::seconds(1000 + number + (random() % 8))));
        auto& own = ancestors.emplace_back(Commits().set(number));
        for (const auto parent : parents) {
            commit.parents.push_back(hash_of(parent));
            own |= ancestors[parent];
        }
        branches.push_back(branch == 0 ? "main" : fmt::format("topic-{}", branch));
        if (branch == 0) on_main.push_back(number);
    }

    /// `commit` itself if it has none.
    std::size_t some_descendant(std::size_t commit, std::mt19937& random) const {
        std::vector<std::size_t> all;
        for (auto later = commit + 1; later < commit_count; ++later) {
            if (ancestors[later][commit]) all.push_back(later);
        }
        return all.empty() ? commit : all[random() % all.size()];
    }

    std::vector<Commit> commits;
    std::vector<Commits> ancestors; ///< Each is among its own.
    std::vector<std::string> branches;
    std::vector<std::size_t> on_main;
};

/// A case is broken from one commit until another, and perhaps again from a third.
struct Spells {
    std::size_t broke = 0;
    std::optional<std::size_t> mended;
    std::optional<std::size_t> broke_again;

    /// The commit that is at fault, in a source that has those.
    [[nodiscard]] std::optional<std::size_t> culprit(const Commits& source) const {
        if (broke_again && source[*broke_again]) return broke_again;
        return source[broke] && !(mended && source[*mended]) ? std::optional(broke) : std::nullopt;
    }
};

enum class Testing : std::uint8_t { every_commit, shallow_clones, some_commits };

class Planted {
public:
    Planted(unsigned seed, Testing testing) : random_(seed), testing_(testing), git_(random_) {
        for (auto& each : spells_) {
            each.broke = 1 + (random_() % (commit_count - 1));
            if (const auto next = git_.some_descendant(each.broke, random_); next != each.broke) each.mended = next;
            // With commits left out, two spells could look like one.
            if (!each.mended || testing == Testing::some_commits) continue;
            if (const auto next = git_.some_descendant(*each.mended, random_); next != each.mended)
                each.broke_again = next;
        }
        for (std::size_t commit = 0; commit < commit_count; ++commit)
            tested_[commit] = testing != Testing::some_commits || random_() % 2 == 0;
        const auto& main = git_.on_main;
        slow_from_ = main[main.size() / 2];
        flakes_at_ = main[1 + (random_() % (main.size() - 2))];
        tested_.set(flakes_at_);
        for (std::size_t end = 0; end < 4; ++end) tested_.set(main[end]).set(main[main.size() - 1 - end]);
    }

    void deliver(Store& store) {
        std::vector<RunReport> reports{report_of(flakes_at_, Status::failed)};
        for (std::size_t commit = 0; commit < commit_count; ++commit) {
            for (auto tries = tested_[commit] ? 1 + (random_() % 4 / 3) : 0; tries > 0; --tries)
                reports.push_back(report_of(commit, Status::passed));
        }
        std::ranges::shuffle(reports, random_);
        for (auto& report : reports) store.add_report(std::move(report), Origin::reported);
    }

    /// Returns how many failures there were.
    std::size_t check_marks(Store& store) const {
        std::size_t count = 0;
        for (const auto& run : store.runs({.limit = 1000})) {
            for (const auto& failure : marked_failures(store, run.id, 0, 100).items) {
                if (failure.index >= breaking_cases) continue;
                SCOPED_TRACE(fmt::format("case {} at commit {}", failure.index, number_of(run.provenance.commit)));
                check_mark(run, failure);
                ++count;
            }
        }
        return count;
    }

    static void check_flakes(Store& store) {
        const auto flaky = flakiest_cases(store, {.runs = 1000}).items;
        ASSERT_EQ(flaky.size(), 1);
        EXPECT_EQ(std::pair(flaky[0].latest.name, flaky[0].figures.flakes), std::pair(std::string("flaky"), 1UZ));
    }

    void check_step(Store& store) const {
        const auto steps = benchmark_trend(store, {.name = "timed"}).value().steps;
        const auto measured = git_.on_main | std::views::filter([&](auto commit) { return tested_[commit]; }) |
                              std::ranges::to<std::vector>();
        const auto first_slow = std::ranges::lower_bound(measured, slow_from_);
        ASSERT_EQ(steps.size(), 1);
        EXPECT_EQ(number_of(steps[0].commit), *first_slow);
        EXPECT_EQ(number_of(steps[0].previous_commit), *std::prev(first_slow));
    }

    void check_bases(Store& store) const {
        for (const auto& run : store.runs({.limit = 1000})) {
            const auto commit = number_of(run.provenance.commit);
            if (commit == 0) continue;
            const auto base = store.find_run(run_changes(store, {.run = run.id}).base).value();
            const auto base_commit = number_of(base.provenance.commit);
            ASSERT_TRUE(git_.ancestors[commit][base_commit]);
            for (auto between = base_commit + 1; between < commit; ++between)
                EXPECT_FALSE(tested_[between] && git_.ancestors[commit][between] &&
                             git_.ancestors[between][base_commit]);
        }
    }

private:
    RunReport report_of(std::size_t commit, Status flaky_status) {
        const auto& source = git_.ancestors[commit];
        RunReport report{
            .run = {.status = RunStatus::failed,
                    .provenance = {.project = "p", .commit = hash_of(commit), .branch = git_.branches[commit]}}};
        for (auto each = commit + 1; each-- > (testing_ == Testing::shallow_clones ? commit : 0);) {
            if (source[each]) report.run.provenance.commits.push_back(git_.commits[each]);
        }
        const auto add = [&](std::string name, Status status) {
            report.cases.push_back(
                {.suite = "s", .name = std::move(name), .status = status, .attempts = {{.status = status}}});
        };
        for (const auto& each : spells_)
            add(std::to_string(report.cases.size()), each.culprit(source) ? Status::failed : Status::passed);
        add("flaky", flaky_status);
        add("timed", Status::passed);
        const double time = (source[slow_from_] ? 1.2 : 1) * std::uniform_real_distribution(0.995, 1.005)(random_);
        report.cases.back().attempts[0].measurements = {{"time", time, "s", time, time, true}};
        return report;
    }

    void check_mark(const Run& run, const MarkedFailure& failure) const {
        const auto& spells = spells_.at(failure.index);
        const auto& source = git_.ancestors[number_of(run.provenance.commit)];
        const auto culprit = spells.culprit(source).value();
        const auto first_bad = number_of(failure.first_bad.commit);
        ASSERT_TRUE(source[first_bad] && git_.ancestors[first_bad][culprit]);
        EXPECT_EQ(failure.mark, failure.first_bad.run == run.id ? Mark::fresh : Mark::recurring);
        auto suspects = git_.ancestors[first_bad];
        for (std::size_t earlier = 0; earlier < first_bad; ++earlier) {
            if (!tested_[earlier] || !git_.ancestors[first_bad][earlier]) continue;
            EXPECT_FALSE(git_.ancestors[earlier][culprit]) << "commit " << earlier << " was bad before";
            if (!spells.culprit(git_.ancestors[earlier])) suspects &= ~git_.ancestors[earlier];
        }
        const auto last_good = number_of(failure.last_good.value().commit);
        EXPECT_TRUE(git_.ancestors[first_bad][last_good] && !spells.culprit(git_.ancestors[last_good]));
        EXPECT_EQ(failure.untested, suspects.count() - 1);
    }

    std::mt19937 random_;
    Testing testing_;
    Repository git_;
    std::array<Spells, breaking_cases> spells_;
    Commits tested_;
    std::size_t slow_from_ = 0;
    std::size_t flakes_at_ = 0;
};

class Ancestry : public testing::TestWithParam<Testing> {};

TEST_P(Ancestry, GivesThePlantedAnswersInWhateverOrderRunsArrive) {
    const char* wanted = std::getenv("SEEDS");
    const auto seeds = wanted != nullptr ? std::stoul(wanted) : 10;
    const auto folder = std::filesystem::path(testing::TempDir()) / std::to_string(std::random_device()());
    Store store(folder / "store.db");
    std::size_t failures = 0;
    for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
        SCOPED_TRACE(fmt::format("seed {}", seed));
        const Transaction undone(store.database(), Transaction::Mode::write);
        Planted planted(seed, GetParam());
        planted.deliver(store);
        failures += planted.check_marks(store);
        Planted::check_flakes(store);
        planted.check_step(store);
        planted.check_bases(store);
    }
    std::filesystem::remove_all(folder);
    EXPECT_GT(failures, 5 * seeds);
    RecordProperty("failures", std::to_string(failures));
}

INSTANTIATE_TEST_SUITE_P(Testing, Ancestry,
                         testing::Values(Testing::every_commit, Testing::shallow_clones, Testing::some_commits));

TEST(ForgedAncestry, WithACycleEndsEveryWalk) {
    const auto folder = std::filesystem::path(testing::TempDir()) / std::to_string(std::random_device()());
    Store store(folder / "store.db");
    const Commit one{"1", Timestamp(std::chrono::seconds(1)), {"2"}};
    const Commit two{"2", Timestamp(std::chrono::seconds(2)), {"1", "2"}};
    for (const auto& [commits, status] :
         {std::pair(std::vector{one, two}, Status::passed), {{two, one}, Status::failed}}) {
        const testd::Run run{.status = RunStatus::failed,
                             .provenance = {.project = "p", .commit = commits[0].id, .commits = commits}};
        store.add_report({run, {{.name = "a", .status = status, .attempts = {{.status = status}}}}}, Origin::reported);
    }
    const auto report = store.report(2).value();
    std::filesystem::remove_all(folder);
    EXPECT_EQ(report.failures.size(), 1);
    EXPECT_LE(report.run.provenance.commits.size(), 2);
}

} // namespace
} // namespace testd
