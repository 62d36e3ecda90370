// A benchmark program as one side of a comparison: listed once, and launched as often as the gate asks.
#pragma once

#include "analysis/comparison.hpp"
#include "host/host.hpp"

namespace testd {

class BenchmarkProgram {
public:
    /// `request` has one target. Throws UsageError if its benchmarks cannot be listed.
    BenchmarkProgram(RunRequest request, std::shared_future<Inventory> inventory, Control& control);

    /// A `Launcher`.
    void launch(Side& side, const std::vector<std::string>* names);

private:
    RunRequest request_;
    Control* control_;
    Host host_;
    Plan plan_;
};

} // namespace testd
