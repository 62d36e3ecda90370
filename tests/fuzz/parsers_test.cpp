// Replays inputs/: the fuzzer's seeds, and what it has found.

#include "parsers.hpp"
#include "process/fd.hpp"

#include <gtest/gtest.h>

#include <filesystem>

namespace testd::fuzz {
namespace {

TEST(Parsers, TakeTheirSeedsAndSurviveEveryInputCutShort) {
    for (const auto& [name, parser] : parsers()) {
        const auto folder = std::filesystem::path(FUZZ_INPUTS) / name;
        EXPECT_TRUE(accepts(name, read_file(folder / "seed"))) << name;
        for (const auto& file : std::filesystem::directory_iterator(folder)) {
            const auto bytes = read_file(file.path());
            for (auto size = std::ssize(bytes); size > 0; size -= 7) {
                ASSERT_NO_THROW(accepts(name, bytes.substr(0, size))) << file.path() << ", " << size << " bytes";
            }
        }
    }
}

} // namespace
} // namespace testd::fuzz
