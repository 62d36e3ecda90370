// `run --kubernetes`: the pods of a Job join one run.
#pragma once

#include "cli/join.hpp"
#include "fleet/kubernetes.hpp"

namespace testd {

struct KubernetesOptions {
    bool enabled = false;
    bool has_any = false; ///< Of those that need it.
    KubernetesRequest job;
    std::string upload;
    std::string pod_server;
};

OptionList kubernetes_options(KubernetesOptions& own);

/// Returns the exit status.
int run_on_kubernetes(const Options& options, const KubernetesOptions& own, const JoinOptions& joining);

} // namespace testd
