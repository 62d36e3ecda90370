// The Kubernetes Job whose pods join one run, through kubectl and the user's own context. It knows nothing of cases.
#pragma once

#include "fleet/kubernetes_sight.hpp"
#include "model/outcome.hpp"

#include <set>

namespace testd {

struct KubernetesRequest {
    std::string image;
    std::size_t hosts = 1;
    std::size_t gpus = 1; ///< For each.
    std::string pod_template;
    std::string name_space; ///< Empty for the context's.
    double start_limit_s = 600;
    double life_s = 24 * 3600;
};

// What a pod finds in its environment, beside the daemon's address and its token.
inline constexpr const char* pod_request_variable = "GPU_TESTD_POD_REQUEST";
inline constexpr const char* pod_authority_variable = "GPU_TESTD_POD_CA";
inline constexpr const char* pod_node_variable = "GPU_TESTD_POD_NODE";

struct PodBriefing {
    std::string server;
    std::string token;
    std::string request;
    std::string authority; ///< The PEM text of the daemon's issuer, or nothing.
};

/// Destroying it removes all that it has made.
class KubernetesJob {
public:
    /// Makes nothing yet. Throws if there is no kubectl, or the pod template cannot be read.
    KubernetesJob(KubernetesRequest request, std::string name, std::function<void(const std::string&)> tell);
    KubernetesJob(const KubernetesJob&) = delete;
    KubernetesJob& operator=(const KubernetesJob&) = delete;
    KubernetesJob(KubernetesJob&&) = delete;
    KubernetesJob& operator=(KubernetesJob&&) = delete;
    ~KubernetesJob();

    /// Throws with kubectl's own message.
    void create(const PodBriefing& briefing);

    /// Asks the cluster now and then, and tells each new reason why a pod waits or has failed. Throws if no host is at
    /// work and none will be.
    void watch(std::size_t hosts_joined, std::size_t hosts_present);

private:
    // NOLINTNEXTLINE(modernize-use-nodiscard): most calls are made for their effect
    std::string kubectl(std::vector<std::string> arguments, const std::string& input = "") const;
    [[nodiscard]] JobSight look() const;
    [[nodiscard]] std::vector<std::string> events_of(const std::string& object, std::string_view reasons) const;
    [[nodiscard]] bool may_get_gpus(const std::string& pod) const;
    void judge(const JobSight& sight);

    KubernetesRequest request_;
    std::string name_;
    std::function<void(const std::string&)> tell_;
    std::string pod_ = "{}"; ///< The template, as JSON.
    bool may_exist_ = false;

    Clock::time_point next_look_;
    Clock::time_point last_active_;
    bool any_joined_ = false;
    std::set<std::string> told_;
};

} // namespace testd
