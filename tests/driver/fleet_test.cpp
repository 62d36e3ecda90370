// The coordinator under random losses of hosts and of itself, the choice of lots, and the framing of messages.

#include "fleet/coordinator.hpp"
#include "fleet/slurm.hpp"
#include "process/fd.hpp"

#include <gtest/gtest.h>

#include <random>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// "tied0" and "tied1" share a lock, and "b" needs a fixture.
Plan random_plan(std::mt19937& random) {
    Plan plan;
    for (const std::string name : {"tied0", "up", "a", "b", "down", "tied1"}) {
        auto& [suite, cases, uses_gpu] = plan.suites.emplace_back(PlannedSuite{.suite = {.name = name}});
        if (name.starts_with("tied")) suite.needs.locks = {"port"};
        if (name == "up") suite.ties.sets_up = {"data"};
        if (name == "b") suite.ties.fixtures = {"data"};
        if (name == "down") suite.ties.cleans_up = {"data"};
        for (auto left = name == "up" || name == "down" ? 1 : 1 + (random() % 40); left > 0; --left)
            cases.push_back({.index = plan.total(), .name = name + "." + std::to_string(left)});
    }
    return plan;
}

/// Hosts that take turns at one case each.
class Trial {
public:
    Trial(unsigned seed, Parts parts) : random_(seed), parts_(parts) {
        plan = random_plan(random_);
        start_coordinator();
        coordinator_->begin(plan, {});
        while (hosts_.size() < 3) add_host();
    }

    /// One step in `odds` loses its host, and as many restart the coordinator. A host also dies in `killer`.
    void play(unsigned odds, const std::string& killer = "") {
        while (!coordinator_->is_done()) {
            const auto host = std::next(hosts_.begin(), static_cast<std::ptrdiff_t>(random_() % hosts_.size()));
            auto& [id, queue] = *host;
            now_ += 1ms;
            if (random_() % odds == 1) restart();
            if (queue.empty()) {
                take_lot(id, queue);
            } else if (random_() % odds == 1 || queue.front().name == killer) {
                lose(host);
            } else {
                answer(id, queue.front());
                queue.pop_front();
            }
        }
    }

    Plan plan;
    std::map<std::size_t, CaseResult> verdicts;
    std::size_t losses = 0;

private:
    using Hosts = std::map<HostId, std::deque<PlannedCase>>;

    void start_coordinator() {
        coordinator_.emplace(policy_, Terms{.parts = parts_}, [this](Event event) {
            auto* result = std::get_if<CaseResult>(&event);
            if (result == nullptr) return;
            EXPECT_TRUE(verdicts.emplace(result->index, *result).second) << result->name;
        });
    }

    void restart() {
        auto members = coordinator_->members();
        Worklist::Past past{{std::from_range, std::views::values(verdicts)}, coordinator_->worklist().setbacks()};
        start_coordinator();
        coordinator_->resume(plan, {}, std::move(members), std::move(past));
    }

    void add_host() {
        hosts_[next_id_];
        coordinator_->welcome(next_id_++, {.machine = {.host = "box"}, .listing_time = 5s});
    }

    void take_lot(HostId id, std::deque<PlannedCase>& queue) {
        coordinator_->take(id, PartDone{}, now_);
        if (!coordinator_->employ(id, now_)) return;
        std::set<std::string> suites;
        for (const auto& suite : coordinator_->assignment(id).suites) {
            suites.insert(suite.name);
            queue.append_range(suite.cases);
        }
        if (suites.contains("b") && parts_ == Parts::share_nothing) {
            EXPECT_TRUE(suites.contains("up") && suites.contains("down"));
        }
        const auto holds_lock = [](const auto& host) {
            return std::ranges::any_of(host.second, [](const auto& each) { return each.name.starts_with("tied"); });
        };
        EXPECT_LE(std::ranges::count_if(hosts_, holds_lock), 1);
    }

    void answer(HostId id, const PlannedCase& planned) {
        const CaseResult result{.index = planned.index, .status = Status::passed, .attempts = {{.duration = 30ms}}};
        for (int twice = 0; twice < 2; ++twice) coordinator_->take(id, result, now_);
    }

    void lose(Hosts::iterator host) {
        const auto [id, queue] = *host;
        hosts_.erase(host);
        ++losses;
        coordinator_->lose(id, "lost", true);
        const auto before = verdicts.size();
        answer(id, queue.front());
        EXPECT_EQ(verdicts.size(), before) << "a late answer was taken";
        add_host();
    }

    std::mt19937 random_;
    Parts parts_;
    Policy policy_;
    std::optional<Coordinator> coordinator_;
    Hosts hosts_;
    HostId next_id_ = 0;
    Duration now_{};
};

TEST(Coordinator, EveryCaseGetsOneVerdictWhateverIsLost) {
    for (unsigned seed = 0; seed < 100; ++seed) {
        SCOPED_TRACE(seed);
        const auto parts = seed % 2 == 0 ? Parts::share_nothing : Parts::share_files;
        Trial trial(seed, parts);
        trial.play(15);
        EXPECT_EQ(trial.verdicts.size(), trial.plan.total());
        const auto otherwise = parts == Parts::share_nothing ? Status::crashed : Status::not_run;
        for (const auto& [index, result] : trial.verdicts)
            EXPECT_TRUE(result.status == Status::passed || result.status == otherwise) << result.name;
    }
}

