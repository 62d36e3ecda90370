// What the driver makes of the files and processes around it.

#include "frameworks/executable.hpp"
#include "process/fd.hpp"
#include "process/identity.hpp"
#include "store/schema.hpp"

#include <gtest/gtest.h>
#include <linux/magic.h>

#include <random>

extern "C" int a_function_to_find() { return 0; }

namespace testd {
namespace {

Executable from_bytes(const std::string& bytes) {
    const auto file = make_memory_file(bytes);
    return Executable("/proc/self/fd/" + std::to_string(file.get()));
}

TEST(Executable, FindsConstantsAndFunctions) {
    const Executable self("/proc/self/exe");
    EXPECT_TRUE(self.takes_preload());
    EXPECT_TRUE(self.mentions({"a constant of this very program"}));
    EXPECT_FALSE(self.mentions({std::string(40, 'q')}));
    // The loader moves a program by whole pages.
    EXPECT_EQ(self.function_address("a_function_to_find") % 4096,
              reinterpret_cast<std::uintptr_t>(&a_function_to_find) % 4096);
    EXPECT_EQ(self.function_address("no_such_function"), 0U);
}

TEST(Executable, ADamagedFileIsReadWithinItsBounds) {
    const auto whole = read_file("/proc/self/exe");
    std::mt19937 random(4);
    for (int round = 0; round < 60; ++round) {
        auto bytes = round % 2 == 0 ? whole : whole.substr(0, 64 + (random() % 4096));
        for (int count = 0; count < 40; ++count) {
            // The header is at the start, and the table of sections at the end.
            const auto place = count % 8 == 0 ? 16 + (random() % 48)
                                              : bytes.size() - 1 - (random() % 64 * (bytes.size() > 8192 ? 32 : 0));
            bytes[place] = static_cast<char>(random());
        }
        const auto executable = from_bytes(bytes);
        EXPECT_FALSE(executable.mentions({std::string(40, 'q')}));
        EXPECT_EQ(executable.function_address("no_such_function"), 0U);
    }
    EXPECT_FALSE(from_bytes("").is_elf());
    EXPECT_FALSE(from_bytes("#!/bin/sh\n").is_elf());
}

TEST(Identity, OnlyAProcessOfThisHostCanBeKnownDead) {
    const auto own = own_identity();
    EXPECT_FALSE(known_dead(own));
    EXPECT_TRUE(known_dead(own + "0")) << "an earlier process with this id";
    EXPECT_TRUE(known_dead(host_name() + "/an-earlier-boot/1/1/1"));
    EXPECT_FALSE(known_dead("another-" + own + "0"));
}

TEST(Store, UsesNoWriteAheadLogOnANetworkFileSystem) {
    constexpr std::int64_t lustre = 0x0bd00bd0;
    constexpr std::int64_t fuse = 0x65735546;
    EXPECT_TRUE(supports_write_ahead_log(EXT4_SUPER_MAGIC));
    for (const auto type : {std::int64_t{NFS_SUPER_MAGIC}, std::int64_t{SMB_SUPER_MAGIC}, lustre, fuse}) {
        EXPECT_FALSE(supports_write_ahead_log(type));
    }
}

} // namespace
} // namespace testd
