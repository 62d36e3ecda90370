// One state of nvbench or Google Benchmark in a process of its own, whose report is read when it has ended.
#pragma once

#include "frameworks/adapter.hpp"
#include "frameworks/benchmark_json.hpp"

namespace testd {

/// What every such process starts from.
Launch lone_state_launch(AdapterInput input);

/// The state's selection must also send the report to `probe::output_path`.
BatchLaunch run_lone_state(Launch launch, SelectableState state);

/// None if the report is empty or cut short, as a program that dies leaves it.
std::vector<BenchmarkState> states_in(std::string_view report);

/// For a state whose program ended well and left nothing of it.
CaseReport unmeasured();

} // namespace testd
