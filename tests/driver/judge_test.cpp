// Which piece of evidence outranks which.

#include "host/judge.hpp"

#include <gtest/gtest.h>

namespace testd {
namespace {

constexpr int illegal_address = 700;
constexpr const char* c2h_output =
    "k.cu:3:\n    CHECK(a % 2 == f(1)) failed\n    block [1, 2, 3], thread [4, 5, 6]\n\n";

Attempt judged(Status reported, Evidence evidence) {
    evidence.report.progress = CaseReport::Progress::decided;
    evidence.report.status = reported;
    Attempt attempt;
    judge(std::move(evidence), attempt);
    return attempt;
}

const Expectation any_fault{.fault = 0};

TEST(Judge, AFaultOutranksWhateverTheFrameworkSaid) {
    for (const auto reported : {Status::passed, Status::skipped, Status::failed}) {
        EXPECT_EQ(judged(reported, {.cuda_error = illegal_address}).status, Status::faulted);
    }
}

TEST(Judge, ADeclaredFaultDoesNotExcuseAFailedAssertion) {
    EXPECT_EQ(judged(Status::failed, {.cuda_error = illegal_address, .expected = &any_fault}).status, Status::failed);
    EXPECT_EQ(judged(Status::passed, {.log = c2h_output, .cuda_error = 719, .expected = &any_fault}).status,
              Status::failed);
}

TEST(Judge, ADeclaredFaultIsNotMissedWhereItCouldNotBeSeenOrTheCaseSkipped) {
    EXPECT_EQ(judged(Status::passed, {.device_checked = false, .expected = &any_fault}).status, Status::passed);
    EXPECT_EQ(judged(Status::skipped, {.expected = &any_fault}).status, Status::skipped);
}

TEST(Judge, TextLikeADeviceCheckCountsOnlyWithItsTrap) {
    EXPECT_EQ(judged(Status::passed, {.log = c2h_output}).status, Status::passed);
    EXPECT_EQ(judged(Status::passed, {.log = c2h_output, .cuda_error = illegal_address}).status, Status::faulted);
    const auto failure = judged(Status::passed, {.log = c2h_output, .cuda_error = 719}).failures.kept.at(0);
    EXPECT_EQ(failure.expression, "a % 2 == f(1)");
    EXPECT_EQ(failure.thread, (Dim3{4, 5, 6}));
}

TEST(Judge, ASanitizerReportOutranksAPassAndASkip) {
    for (const auto reported : {Status::passed, Status::skipped}) {
        const auto attempt = judged(reported, {.log = "x\nsum.cpp:7:12: runtime error: signed integer overflow\n"});
        EXPECT_EQ(attempt.status, Status::failed);
        EXPECT_EQ(attempt.failures.kept.at(0).line, 7);
        EXPECT_EQ(judged(reported, {.log = "==\nSUMMARY: ThreadSanitizer: data race a.cpp:1\n"}).message,
                  "ThreadSanitizer: data race a.cpp:1");
    }
}

TEST(Judge, AnErrorMessageIsNoSanitizerReport) {
    EXPECT_EQ(judged(Status::passed, {.log = "caught: runtime error: x\na.cpp:3: runtime error: y"}).status,
              Status::passed);
}

TEST(Judge, ManyFailuresAreCountedAndFewKept) {
    Evidence evidence;
    for (int line = 1; line <= 1000; ++line) evidence.report.failures.add({.line = line});
    const auto failures = judged(Status::failed, evidence).failures;
    EXPECT_EQ(failures.kept.size(), 100U);
    EXPECT_EQ(failures.omitted, 900U);
}

} // namespace
} // namespace testd
