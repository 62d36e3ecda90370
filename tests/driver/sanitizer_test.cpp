// The forms that compute-sanitizer's report takes.

#include "host/sanitizer_report.hpp"
#include "model/text.hpp"

#include <gtest/gtest.h>

namespace testd {
namespace {

SanitizerReport read(std::string_view lines) {
    std::string text = "========= COMPUTE-SANITIZER\n";
    for (const auto line : split(lines, '\n')) text.append("========= ").append(line).append("\n");
    return read_sanitizer_report(text);
}

TEST(SanitizerReport, NamesTheKernelAndTheInnermostLineInEveryForm) {
    for (const std::string frames : {
             "    at put(int *)+0xd0 in /my code/sum.cu:17\n        Device Frame: ns::sum(int *)+0x70 in sum.cu:30\n",
             "    at [clone ns::sum(int *)] put(int *)+0xd0 in /my code/sum.cu:17\n",
             "    at 0xd0 in /my code/sum.cu:17:put(int *)\n    Device Frame:sum.cu:30:ns::sum(int *) [0x70]\n",
         }) {
        const auto report = read("Invalid __global__ read of size 4 bytes\n" + frames +
                                 "    by thread (7,0,0) in block (3,2,1)\n    Address 0x7f01 is misaligned\n"
                                 "    Host Frame: main in host.cpp:9\n\nERROR SUMMARY: 1 error");
        ASSERT_EQ(report.findings.size(), 1U);
        const auto fault = report.findings[0].fault.value_or(Fault{});
        EXPECT_EQ(std::tie(fault.kernel, fault.file, fault.line), std::tuple("ns::sum(int *)", "/my code/sum.cu", 17));
        EXPECT_EQ(std::tie(fault.kind, fault.address), std::tuple("misaligned address", "0x7f01"));
        EXPECT_EQ(fault.block, (Dim3{3, 2, 1}));
    }
}

TEST(SanitizerReport, NamesTheKernelWithoutLineInformation) {
    for (const std::string frame : {"    at sum(int *)+0x50\n", "    at 0x50 in sum(int *)\n"}) {
        const auto report = read("Trace/breakpoint trap\n" + frame + "\nERROR SUMMARY: 1 error");
        const auto fault = report.findings.at(0).fault.value_or(Fault{});
        EXPECT_EQ(std::tie(fault.kernel, fault.file), std::tuple("sum(int *)", ""));
    }
}

TEST(SanitizerReport, AHazardThatIsOnlyAWarningCounts) {
    const auto report = read("Warning: Race reported between Write access at sum()+0xf0 in sum.cu:40\n"
                             "    and Read access at sum()+0x280 in sum.cu:46 [4 hazards]\n\n"
                             "RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)");
    EXPECT_EQ(report.findings.at(0).failure.line, 40);
    EXPECT_EQ(report.breakdown, "");
}

TEST(SanitizerReport, TellsAdviceAndBreakdownsFromFindings) {
    EXPECT_TRUE(read("Warning: something may be slow\n\nERROR SUMMARY: 0 errors").findings.empty());
    EXPECT_EQ(read("Target application terminated before first instrumented API call").breakdown, "");
    EXPECT_EQ(read("").breakdown, "compute-sanitizer ended with no summary");
    EXPECT_NE(read("Internal Sanitizer Error: a launch was not tracked\n\nERROR SUMMARY: 0 errors").breakdown, "");
    EXPECT_EQ(read("ERROR SUMMARY: 2 errors").findings.size(), 1U);
}

} // namespace
} // namespace testd
