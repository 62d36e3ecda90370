// A host that under `--changed` spares itself the cases whose inputs are as when they last passed. Without that option
// it passes every call on.
#pragma once

#include "host/host.hpp"
#include "impact/footprint.hpp"

namespace testd {

/// Gives the footprints that are kept under those keys, each key's newest first.
using FootprintSource = std::function<std::vector<StoredFootprint>(const std::vector<std::string>& keys)>;

class SparingHost {
public:
    /// `host` and `request` outlive it.
    SparingHost(Host& host, const RunRequest& request, FootprintSource source);
    SparingHost(const SparingHost&) = delete;
    SparingHost& operator=(const SparingHost&) = delete;
    SparingHost(SparingHost&&) = delete;
    SparingHost& operator=(SparingHost&&) = delete;
    ~SparingHost();

    /// As `Host::list`. A suite of which nothing has changed is not started. `histories` is empty, or says for each
    /// suite what went wrong when it last ran.
    Catalog list(const std::vector<Suite>& suites, const std::vector<SuiteHistory>& histories = {});

    /// As `Host::run`. The cases that are left out get their results first.
    void run(const Assignment& assignment, const EventSink& events);

    /// For each case of the assignment, why it would run. Empty for one that would be left out.
    [[nodiscard]] std::vector<std::vector<std::string>> reasons(const Assignment& assignment) const;

    /// The footprints of the suites that it has started, for the run with that uid. Call it once, after the last `run`,
    /// and not if the run was stopped. A remark names the suites that will always run.
    std::vector<StoredFootprint> finish(const std::string& uid, const EventSink& events);

private:
    struct State;

    Host* host_;
    const RunRequest* request_;
    FootprintSource source_;
    std::unique_ptr<State> state_;
};

} // namespace testd
