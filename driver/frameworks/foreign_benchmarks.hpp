// nvbench and Google Benchmark. Each writes its results only at its end, so each state gets a child of its own.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

bool is_nvbench(const Executable& executable);
std::unique_ptr<Adapter> make_nvbench_adapter(AdapterInput input);

bool is_google_benchmark(const Executable& executable);
std::unique_ptr<Adapter> make_google_benchmark_adapter(AdapterInput input);

} // namespace testd
