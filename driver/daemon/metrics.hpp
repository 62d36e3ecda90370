// The daemon's figures, in Prometheus's text format.
#pragma once

#include "model/service.hpp"

#include <map>
#include <mutex>

namespace testd {

/// What is measured at the moment of asking.
struct Gauges {
    std::size_t queued = 0;
    std::size_t running = 0;
    std::size_t watchers = 0;
    std::uint64_t store_bytes = 0;
    std::vector<Device> devices;
};

/// Every method may be called from any thread.
class Metrics {
public:
    /// `route` is a pattern that outlives this object, never a client's text.
    void count_request(std::string_view route, int status, Duration time);
    void count_run(const Run& run);

    std::string text(const Gauges& gauges);

private:
    static constexpr std::array bounds_s{0.001, 0.005, 0.02, 0.1, 0.5, 2.0, 10.0};

    struct RouteFigures {
        std::map<int, std::uint64_t> by_status;
        std::array<std::uint64_t, bounds_s.size()> within{};
        std::uint64_t count = 0;
        double seconds = 0;
    };

    struct ProjectFigures {
        std::map<RunStatus, std::uint64_t> runs;
        Counts cases;
    };

    std::mutex mutex_;
    std::map<std::string, ProjectFigures> projects_;
    std::map<std::string_view, RouteFigures> routes_;
    std::map<RunStatus, std::uint64_t> runs_{{RunStatus::passed, 0},
                                             {RunStatus::failed, 0},
                                             {RunStatus::cancelled, 0},
                                             {RunStatus::interrupted, 0},
                                             {RunStatus::error, 0}};
    Counts cases_;
};

} // namespace testd
