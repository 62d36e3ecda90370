// The JSON that benchmark programs write: nvbench's, Google Benchmark's and gputest's.
#pragma once

#include "frameworks/decoder.hpp"
#include "model/run.hpp"

namespace testd {

struct BenchmarkState {
    std::string name;
    CaseReport report;
};

struct BenchmarkFile {
    std::vector<Gpu> gpus;
    std::vector<BenchmarkState> states;
    std::string program; ///< The path that it was started by, if the file says.
};

/// Results of nvbench, Google Benchmark or pytest-benchmark. Throws UsageError with the cause.
BenchmarkFile read_benchmark_file(std::string_view text);

struct SelectableState {
    std::string name;
    std::vector<std::string> selection; ///< Arguments that run it, and as few others as can be.
    bool runs_others = false;
};

/// The states of what `--jsonlist-benches` printed, if `log` holds that.
std::optional<std::vector<SelectableState>> read_nvbench_listing(std::string_view log);

struct GputestEvent {
    std::string event; ///< "state", "start", "end" or "done". Empty if the line is none of these.
    BenchmarkState state;
};

GputestEvent read_gputest_event(std::string_view line);

} // namespace testd
