// This machine, for one run: it lists the run's suites once, and then runs any number of assignments. It knows no
// store.
#pragma once

#include "gpu/inventory.hpp"
#include "host/listing.hpp"
#include "plan/assignment.hpp"
#include "schedule/workload.hpp"

namespace testd {

class Host {
public:
    /// `request` and `control` outlive the host. Several hosts may be at work in one process.
    Host(const RunRequest& request, Control& control, std::shared_future<Inventory> inventory = find_gpus_soon());

    /// Waits until its GPUs are known.
    [[nodiscard]] Provenance machine() const;

    /// Returns early, with some suites empty, if `control` asks for a stop. A later call adds to the suites that can be
    /// run. `traces` is empty, or says for each suite where the traces of its children go.
    Catalog list(const std::vector<Suite>& suites, const std::vector<SuiteTraces*>& traces = {});

    /// Ends the children that still wait for work. The suites must then be listed again.
    void end_programs() { programs_.clear(); }

    /// `all` runs each suite as a benchmark is run: with the host and the first card to itself.
    enum class Timing : bool { benchmarks, all };

    /// Returns when every case has its verdict. Throws if no card was left that works, and the rest are `not_run`.
    void run(const Assignment& assignment, const EventSink& events, Timing timing = Timing::benchmarks);

private:
    void reopen(Program& program) const;
    void supervise(const std::vector<Workload>& suites, std::vector<Program*> programs, const EventSink& events);
    [[nodiscard]] Workload workload_of(const Program& program, const AssignedSuite& assigned, Timing timing,
                                       const EventSink& events) const;

    const RunRequest* request_;
    Control* control_;
    std::shared_future<Inventory> inventory_;
    std::string sanitizer_;                   ///< The path of compute-sanitizer, if any batch may run under it.
    std::map<std::string, Program> programs_; ///< By the name of their suite.
};

} // namespace testd
