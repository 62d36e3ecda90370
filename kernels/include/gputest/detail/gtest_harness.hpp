// The harness, on GoogleTest.
#pragma once

#include "gputest/detail/harness.hpp"

#include <gtest/gtest.h>

#include <string>

namespace gputest::detail {

/// GoogleTest ends a case quietly on this exception, taking its cause to be reported already.
[[noreturn]] inline void leave_gtest_case() {
    throw testing::AssertionException(
        {testing::TestPartResult::kFatalFailure, __FILE__, __LINE__, "the case was ended"});
}

inline void fail_in_gtest(const char* file, int line, const char* message, severity how) {
    using testing::TestPartResult;
    const auto type = how == severity::ends_case ? TestPartResult::kFatalFailure : TestPartResult::kNonFatalFailure;
    GTEST_MESSAGE_AT_(file, line, message, type);
    if (how == severity::ends_case) leave_gtest_case();
}

inline void skip_in_gtest(const char* reason) {
    [&] { GTEST_SKIP() << reason; }();
    leave_gtest_case();
}

inline void describe_gtest_case(word_sink add, void* name, void* arguments) {
    const auto* test = testing::UnitTest::GetInstance()->current_test_info();
    auto full_name = test != nullptr ? std::string(test->test_suite_name()) + "." + test->name() : "";
    add(name, full_name.c_str());
    for (auto& letter : full_name) letter = letter == ':' || letter == '-' ? '?' : letter;

    const auto given = testing::internal::GetArgvs();
    for (std::size_t index = 1; index < given.size(); ++index) add(arguments, given[index].c_str());
    add(arguments, ("--gtest_filter=" + full_name).c_str());
    for (const auto* flag : {"--gtest_output=", "--gtest_stream_result_to=", "--gtest_repeat=1"}) add(arguments, flag);
}

inline constexpr framework gtest_framework{fail_in_gtest, skip_in_gtest, describe_gtest_case};

class gtest_listener final : public testing::EmptyTestEventListener {
public:
    void OnTestStart(const testing::TestInfo& /*test*/) override { begin_case(gtest_framework); }
    void OnTestEnd(const testing::TestInfo& /*test*/) override { settle(); }
};

/// The last listener hears of a case's end first. Ours can still fail the case then, so it is added after all others.
class gtest_starter final : public testing::EmptyTestEventListener {
public:
    void OnTestProgramStart(const testing::UnitTest& /*all*/) override {
        harness.active = &gtest_framework;
        testing::UnitTest::GetInstance()->listeners().Append(new gtest_listener);
    }
    void OnTestProgramEnd(const testing::UnitTest& /*all*/) override { harness.active = nullptr; }
};

GPUTEST_SHARED inline const bool gtest_connected = [] {
    testing::UnitTest::GetInstance()->listeners().Append(new gtest_starter);
    return true;
}();

} // namespace gputest::detail
