// A session, fed with frames and endings and no process.

#include "host/session.hpp"
#include "model/event.hpp"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <csignal>

namespace testd {
namespace {

using namespace std::chrono_literals;
using probe::Kind;

/// Its report is a case's position before the case starts, its status before it ends, and "done".
class WordDecoder final : public Decoder {
public:
    void feed(std::string_view word, probe::Skipping /*skipping*/) override {
        findings.complete = word == "done";
        word_ = word;
    }
    std::optional<std::size_t> begin_case() override { return parse_number<std::size_t>(word_); }
    CaseReport end_case() override {
        const auto status = from_name<Status>(word_);
        return status ? CaseReport{.progress = CaseReport::Progress::decided, .status = *status} : CaseReport{};
    }
    void finish(const Exit& /*exit*/, std::string_view /*output*/) override {}

private:
    std::string word_;
};

class SessionTest : public testing::Test {
protected:
    void start(std::size_t rounds = 1) {
        work.cases.resize(3);
        session.emplace(Batch{.cases = {0, 1, 2}}, Session::Setup{.work = &work,
                                                                  .policy = &policy,
                                                                  .decoder = std::make_unique<WordDecoder>(),
                                                                  .run_start = now,
                                                                  .start = now,
                                                                  .is_checked = true,
                                                                  .rounds = rounds});
    }

    void send(Kind kind, std::string_view bytes = "", int value = 0) {
        Frame frame{.kind = kind, .value = value, .time = now, .bytes = bytes};
        session->on_frame(frame);
    }

    void begin(std::string_view position) {
        send(Kind::report, position);
        send(Kind::case_start);
    }

    void run(std::string_view position, std::string_view status = "passed", int cuda_error = 0) {
        begin(position);
        now += 1s;
        send(Kind::report, status);
        send(Kind::case_end, "", cuda_error);
    }

    /// The events since the last call, but for the starts of cases.
    std::string events() {
        std::vector<std::string> words;
        for (const auto& event : session->take_events()) {
            const Overloaded spell{[](const CaseFinished& done) {
                                       return fmt::format("{}:{}", done.position, name_of(done.attempt.status));
                                   },
                                   [](const Problem& problem) { return std::string(name_of(problem.kind)); },
                                   [](const CasesReturned&) { return std::string("returned"); },
                                   [](BatchYielded) { return std::string("yield"); },
                                   [](EndInDoubt) { return std::string("doubt"); },
                                   [](const auto&) { return std::string(); }};
            if (auto word = std::visit(spell, event); !word.empty()) words.push_back(std::move(word));
        }
        return fmt::to_string(fmt::join(words, " "));
    }

    std::string end(Exit exit = {}) {
        session->on_end({.exit = exit, .time = now});
        return events();
    }

    Workload work;
    Policy policy;
    Clock::time_point now{1h};
    std::optional<Session> session;
};

TEST_F(SessionTest, AProcessThatReachesItsEndLeavesNoDoubt) {
    start();
    for (const auto* position : {"0", "1", "2"}) run(position);
    send(Kind::report, "done");
    EXPECT_EQ(end(), "0:passed 1:passed 2:passed yield");
}

TEST_F(SessionTest, ABadExitIsAProblemUnlessAFailureMayAccountForIt) {
    for (const std::string_view status : {"passed", "failed"}) {
        start();
        for (const auto* position : {"0", "1"}) run(position);
        run("2", status);
        events();
        send(Kind::report, "done");
        EXPECT_EQ(end({.code = 1}), status == "passed" ? "teardown yield" : "doubt yield");
    }
}

TEST_F(SessionTest, ACrashIsTheCasesAndNoProblem) {
    start();
    run("0");
    begin("1");
    EXPECT_EQ(end({.signal = SIGSEGV}), "0:passed 1:crashed doubt yield");
}

TEST_F(SessionTest, AFaultYieldsTheOtherCasesBeforeTheProcessIsGone) {
    start();
    run("0", "passed", 700);
    EXPECT_EQ(events(), "0:faulted yield");
}

TEST_F(SessionTest, AChildThatIsCutShortFinishesItsCaseAndIsDismissedBeforeTheNext) {
    start();
    begin("0");
    session->cut_short();
    send(Kind::report, "passed");
    send(Kind::case_end);
    begin("1");
    send(Kind::ask);
    EXPECT_EQ(session->take_directives().orders, std::vector{probe::Order::stop});
    EXPECT_EQ(end(), "0:passed yield doubt yield");
}

TEST_F(SessionTest, TheLimitOfAWholeProgramIsNotRenewedByItsCases) {
    work.suite.limit = {.seconds = 2.5, .covers_unit = true};
    start();
    const auto deadline = now + 2500ms;
    run("0");
    run("1");
    begin("2");
    EXPECT_EQ(session->take_directives().deadline, deadline);
    session->on_timeout(false);
    EXPECT_EQ(end({.signal = SIGTERM}), "0:passed 1:passed 2:timed_out doubt yield");
}

TEST_F(SessionTest, ARepeatedCasePassesOnlyAfterItsLastRound) {
    start(2);
    for (const auto* position : {"0", "1", "2"}) run(position);
    EXPECT_EQ(events(), "");
    run("0");
    run("1", "failed");
    EXPECT_EQ(events(), "0:passed 1:failed");
}

TEST_F(SessionTest, AStoppedCaseIsNotBlamed) {
    start();
    begin("0");
    session->stop();
    EXPECT_EQ(end({.signal = SIGTERM}), "0:not_run doubt yield");
}

} // namespace
} // namespace testd
