// gputest under a bare `main`, which does what its argument says.

#include <gputest/check.cuh>
#include <gputest/death.hpp>
#include <gputest/skip.hpp>
#include <gputest/timer.hpp>

namespace {

__global__ void check_answer(int value) { GPUTEST_CHECK(value == 42); }
__global__ void require_answer(int value) { GPUTEST_REQUIRE(value == 42); }

void act(const std::string& action) {
    const gputest::region whole("whole");
    if (action == "host-check") GPUTEST_CHECK(action.size() == 42);
    if (action == "host-require") GPUTEST_REQUIRE(action.size() == 42);
    if (action == "death") GPUTEST_EXPECT_DEATH(std::abort(), "");
    if (action == "skip") gputest::skip("not today");
    if (action.rfind("device", 0) == 0) gputest::needs_gpu();
    if (action == "device-pass") check_answer<<<1, 1>>>(42);
    if (action == "device-check") check_answer<<<1, 1>>>(41);
    if (action == "device-require") require_answer<<<1, 1>>>(41);
}

} // namespace

int main(int argc, char** argv) try {
    act(argc > 1 ? argv[1] : "");
    std::puts("reached the end");
} catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
}
