// Google Benchmark programs. Their states share a process, since the report is flushed after each.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

bool is_google_benchmark(const Executable& executable);
std::unique_ptr<Adapter> make_google_benchmark_adapter(AdapterInput input);

} // namespace testd
