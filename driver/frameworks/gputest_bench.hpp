// Benchmarks written with gputest. Each state is a case, and is reported as it ends.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

bool is_gputest_bench(const Executable& executable);
std::unique_ptr<Adapter> make_gputest_bench_adapter(AdapterInput input);

} // namespace testd
