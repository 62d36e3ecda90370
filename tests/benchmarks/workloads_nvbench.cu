// The workloads under nvbench. The project does not build this: link it with nvbench's `main`, and give the program to
// `kernel_timing.py`.

#include "workloads.cuh"

#include <nvbench/nvbench.cuh>

namespace {

void work(nvbench::state& state) {
    const workloads::workload launcher(state.get_string("Kernel"));
    state.exec(nvbench::exec_tag::no_batch, [&](nvbench::launch& launch) { launcher(launch.get_stream()); });
}

} // namespace

NVBENCH_BENCH(work).add_string_axis("Kernel", workloads::names);
