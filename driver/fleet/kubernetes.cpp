#include "fleet/kubernetes.hpp"

#include "fleet/kubernetes_objects.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/child.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// How long a pod may wait for its image, or for any node with enough GPUs, before the run gives up.
constexpr Duration hopeless_after = 30s;

/// What kubectl is given is on no disk, and on no command line.
constexpr int input_descriptor = 3;
constexpr const char* from_input = "--filename=/dev/fd/3";

} // namespace

KubernetesJob::KubernetesJob(KubernetesRequest request, std::string name, std::function<void(const std::string&)> tell)
    : request_(std::move(request)), name_(std::move(name)), tell_(std::move(tell)) {
    if (!find_program("kubectl", environment_variable("PATH")))
        throw std::runtime_error("--kubernetes needs kubectl, and there is none on PATH");
    if (!request_.pod_template.empty()) {
        try {
            // This makes JSON of YAML, and asks no cluster.
            pod_ = kubectl({"patch", "--local", from_input, "--type=merge", "--output=json",
                            "--patch-file=" + request_.pod_template},
                           R"({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "host"}})");
        } catch (const std::runtime_error& error) {
            throw UsageError(fmt::format("cannot read the pod template {}: {}", request_.pod_template, error.what()));
        }
    }
    std::ignore = job_object(name_, request_, pod_, "");
}

KubernetesJob::~KubernetesJob() {
    try {
        if (may_exist_) kubectl({"delete", "job,secret", name_, "--ignore-not-found", "--wait=false"});
    } catch (const std::exception& error) {
        tell_(fmt::format("the Job and the Secret {} may be left until their time runs out: {}", name_, error.what()));
    }
}

std::string KubernetesJob::kubectl(std::vector<std::string> arguments, const std::string& input) const {
    arguments.insert(arguments.begin(), {"kubectl", "--request-timeout=20s"});
    if (!request_.name_space.empty()) arguments.push_back("--namespace=" + request_.name_space);
    const auto file = make_memory_file(input);
    const auto answer =
        capture({std::move(arguments), inherited_environment({})}, 60s, {{file.get(), input_descriptor}});
    if (!answer) throw std::runtime_error("kubectl got no answer from the cluster in time");
    if (answer->exit.clean()) return answer->out;
    throw std::runtime_error(trim(answer->err).empty() ? "kubectl " + answer->exit.describe()
                                                       : fmt::format("kubectl says: {}", last_line(answer->err)));
}

void KubernetesJob::create(const PodBriefing& briefing) {
    kubectl({"create", from_input}, secret_object(name_, briefing));
    may_exist_ = true;
    const auto uid = kubectl({"create", from_input, "--output=jsonpath={.metadata.uid}"},
                             job_object(name_, request_, pod_, briefing.server));
    kubectl({"patch", "secret", name_, "--type=merge", "--patch=" + owned_by_job(name_, uid)});
    last_active_ = Clock::now();
    next_look_ = last_active_ + 1s;
}

JobSight KubernetesJob::look() const {
    auto sight = read_job_and_pods(
        kubectl({"get", "jobs,pods", fmt::format("--selector={}={}", instance_label, name_), "--output=json"}));
    // A quota or a policy can keep pods from being made at all.
    if (sight.pods < request_.hosts) {
        if (auto refusals = events_of(name_, "FailedCreate"); !refusals.empty()) {
            // Each try has another name for its pod.
            const auto cause = between(refusals.back(), "is forbidden: ", "\n");
            sight.waits.push_back(cause ? fmt::format("FailedCreate: {}", *cause) : refusals.back());
        }
    }
    return sight;
}

/// Not everyone may read events.
std::vector<std::string> KubernetesJob::events_of(const std::string& object, std::string_view reasons) const try {
    return read_events(kubectl({"get", "events", "--field-selector=involvedObject.name=" + object, "--output=json"}),
                       reasons);
} catch (const std::exception&) {
    return {};
}

/// Whether a node has that many GPUs, busy or not, or an autoscaler is making one. Not everyone may read nodes.
bool KubernetesJob::may_get_gpus(const std::string& pod) const try {
    return most_gpus_of_a_node(kubectl({"get", "nodes", "--output=json"})) >= request_.gpus ||
           !events_of(pod, "TriggeredScaleUp Nominated").empty();
} catch (const std::exception&) {
    return true;
}

void KubernetesJob::watch(std::size_t hosts_joined, std::size_t hosts_present) {
    any_joined_ = hosts_joined > 0;
    if (hosts_present > 0) last_active_ = Clock::now();
    if (Clock::now() < next_look_ || hosts_present >= request_.hosts) return;
    JobSight sight{.has_job = true};
    try {
        sight = look();
    } catch (const std::exception& error) {
        // Pods outlive a restart of the control plane.
        sight.waits = {error.what()};
    }
    next_look_ = Clock::now() + (any_joined_ || Clock::now() - last_active_ > hopeless_after ? 5s : 1s);
    for (const auto& wait : sight.waits) {
        if (told_.insert(wait).second) tell_("a pod is pending: " + wait);
    }
    for (const auto& failure : sight.failures) {
        if (told_.insert(failure).second) tell_(failure);
    }
    if (sight.running > 0) last_active_ = Clock::now();
    if (hosts_present == 0 && (sight.running == 0 || !sight.has_job)) judge(sight);
}

void KubernetesJob::judge(const JobSight& sight) {
    const auto last_failure = sight.failures.empty() ? "" : ": " + sight.failures.back();
    if (!sight.has_job) throw std::runtime_error(fmt::format("the Job {} was deleted before the run was over", name_));
    if (!any_joined_ && sight.is_wrong_call) throw UsageError("no pod could start" + last_failure);
    if (!any_joined_ && sight.own_failures >= request_.hosts)
        throw std::runtime_error("no pod could start" + last_failure);
    if (!sight.job_failure.empty())
        throw std::runtime_error(fmt::format("the Job {} failed ({}){}", name_, sight.job_failure, last_failure));

    const auto why = sight.waits.empty() ? "the cluster gives no reason" : sight.waits.back();
    if (sight.waits_for("InvalidImageName") || sight.waits_for("ErrImageNeverPull"))
        throw UsageError("no pod can start: " + why);
    const auto waited = Clock::now() - last_active_;
    if (waited > hopeless_after && (sight.waits_for("ImagePullBackOff") || sight.waits_for("CreateContainer")))
        throw std::runtime_error("no pod can start: " + why);
    if (waited > hopeless_after && !sight.unscheduled_pod.empty() && !may_get_gpus(sight.unscheduled_pod))
        throw std::runtime_error(
            fmt::format("no pod can start, since no node has {} {}: {}", request_.gpus, gpu_resource, why));
    if (waited > from_seconds(request_.start_limit_s))
        throw std::runtime_error(fmt::format("no pod has started within {} s: {}", request_.start_limit_s, why));
}

} // namespace testd
