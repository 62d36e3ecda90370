#include "host/host.hpp"

#include "host/child_workers.hpp"
#include "model/text.hpp"
#include "process/identity.hpp"

#include <fmt/ranges.h>
#include <sys/resource.h>

#include <cmath>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration heartbeat_interval = 100ms;
constexpr Duration card_poll = 5ms;

/// Waking a sleeping driver costs a child more than a short case does. While cases are ending quickly the driver
/// naps instead, and then takes them in together.
constexpr Duration nap = 300us;

std::size_t lane_count(const Placement& placement, const Inventory& inventory, const std::vector<Workload>& suites) {
    auto lanes = most_lanes(placement);
    // pytest's workers get no fixed limit for each GPU, since `Pace` adds them by what they are seen to do.
    if (!inventory.gpus.empty() && placement.jobs == 0 && std::ranges::none_of(suites, &Workload::workers))
        lanes = std::min(lanes, usual_children_per_card * inventory.gpus.size());

    constexpr rlim_t descriptors_per_lane = 12;
    constexpr rlim_t reserved_descriptors = 256;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const auto spare = limit.rlim_cur - std::min(limit.rlim_cur, reserved_descriptors);
    return std::clamp<std::size_t>(spare / descriptors_per_lane, 1, lanes);
}

void require_gpu(const Inventory& inventory, const Selection& selection) {
    std::string trouble =
        inventory.driver.empty() && !inventory.is_restricted ? "this host has no NVIDIA driver" : "none is visible";
    for (std::size_t card = 0; card < inventory.gpus.size(); ++card) {
        const auto health = check_card(inventory, card, inherited_environment(selection.environment));
        if (health.state != CardHealth::State::broken) return;
        trouble = describe_unusable(inventory, card, health);
    }
    throw std::runtime_error("a GPU is required: " + trouble);
}

/// Why the suite's cases skip for lack of GPUs, or an empty string. A need that comes from CTest's resource groups is
/// ignored on a host with no GPU, as CTest ignores it.
std::string lack_of_gpus(const Needs& needs, std::size_t present) {
    const auto needed = needs.gpu_share > 0
                            ? static_cast<std::size_t>(std::ceil(static_cast<double>(needs.gpus) * needs.gpu_share))
                            : needs.gpus;
    if (present >= needed || (present == 0 && needs.gpu_share > 0)) return "";
    return fmt::format("it needs {}, and this run may use {}", count_of(needed, "GPU"), present);
}

std::string find_hindrance(const Suite& suite) {
    const auto is_missing = [](const std::string& file) { return access(file.c_str(), F_OK) != 0; };
    const auto missing = std::ranges::find_if(suite.needs.files, is_missing);
    if (!suite.unrunnable.empty() || missing == suite.needs.files.end()) return suite.unrunnable;
    return "a file that it requires is missing: " + *missing;
}

std::string quarantine_reason(const Suite& suite, const std::string& name, const Inventory& inventory) {
    if (!suite.quarantine) return "";
    const auto found = std::ranges::find_if(*suite.quarantine, [&](const QuarantineEntry& entry) {
        return matches_any(entry.globs, name) && !entry.has_expired() &&
               entry.is_for(inventory.gpus.empty() ? "" : inventory.gpus.front().name);
    });
    return found != suite.quarantine->end() ? found->reason : "";
}

/// Another host's listing may differ from the one that the plan was made from.
std::optional<std::size_t> find_position(const std::vector<Case>& cases, const PlannedCase& planned) {
    if (planned.position < cases.size() && cases[planned.position].name == planned.name) return planned.position;
    const auto found = std::ranges::find(cases, planned.name, &Case::name);
    return found != cases.end() ? std::optional(static_cast<std::size_t>(found - cases.begin())) : std::nullopt;
}

} // namespace

Host::Host(const RunRequest& request, Control& control, std::shared_future<Inventory> inventory)
    : request_(&request), control_(&control), inventory_(std::move(inventory)) {
    const auto& policy = request.policy;
    if (policy.sanitizer || policy.diagnose) sanitizer_ = find_device_sanitizer().value_or("");
    if (policy.sanitizer && sanitizer_.empty())
        throw std::runtime_error("--sanitize needs compute-sanitizer, and none was found");
    if (request.placement.require_gpu) require_gpu(inventory_.get(), request.selection);
}

Provenance Host::machine() const {
    return {.host = host_name(), .gpus = inventory_.get().gpus, .driver = inventory_.get().driver};
}

Catalog Host::list(const std::vector<Suite>& suites, const std::vector<SuiteTraces*>& traces) {
    Catalog catalog;
    // Some programs make a context even to list their cases.
    const bool one_at_a_time = suites.size() > 1 && inventory_.get().is_exclusive;
    for (auto& program : list_programs(suites, *request_, *control_, traces, one_at_a_time)) {
        catalog.push_back(program.listed);
        std::swap(programs_[program.listed.suite.name], program);
    }
    return catalog;
}

