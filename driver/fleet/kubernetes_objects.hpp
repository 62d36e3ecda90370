// The objects that a run makes in a cluster, as JSON.
#pragma once

#include "fleet/kubernetes.hpp"

namespace testd {

/// Every object of the run has this label, with the Job's name as its value.
inline constexpr const char* instance_label = "app.kubernetes.io/instance";
inline constexpr const char* gpu_resource = "nvidia.com/gpu";

std::string secret_object(const std::string& name, const PodBriefing& briefing);

/// `pod` is a Pod, a PodTemplate, or only the `metadata` and `spec` of one. Its first container becomes the host.
/// Throws UsageError if it is none of these.
std::string job_object(const std::string& name, const KubernetesRequest& request, const std::string& pod,
                       const std::string& server);

/// The patch that has the cluster remove an object together with that Job.
std::string owned_by_job(const std::string& name, const std::string& uid);

} // namespace testd
