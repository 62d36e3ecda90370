#include "fleet/kubernetes_objects.hpp"

#include "model/codec.hpp"
#include "model/text.hpp"

namespace testd {
namespace {

Json labels_of(const std::string& name) {
    return {{"app.kubernetes.io/managed-by", "gpu-testd"}, {instance_label, name}};
}

void set_if_absent(Json& object, const char* key, Json value) {
    if (!object.contains(key)) object[key] = std::move(value);
}

void make_host(Json& container, const std::string& name, const KubernetesRequest& request, const std::string& server) {
    set_if_absent(container, "name", "gpu-testd");
    set_if_absent(container, "command", Json::array({"gpu-testd"}));
    container["args"] = Json::array({"pod"});
    if (!request.image.empty()) container["image"] = request.image;
    if (!container.contains("image")) throw UsageError("--kubernetes needs --image, or a pod template that names one");
    container["terminationMessagePolicy"] = "FallbackToLogsOnError";
    for (const char* bound : {"requests", "limits"})
        container["resources"][bound][gpu_resource] = std::to_string(request.gpus);

    auto& variables = container["env"];
    variables.push_back({{"name", "GPU_TESTD_SERVER"}, {"value", server}});
    variables.push_back({{"name", pod_node_variable}, {"valueFrom", {{"fieldRef", {{"fieldPath", "spec.nodeName"}}}}}});
    for (const char* variable : {"GPU_TESTD_TOKEN", pod_request_variable, pod_authority_variable})
        variables.push_back(
            {{"name", variable}, {"valueFrom", {{"secretKeyRef", {{"name", name}, {"key", variable}}}}}});
}

Json pod_template(const std::string& name, const KubernetesRequest& request, Json given, const std::string& server) {
    const auto kind = given.value("kind", "Pod");
    if (kind != "Pod" && kind != "PodTemplate") throw UsageError("--pod-template takes a Pod, not a " + kind);
    if (kind == "PodTemplate") given = Json(given.at("template"));
    auto metadata = given.value("metadata", Json::object());
    for (const char* key : {"name", "namespace"}) metadata.erase(key);
    metadata["labels"].update(labels_of(name));

    auto spec = given.value("spec", Json::object());
    spec["restartPolicy"] = "Never";
    set_if_absent(spec, "automountServiceAccountToken", false);
    spec["tolerations"].push_back({{"key", gpu_resource}, {"operator", "Exists"}, {"effect", "NoSchedule"}});
    make_host(spec["containers"][0], name, request, server);
    return {{"metadata", metadata}, {"spec", spec}};
}

} // namespace

std::string secret_object(const std::string& name, const PodBriefing& briefing) {
    return Json{{"apiVersion", "v1"},
                {"kind", "Secret"},
                {"metadata", {{"name", name}, {"labels", labels_of(name)}}},
                {"immutable", true},
                {"data",
                 {{"GPU_TESTD_TOKEN", to_base64(briefing.token)},
                  {pod_request_variable, to_base64(briefing.request)},
                  {pod_authority_variable, to_base64(briefing.authority)}}}}
        .dump();
}

std::string job_object(const std::string& name, const KubernetesRequest& request, const std::string& pod,
                       const std::string& server) try {
    constexpr int kept_after_end_s = 600;
    const Json evicted{{"action", "Ignore"}, {"onPodConditions", Json::array({{{"type", "DisruptionTarget"}}})}};
    // With no `completions`, pods that fail are replaced until one has succeeded, which it does when the run is over.
    return Json{{"apiVersion", "batch/v1"},
                {"kind", "Job"},
                {"metadata", {{"name", name}, {"labels", labels_of(name)}}},
                {"spec",
                 {{"parallelism", request.hosts},
                  {"backoffLimit", (2 * request.hosts) + 4},
                  {"podFailurePolicy", {{"rules", Json::array({evicted})}}},
                  {"activeDeadlineSeconds", std::max(std::llround(request.life_s), 1LL)},
                  {"ttlSecondsAfterFinished", kept_after_end_s},
                  {"template", pod_template(name, request, Json::parse(pod), server)}}}}
        .dump();
} catch (const Json::exception& error) {
    throw UsageError(fmt::format("the pod template is not that of a Pod: {}", codec::Reader::cause(error)));
}

std::string owned_by_job(const std::string& name, const std::string& uid) {
    const Json owner{{"apiVersion", "batch/v1"}, {"kind", "Job"}, {"name", name}, {"uid", uid}};
    return Json{{"metadata", {{"ownerReferences", Json::array({owner})}}}}.dump();
}

} // namespace testd