Workload Host::workload_of(const Program& program, const AssignedSuite& assigned, Timing timing,
                           const EventSink& events) const {
    const auto& [suite, cases, problem, is_unlisted] = program.listed;
    const auto& policy = request_->policy;
    const auto& adapter = *program.adapter;
    Workload work{.suite = suite,
                  .arrangement = suite.split.value_or(policy.split) ? Arrangement::split : Arrangement::whole,
                  .uses_gpu = assigned.uses_gpu,
                  .selection_time = adapter.selection_time(),
                  .is_timed = timing == Timing::all || adapter.is_benchmark(),
                  .needs_every_end = program.counts_coverage || program.traces != nullptr,
                  .pinning_args = adapter.pinning_args()};
    if (const auto* sessions = program.adapter->sessions()) {
        work.workers = sessions->workers();
        work.arrangement = work.workers > 0 ? Arrangement::split : Arrangement::whole;
    }
    if (!suite.entries.empty()) work.arrangement = Arrangement::merged;
    // compute-sanitizer makes each launch synchronous, which would deadlock a benchmark that holds its stream back.
    work.diagnoses = !sanitizer_.empty() && !policy.sanitizer && !work.is_timed;
    work.cases.reserve(cases.size());
    for (const auto& listed : cases) work.cases.push_back({listed});

    std::unordered_map<std::string_view, const std::vector<Property>*> entries;
    for (const auto& entry : suite.entries) {
        if (!entry.properties.empty()) entries[entry.name] = &entry.properties;
    }
    const auto lack = lack_of_gpus(suite.needs, inventory_.get().gpus.size());
    for (const auto& planned : assigned.cases) {
        const auto position = find_position(cases, planned);
        if (!position) {
            events(CaseResult{.index = planned.index,
                              .suite = suite.name,
                              .name = planned.name,
                              .message = "the host that was to run it did not list it"});
            continue;
        }
        auto& each = work.cases[*position];
        each.index = planned.index;
        each.history = planned.history;
        each.is_declared = find_expectation(suite, policy, each.name) != nullptr;
        each.quarantine = quarantine_reason(suite, each.name, inventory_.get());
        each.properties = suite.properties;
        if (const auto entry = entries.find(each.name); entry != entries.end()) each.properties = *entry->second;
        if (!lack.empty()) each.disabled = lack;
        work.selected.push_back(*position);
    }
    std::ranges::sort(work.selected);
    return work;
}

/// An earlier assignment may have closed the program's split session.
void Host::reopen(Program& program) const {
    const auto* sessions = program.adapter->sessions();
    if (sessions == nullptr || sessions->workers() == 0 || program.controller) return;
    auto fresh = list_programs({program.listed.suite}, *request_, *control_, {program.traces});
    if (fresh.front().adapter) std::swap(program, fresh.front());
}

void Host::run(const Assignment& assignment, const EventSink& events, Timing timing) {
    std::vector<Workload> suites;
    std::vector<Program*> programs;
    for (const auto& assigned : assignment.suites) {
        const auto found = programs_.find(assigned.name);
        if (found == programs_.end() || !found->second.adapter) continue;
        reopen(found->second);
        programs.push_back(&found->second);
        suites.push_back(workload_of(found->second, assigned, timing, events));
    }

    supervise(suites, std::move(programs), events);
}

void Host::supervise(const std::vector<Workload>& suites, std::vector<Program*> programs, const EventSink& events) {
    std::size_t total = 0;
    for (const auto& work : suites) total += work.selected.size();
    const auto& inventory = inventory_.get();
    const Room room{lane_count(request_->placement, inventory, suites), inventory.gpus.size()};
    Tenant tenant(request_->placement.priority, inventory, room.lanes);
    ChildWorkers workers(suites, std::move(programs), *request_, tenant, sanitizer_);
    Scheduler scheduler(suites, *request_, workers, room, events, find_hindrance);
    Supervisor supervisor(*control_);
    const auto has_no_card = [&] { return room.cards > 0 && workers.unusable().size() == room.cards; };
    const auto start = Clock::now();
    for (auto next_heartbeat = start + heartbeat_interval;;) {
        if (control_->stopping())
            scheduler.halt(control_->signal() != 0 ? "the run was interrupted" : "the run was cancelled");
        if (has_no_card()) scheduler.halt(workers.unusable().back());
        scheduler.dispatch(Clock::now());
        if (!scheduler.awaits_card()) tenant.withdraw();
        // Starting, stopping and cutting short can each leave events behind.
        if (workers.deliver(scheduler) > 0) continue;
        if (scheduler.done()) break;

        workers.wait(supervisor, scheduler.awaits_card() ? Clock::now() + card_poll : next_heartbeat);
        if (auto output = workers.take_output(); !output.empty())
            events(Heartbeat{.total = total, .output = std::move(output)});
        if (workers.deliver(scheduler) > 0 && workers.may_nap()) std::this_thread::sleep_for(nap);
        if (Clock::now() >= next_heartbeat) {
            events(Heartbeat{.total = total, .oldest_case = scheduler.oldest_case()});
            next_heartbeat = Clock::now() + heartbeat_interval;
        }
    }
    if (has_no_card()) throw std::runtime_error(fmt::to_string(fmt::join(workers.unusable(), "; ")));
    if (auto advice = scheduler.advise_split(Clock::now() - start)) events(std::move(*advice));
}

} // namespace testd
