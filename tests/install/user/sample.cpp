// A user's test, which needs gputest's headers and no CUDA.

#include <gputest/tolerance.hpp>
#include <gtest/gtest.h>

#include <fstream>
#include <string>

TEST(Sample, Passes) { EXPECT_TRUE(gputest::near(0.1 + 0.2, 0.3, gputest::ulps(1))); }

TEST(Sample, Fails) { EXPECT_TRUE(gputest::near(0.1 + 0.2, 0.3, gputest::ulps(0))); }

TEST(Sample, LoadsNoneOfTheDriversLibraries) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        const bool foreign = line.find("/lib/gpu-testd/") != std::string::npos;
        EXPECT_TRUE(!foreign || line.find("libgpu-testd-probe.so") != std::string::npos) << line;
    }
    EXPECT_EQ(std::getenv("LD_LIBRARY_PATH"), nullptr);
}
