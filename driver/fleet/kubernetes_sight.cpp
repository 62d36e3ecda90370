#include "fleet/kubernetes_sight.hpp"

#include "model/codec.hpp"
#include "model/text.hpp"

namespace testd {
namespace {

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
    return fmt::format("{}{}{}", text_at(state, "/reason"), message.empty() ? "" : ": ", last_line(message));
}

Json items_in(std::string_view list) try {
    return found_at(Json::parse(list), "/items");
} catch (const Json::exception& error) {
    throw UsageError(fmt::format("kubectl printed no list: {}", codec::Reader::cause(error)));
}

void add_job(const Json& job, JobSight& sight) {
    sight.has_job = true;
    for (const auto& condition : found_at(job, "/status/conditions")) {
        if (text_at(condition, "/type").starts_with("Fail") && text_at(condition, "/status") == "True")
            sight.job_failure = reason_in(condition);
    }
}

void add_failure(const Json& pod, JobSight& sight) {
    auto reason = reason_in(found_at(pod, "/status"));
    for (const char* list : {"/status/containerStatuses", "/status/initContainerStatuses"}) {
        for (const auto& status : found_at(pod, list)) {
            const auto state = found_at(status, "/state/terminated");
            if (const auto code = found_at(state, "/exitCode"); code.is_number() && code != 0) {
                reason = fmt::format("exit code {}, {}", code.dump(), reason_in(state));
                sight.is_wrong_call = sight.is_wrong_call || code == exit_status::wrong_call;
            }
        }
    }
    const auto is_disruption = [](const Json& condition) { return text_at(condition, "/type") == "DisruptionTarget"; };
    const bool was_removed = !found_at(pod, "/metadata/deletionTimestamp").is_null() ||
                             std::ranges::any_of(found_at(pod, "/status/conditions"), is_disruption);
    sight.own_failures += was_removed ? 0 : 1;
    sight.failures.push_back(fmt::format("the pod {} failed: {}", text_at(pod, "/metadata/name"), reason));
}

void add_pod(const Json& pod, JobSight& sight) {
    ++sight.pods;
    const auto phase = text_at(pod, "/status/phase");
    sight.running += phase == "Running" ? 1 : 0;
    if (phase == "Failed") add_failure(pod, sight);
    if (phase != "Pending") return;
    for (const auto& condition : found_at(pod, "/status/conditions")) {
        if (text_at(condition, "/type") != "PodScheduled" || text_at(condition, "/status") != "False") continue;
        sight.waits.push_back(reason_in(condition));
        sight.unscheduled_pod = text_at(pod, "/metadata/name");
    }
    for (const char* list : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
        for (const auto& status : found_at(pod, list)) {
            if (const auto state = found_at(status, "/state/waiting"); !state.is_null())
                sight.waits.push_back(reason_in(state));
        }
    }
}

} // namespace

bool JobSight::waits_for(std::string_view reason) const {
    return std::ranges::any_of(waits, [&](const std::string& wait) { return wait.starts_with(reason); });
}

JobSight read_job_and_pods(std::string_view list) {
    JobSight sight;
    for (const auto& item : items_in(list)) (text_at(item, "/kind") == "Job" ? add_job : add_pod)(item, sight);
    return sight;
}

std::vector<std::string> read_events(std::string_view list, std::string_view reasons) {
    std::vector<std::string> found;
    for (const auto& event : items_in(list)) {
        if (std::ranges::contains(split(reasons, ' '), text_at(event, "/reason"))) found.push_back(reason_in(event));
    }
    return found;
}

std::size_t most_gpus_of_a_node(std::string_view list) {
    std::size_t most = 0;
    for (const auto& node : items_in(list))
        most =
            std::max(most, parse_number<std::size_t>(text_at(node, "/status/allocatable/nvidia.com~1gpu")).value_or(0));
    return most;
}

} // namespace testd
