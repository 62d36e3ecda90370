// The workloads under gputest. Started by a name that ends in "_slower", it has a planted slowdown of 4%.

#include "workloads.cuh"

#include <gputest/bench.cuh>

#include <cerrno>

namespace {

void work(gputest::state& state) {
    const bool slower = std::strstr(program_invocation_short_name, "_slower") != nullptr;
    state.exec(workloads::workload(state.get_string("Kernel"), slower ? 0.04 : 0));
}
GPUTEST_BENCH(work).string_axis("Kernel", workloads::names).cold_only();

} // namespace

GPUTEST_BENCH_MAIN()
