#include "fleet/kubernetes.hpp"

#include "fleet/kubernetes_objects.hpp"
#include "model/codec.hpp"
#include "model/text.hpp"
#include "process/child.hpp"

#include <poll.h>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// How long a pod may wait for its image, or for any node with enough GPUs, before the run gives up.
constexpr Duration hopeless_after = 30s;

/// What kubectl is given is on no disk, and on no command line.
constexpr int input_descriptor = 3;
constexpr const char* from_input = "--filename=/dev/fd/3";

/// Null if there is nothing at that place.
Json found_at(const Json& object, const std::string& place) {
    const Json::json_pointer pointer(place);
    return object.contains(pointer) ? object.at(pointer) : Json();
}

std::string text_at(const Json& object, const std::string& place) {
    const auto value = found_at(object, place);
    return value.is_string() ? value.get<std::string>() : "";
}

/// "Unschedulable: 0/3 nodes are available"
std::string reason_in(const Json& state) {
    const auto message = text_at(state, "/message");
    return fmt::format("{}{}{}", text_at(state, "/reason"), message.empty() ? "" : ": ", last_lines(message, 1));
}

} // namespace

/// What the cluster says of the Job at one moment.
struct KubernetesJob::Sight {
    bool has_job = false;
    std::string job_failure;
    std::size_t pods = 0;
    std::size_t running = 0;
    std::vector<std::string> waits;
    std::vector<std::string> failures;
    std::size_t own_failures = 0; ///< Those that no eviction or deletion caused.
    bool is_wrong_call = false;   ///< A pod has ended as such a call does.
    std::string unscheduled_pod;

    void add_job(const Json& job) {
        has_job = true;
        for (const auto& condition : found_at(job, "/status/conditions")) {
            if (text_at(condition, "/type").starts_with("Fail") && text_at(condition, "/status") == "True")
                job_failure = reason_in(condition);
        }
    }

    void add_pod(const Json& pod) {
        ++pods;
        const auto phase = text_at(pod, "/status/phase");
        running += phase == "Running" ? 1 : 0;
        if (phase == "Failed") add_failure(pod);
        if (phase != "Pending") return;
        for (const auto& condition : found_at(pod, "/status/conditions")) {
            if (text_at(condition, "/type") != "PodScheduled" || text_at(condition, "/status") != "False") continue;
            waits.push_back(reason_in(condition));
            unscheduled_pod = text_at(pod, "/metadata/name");
        }
        for (const char* list : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
            for (const auto& status : found_at(pod, list)) {
                if (const auto state = found_at(status, "/state/waiting"); !state.is_null())
                    waits.push_back(reason_in(state));
            }
        }
    }

    void add_failure(const Json& pod) {
        auto reason = reason_in(found_at(pod, "/status"));
        for (const char* list : {"/status/containerStatuses", "/status/initContainerStatuses"}) {
            for (const auto& status : found_at(pod, list)) {
                const auto state = found_at(status, "/state/terminated");
                if (const auto code = found_at(state, "/exitCode"); code.is_number() && code != 0) {
                    reason = fmt::format("exit code {}, {}", code.dump(), reason_in(state));
                    is_wrong_call = is_wrong_call || code == exit_status::wrong_call;
                }
            }
        }
        const auto is_disruption = [](const Json& condition) {
            return text_at(condition, "/type") == "DisruptionTarget";
        };
        const bool was_removed = !found_at(pod, "/metadata/deletionTimestamp").is_null() ||
                                 std::ranges::any_of(found_at(pod, "/status/conditions"), is_disruption);
        own_failures += was_removed ? 0 : 1;
        failures.push_back(fmt::format("the pod {} failed: {}", text_at(pod, "/metadata/name"), reason));
    }

    [[nodiscard]] bool waits_for(std::string_view reason) const {
        return std::ranges::any_of(waits, [&](const std::string& wait) { return wait.starts_with(reason); });
    }
};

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
    const std::array files{make_memory_file(input), make_memory_file(""), make_memory_file("")};
    Child child({std::move(arguments), inherited_environment({})},
                {{files[0].get(), input_descriptor}, {files[1].get(), STDOUT_FILENO}, {files[2].get(), STDERR_FILENO}});
    for (const auto deadline = Clock::now() + 60s; !child.exit(); child.update()) {
        if (Clock::now() > deadline) throw std::runtime_error("kubectl got no answer from the cluster in time");
        pollfd watched{.fd = child.fd(), .events = POLLIN, .revents = 0};
        poll(&watched, 1, 100);
    }
    if (child.exit()->clean()) return read_all(files[1]);
    const auto complaint = read_all(files[2]);
    throw std::runtime_error(trim(complaint).empty() ? "kubectl " + child.exit()->describe()
                                                     : fmt::format("kubectl says: {}", last_lines(complaint, 1)));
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

KubernetesJob::Sight KubernetesJob::look() const {
    Sight sight;
    const auto list = Json::parse(
        kubectl({"get", "jobs,pods", fmt::format("--selector={}={}", instance_label, name_), "--output=json"}));
    for (const auto& item : found_at(list, "/items"))
        text_at(item, "/kind") == "Job" ? sight.add_job(item) : sight.add_pod(item);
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
    std::vector<std::string> found;
    const auto list =
        Json::parse(kubectl({"get", "events", "--field-selector=involvedObject.name=" + object, "--output=json"}));
    for (const auto& event : found_at(list, "/items")) {
        if (std::ranges::contains(split(reasons, ' '), text_at(event, "/reason"))) found.push_back(reason_in(event));
    }
    return found;
} catch (const std::exception&) {
    return {};
}

/// Whether a node has that many GPUs, busy or not, or an autoscaler is making one. Not everyone may read nodes.
bool KubernetesJob::may_get_gpus(const std::string& pod) const try {
    const auto has_enough = [this](const Json& node) {
        const auto count = text_at(node, "/status/allocatable/nvidia.com~1gpu");
        return parse_number<std::size_t>(count).value_or(0) >= request_.gpus;
    };
    const auto nodes = found_at(Json::parse(kubectl({"get", "nodes", "--output=json"})), "/items");
    return std::ranges::any_of(nodes, has_enough) || !events_of(pod, "TriggeredScaleUp Nominated").empty();
} catch (const std::exception&) {
    return true;
}

void KubernetesJob::watch(std::size_t hosts_joined, std::size_t hosts_present) {
    any_joined_ = hosts_joined > 0;
    if (hosts_present > 0) last_active_ = Clock::now();
    if (Clock::now() < next_look_ || hosts_present >= request_.hosts) return;
    Sight sight{.has_job = true};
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

void KubernetesJob::judge(const Sight& sight) {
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