TEST(Coordinator, ACaseThatTakesDownItsHostsCostsTwoAndNoOtherIsBlamed) {
    for (unsigned seed = 0; seed < 30; ++seed) {
        SCOPED_TRACE(seed);
        Trial trial(seed, Parts::share_nothing);
        const auto& cases = trial.plan.suites[seed % 2 == 0 ? 2 : 5].cases;
        const auto killer = cases[seed % cases.size()].name;
        trial.play(1, killer);
        EXPECT_EQ(trial.losses, 2U);
        EXPECT_EQ(trial.verdicts.size(), trial.plan.total());
        for (const auto& [index, result] : trial.verdicts)
            EXPECT_EQ(result.status, result.name == killer ? Status::crashed : Status::passed) << result.name;
    }
}

/// A suite that must not be split loses a host in each of those cases, which are counted from 0.
std::vector<Status> verdicts_after_losses(const std::vector<std::size_t>& losses) {
    Plan plan{{{.suite = {.name = "whole", .split = false}}}};
    for (std::size_t index = 0; index < 9; ++index)
        plan.suites[0].cases.push_back({.index = index, .name = std::to_string(index), .history = {.duration = 1s}});
    std::vector<Status> verdicts(plan.total(), Status::not_run);
    Worklist worklist(plan, Parts::share_nothing, [&](const CaseResult& each) { verdicts[each.index] = each.status; });
    for (HostId host = 0; host <= losses.size(); ++host) {
        for (const auto index : worklist.give(host, {})) {
            if (host < losses.size() && index == losses[host]) break;
            CaseResult result{.index = index, .status = Status::passed};
            worklist.accept(host, result);
        }
        worklist.lose(host, {.host = std::to_string(host)});
    }
    return verdicts;
}

TEST(Worklist, OnlyTwoLossesInOneCaseBlameIt) {
    std::vector expected(9, Status::passed);
    EXPECT_EQ(verdicts_after_losses({2, 6}), expected);
    EXPECT_EQ(verdicts_after_losses({6, 2}), expected);
    expected[6] = Status::crashed;
    EXPECT_EQ(verdicts_after_losses({6, 6}), expected);
    EXPECT_EQ(verdicts_after_losses({6, 2, 6}), expected);
}

Pile full_pile(const std::vector<Weight>& pieces) {
    Pile pile(pieces, 1s);
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) pile.put(piece);
    return pile;
}

TEST(Pile, LongPiecesGoFirstAndShortOnesStayTogether) {
    std::vector<Weight> pieces(240, {1s});
    pieces[100] = {30s};
    pieces[200] = {60s};
    auto pile = full_pile(pieces);
    EXPECT_EQ(pile.take({.work = 10s}), std::vector{200UZ});
    EXPECT_EQ(pile.take({.work = 33s}), (std::vector{100UZ, 0UZ, 1UZ, 2UZ}));
    EXPECT_EQ(pile.work(), 235s);
}

TEST(Pile, AHostWithSeveralLanesGetsWorkForAllBesideALongPiece) {
    std::vector<Weight> pieces(24, {1s});
    pieces[5] = {4s};
    EXPECT_EQ(full_pile(pieces).take({.work = 3s, .width = 3}).size(), 9U);
}

TEST(Pile, WithGuessedTimesALotDrawsOnTheWholeRunAndGuessesImprove) {
    auto pile = full_pile(std::vector<Weight>(240, {.guessed = 1}));
    const auto lot = pile.take({.work = 24s, .stretches = 12});
    EXPECT_EQ(lot.size(), 24U);
    EXPECT_GT(std::ranges::max(lot) - std::ranges::min(lot), 200U);
    pile.learn(100ms);
    EXPECT_EQ(pile.take({.work = 5s}).size(), 50U);
    EXPECT_EQ(pile.take({.work = 5s, .most_guessed = 7}).size(), 7U);
}

TEST(Slurm, OnlyAReasonThatWaitingCannotMendEndsTheRun) {
    for (const auto* reason :
         {"QOSMinGRES", "QOSMaxGRESPerNode", "AssocMaxGRESPerJob", "InvalidAccount", "PartitionNodeLimit"})
        EXPECT_TRUE(TaskState("PENDING", reason).cannot_start()) << reason;
    for (const auto* reason : {"Resources", "Priority", "QOSMaxGRESPerUser", "AssocGrpGRES", "JobHeldUser"})
        EXPECT_FALSE(TaskState("PENDING", reason).cannot_start()) << reason;
}

TEST(Messages, AnyBytesComeBack) {
    for (const std::string& text : {std::string("\xff\0x", 3), std::string("\x01mark"), std::string("\u00e9 \ufffd")}) {
        const auto back = unpack<Report>(pack(Report(CaseResult{.name = text, .attempts = {{.log = text}}})));
        EXPECT_EQ(std::get<CaseResult>(back).name, text);
        EXPECT_EQ(std::get<CaseResult>(back).attempts.at(0).log, text);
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
