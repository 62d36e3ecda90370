// A benchmark program with a state for each way in which one can end.

#include <gputest/bench.cuh>
#include <gputest/check.cuh>

#include <thread>

namespace {

using namespace std::chrono_literals;

__global__ void wait_for(unsigned long long nanoseconds) {
    for (const auto start = gputest::detail::device_time_ns();
         gputest::detail::device_time_ns() - start < nanoseconds;) {}
}

__global__ void store(int* target) { *target = 1; }

void on_host(gputest::state& state) {
    const auto& mode = state.get_string("Mode");
    if (mode == "skip") state.skip("not today");
    if (mode == "throw") throw std::runtime_error("gave up: 100% \"\xff\"");
    if (mode == "check") GPUTEST_CHECK(mode.size() == 42);
    if (mode == "crash") std::abort();
    if (mode == "stop") throw gputest::stop_benchmark("no licence");
    state.set_elements(1000);
    if (mode != "nothing") state.exec([] { std::this_thread::sleep_for(1ms); });
}
GPUTEST_BENCH(on_host).cpu_only().precision(0.2).string_axis("Mode", {"first", "skip", "throw", "check", "nothing",
                                                                      "crash", "last", "stop", "stopped"});

template <class Left, class Right>
void axes(gputest::state& state) {
    std::ostringstream seen;
    seen << sizeof(Left) << ' ' << sizeof(Right) << ' ' << state.get_int("N") << ' ' << state.get_int("Size") << ' '
         << state.get_float("Ratio");
    state.skip(seen.str());
}
GPUTEST_BENCH_TYPES(axes, gputest::types<char, int>{}, gputest::types<double>{})
    .type_axis_names({"In", "Out"})
    .cpu_only()
    .int_axis("N", {-1})
    .power_of_two_axis("Size", {4, 40})
    .float_axis("Ratio", {0.1});

void on_device(gputest::state& state) {
    const auto& mode = state.get_string("Mode");
    state.set_bytes(1000);
    state.exec([&](cudaStream_t stream) {
        if (mode != "empty") wait_for<<<1, 1, 0, stream>>>(20'000);
        if (mode == "fault") store<<<1, 1, 0, stream>>>(nullptr);
        if (mode == "deadlock") cudaStreamSynchronize(stream);
    });
}
GPUTEST_BENCH(on_device).gate_timeout(500ms).string_axis("Mode", {"first", "deadlock", "empty", "fault", "last"});

} // namespace

GPUTEST_BENCH_MAIN()
