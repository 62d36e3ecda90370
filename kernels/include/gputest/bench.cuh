// Benchmarks that report a kernel's own time on the device, after milliseconds of sampling.
#pragma once

#include "gputest/bench/main.cuh"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUTEST_DETAIL_REGISTER(...)                                              \
    [[maybe_unused]] static auto& GPUTEST_JOIN(gputest_benchmark_, __COUNTER__) = \
        ::gputest::detail::registered_benchmarks().emplace_back(__VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

/// Registers `void function(gputest::state&)`. The members of `gputest::benchmark` can be chained after it.
#define GPUTEST_BENCH(function) GPUTEST_DETAIL_REGISTER(#function, function)

/// Registers a function template, with a `gputest::types<...>{}` for each of its parameters.
#define GPUTEST_BENCH_TYPES(function, ...)                                                                           \
    GPUTEST_DETAIL_REGISTER(                                                                                         \
        #function, [](::gputest::state& state, auto... tags) { function<typename decltype(tags)::type...>(state); }, \
        __VA_ARGS__)

/// Once in a program.
#define GPUTEST_BENCH_MAIN() \
    int main(int argc, char** argv) { return ::gputest::detail::benchmark_main(argc, argv); }
