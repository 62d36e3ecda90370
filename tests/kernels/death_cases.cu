// Expected deaths and faults.

#include "cases.cuh"

#include <gputest/death.hpp>

#include <cassert>

namespace {

using gputest::fault;

__global__ void assert_positive(int value) { assert(value > 0); }
__global__ void require_positive(int value) { GPUTEST_REQUIRE(value > 0); }
__global__ void store(int* target) { *target = 1; }
__global__ void trap() { __trap(); }

void die_saying(const char* words) {
    std::fputs(words, stderr);
    std::abort();
}

} // namespace

CASE(Host, DeathsEachRunTheirOwnStatement) {
    GPUTEST_EXPECT_DEATH(die_saying("error 41"), "^error [0-9]+$");
    for (const auto* words : {"first", "second"}) GPUTEST_EXPECT_DEATH(die_saying(words), words);
    GPUTEST_EXPECT_DEATH(
        {
            std::puts("bye");
            std::exit(3);
        },
        "bye");
    GPUTEST_EXPECT_DEATH(GPUTEST_REQUIRE(1 == 2), "1 == 2");
}

CASE(HostFails, DeathThatSurvives) { GPUTEST_EXPECT_DEATH(std::puts("still here"), "still here"); }
CASE(HostFails, DeathThatThrows) { GPUTEST_EXPECT_DEATH(throw std::runtime_error("thrown"), "thrown"); }
CASE(HostFails, DeathThatExitsCleanly) { GPUTEST_EXPECT_DEATH(std::exit(0), ""); }
CASE(HostFails, DeathWithABadPattern) { GPUTEST_EXPECT_DEATH(std::abort(), "("); }

CASE(HostFails, DeathWithOtherWords) {
    std::puts("wanted");
    GPUTEST_EXPECT_DEATH(die_saying("other"), "wanted");
}

CASE(HostFails, DeathThatIsNotReached) {
    if (std::getenv("GPUTEST_DEATH_TEST") == nullptr) GPUTEST_EXPECT_DEATH(std::abort(), "");
}

CASE(NoCuda, Fault) { GPUTEST_EXPECT_FAULT(trap<<<1, 1>>>(), fault::trap); }

CASE(NoCuda, Death) {
    GPUTEST_EXPECT_DEATH(
        {
            GPUTEST_ASSERT_CUDA_SUCCESS(cudaFree(nullptr));
            std::abort();
        },
        "");
}

CASE(Device, FaultsLeaveThisProcessHealthy) {
    gputest::needs_gpu();
    const buffer<int> target({0, 0});
    GPUTEST_EXPECT_FAULT(assert_positive<<<1, 1>>>(0), fault::assertion);
    GPUTEST_EXPECT_FAULT(store<<<1, 1, 0, nullptr>>>(nullptr), fault::illegal_address);
    GPUTEST_EXPECT_DEATH(require_positive<<<1, 1>>>(-3), "-3 > 0");
    store<<<1, 1>>>(target.data());
    GPUTEST_CHECK(target.read()[0] == 1);
}

CASE(Fails, FaultThatSurvives) {
    gputest::needs_gpu();
    GPUTEST_EXPECT_FAULT(assert_positive<<<1, 1>>>(1), fault::assertion);
}

CASE(Fails, FaultThatSegfaults) {
    gputest::needs_gpu();
    GPUTEST_EXPECT_FAULT(std::raise(SIGSEGV), fault::assertion);
}

CASE(Fails, FaultOfAnotherKind) {
    gputest::needs_gpu();
    GPUTEST_EXPECT_FAULT(store<<<1, 1>>>(nullptr), fault::assertion);
}
