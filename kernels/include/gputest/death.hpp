// Expected deaths and device faults. The statement runs in a freshly executed child, so this process stays healthy.
#pragma once

#include "gputest/detail/death_child.hpp"
#include "gputest/detail/framework.hpp"

#include <regex.h>

#include <algorithm>

namespace gputest::detail {

inline std::string spell_fault(int cuda_error) {
    const auto names = find_fault(cuda_error);
    return std::string(names.description) + " (" + names.error + ")";
}

inline std::string spell_ending(int wait_status) {
    if (WIFSIGNALED(wait_status))
        return std::string("was killed by a signal (") + strsignal(WTERMSIG(wait_status)) + ")";
    return "exited with code " + std::to_string(WEXITSTATUS(wait_status));
}

/// What happened, for a test that wanted something else.
inline std::string spell_outcome(const death_outcome& outcome) {
    const auto [stage, cuda_error] = outcome.progress;
    if (stage == death_stage::not_reached)
        return "the child never reached the statement, and " + spell_ending(outcome.wait_status);
    if (stage == death_stage::cuda_failed) return "CUDA failed to start";
    if (cuda_error != 0) return "it faulted some other way: " + spell_fault(cuda_error);
    if (stage == death_stage::in_statement)
        return "it died some other way: the child " + spell_ending(outcome.wait_status);
    return stage == death_stage::threw ? "it survived, and threw an exception" : "it survived";
}

// Each `complaint` is empty if the child ended as was wanted.

inline std::string complaint(const death_outcome& outcome, fault kind) {
    const bool faulted = outcome.progress.stage > death_stage::in_statement && outcome.progress.cuda_error != 0;
    return faulted && outcome.progress.cuda_error == static_cast<int>(kind) ? "" : spell_outcome(outcome);
}

inline std::string complaint(const death_outcome& outcome, const std::string& pattern) {
    regex_t compiled;
    if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB | REG_NEWLINE) != 0) {
        return "the pattern is no regular expression: " + pattern;
    }
    const auto [stage, cuda_error] = outcome.progress;
    auto text = outcome.output + (cuda_error != 0 ? spell_fault(cuda_error) : "");
    std::replace(text.begin(), text.end(), '\0', ' ');
    const bool matches = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
    regfree(&compiled);

    const bool died = stage == death_stage::in_statement ? outcome.wait_status != 0 : cuda_error != 0;
    if (!died) return spell_outcome(outcome);
    // A loose pattern must not let a machine whose GPU is missing pass for the death that was meant.
    for (const auto* sign : {"cudaErrorNoDevice", "cudaErrorInsufficientDriver", "cudaErrorDevicesUnavailable",
                             "cudaErrorInitializationError", "no CUDA-capable device", "driver version is insufficient",
                             "is/are busy or unavailable"}) {
        if (text.find(sign) != std::string::npos && pattern.find(sign) == std::string::npos)
            return "CUDA failed to start";
    }
    return matches ? "" : spell_outcome(outcome) + ", with no output that matches " + pattern;
}

template <class Statement, class Wanted>
void expect_ending(const char* file, int line, const char* check, Statement statement, const Wanted& wanted) {
    auto identity = identify_case();
    const auto target = std::to_string(harness.deaths_in_case++) + " " + identity.name.front();
    if (const char* assigned = std::getenv(death_variable)) {
        // This is a child. It passes over the death tests before its own.
        if (target == assigned)
            die_in_child(statement, std::is_same_v<Wanted, fault> ? needs_cuda::yes : needs_cuda::no);
        return;
    }
    const auto outcome = run_death_child(std::move(identity.arguments), target);
    const auto what_happened = complaint(outcome, wanted);
    if (what_happened.empty()) return;
    constexpr std::size_t shown = 2000;
    const auto& output = outcome.output;
    const auto tail =
        output.empty() ? "" : "\n    output: " + output.substr(output.size() - std::min(shown, output.size()));
    report_failure(file, line, (std::string(check) + " failed\n    values: " + what_happened + tail).c_str());
}

} // namespace gputest::detail

// A launch such as `kernel<<<1, 32>>>()` has commas of its own, so the last argument is found by counting.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUTEST_DETAIL_SPLIT_2(a, last) [&] { a; }, last
#define GPUTEST_DETAIL_SPLIT_3(a, b, last) [&] { a, b; }, last
#define GPUTEST_DETAIL_SPLIT_4(a, b, c, last) [&] { a, b, c; }, last
#define GPUTEST_DETAIL_SPLIT_5(a, b, c, d, last) [&] { a, b, c, d; }, last
#define GPUTEST_DETAIL_SPLIT_6(a, b, c, d, e, last) [&] { a, b, c, d, e; }, last
#define GPUTEST_DETAIL_SPLIT_7(a, b, c, d, e, f, last) [&] { a, b, c, d, e, f; }, last
#define GPUTEST_DETAIL_SPLIT_8(a, b, c, d, e, f, g, last) [&] { a, b, c, d, e, f, g; }, last
// NOLINTEND(bugprone-macro-parentheses)
#define GPUTEST_DETAIL_NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define GPUTEST_DETAIL_SPLIT(...) \
    GPUTEST_JOIN(GPUTEST_DETAIL_SPLIT_, GPUTEST_DETAIL_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0))(__VA_ARGS__)

/// GPUTEST_EXPECT_DEATH(statement, pattern) passes if the statement ends the process with an error or faults the
/// device, and what it printed matches the POSIX extended regular expression.
#define GPUTEST_EXPECT_DEATH(...)                                                                  \
    ::gputest::detail::expect_ending(__FILE__, __LINE__, "GPUTEST_EXPECT_DEATH(" #__VA_ARGS__ ")", \
                                     GPUTEST_DETAIL_SPLIT(__VA_ARGS__))

/// GPUTEST_EXPECT_FAULT(statement, kind) passes if the statement leaves the device with that `gputest::fault`.
#define GPUTEST_EXPECT_FAULT(...)                                                                  \
    ::gputest::detail::expect_ending(__FILE__, __LINE__, "GPUTEST_EXPECT_FAULT(" #__VA_ARGS__ ")", \
                                     GPUTEST_DETAIL_SPLIT(__VA_ARGS__))
