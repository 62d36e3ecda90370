#include "gpu/nvml.hpp"

#include "model/text.hpp"
#include "process/fd.hpp"

#include <dlfcn.h>

#include <span>

namespace testd {
namespace {

struct ProcessInfo {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

struct ProcessLoad {
    unsigned pid;
    unsigned long long time_us;
    unsigned compute_percent;
    std::array<unsigned, 3> other_percents;
};

constexpr auto not_available = ~0ULL;

MemoryInfo host_memory() {
    const auto text = read_file("/proc/meminfo");
    const auto bytes = [&](std::string_view name) {
        return parse_number<unsigned long long>(trim(between(text, name, "kB").value_or(""))).value_or(0) * 1024;
    };
    const auto total = bytes("MemTotal:");
    const auto free = std::min(total, bytes("MemAvailable:"));
    return {total, free, total - free};
}

} // namespace

template <class... Arguments>
int Nvml::error_of(const char* name, Arguments... arguments) const {
    void* function = library_ != nullptr ? dlsym(library_, name) : nullptr;
    return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

bool Nvml::call(const char* name, auto... arguments) const { return error_of(name, arguments...) == 0; }

std::string Nvml::text(const char* name, auto... arguments) const {
    std::array<char, 96> buffer{};
    return call(name, arguments..., buffer.data(), static_cast<unsigned>(buffer.size())) ? buffer.data() : "";
}

Nvml::Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE)), ready_(call("nvmlInit_v2")) {}

Nvml::~Nvml() {
    if (ready_) call("nvmlShutdown");
}

std::string Nvml::driver() const { return text("nvmlSystemGetDriverVersion"); }

std::vector<Board> Nvml::boards() const {
    std::vector<Board> found;
    unsigned count = 0;
    call("nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; index < count; ++index) {
        // A card that a cgroup denies us has no handle, and CUDA does not number it either.
        void* device = nullptr;
        if (call("nvmlDeviceGetHandleByIndex_v2", index, &device)) found.push_back({describe(device), slices(device)});
    }
    return found;
}

/// A GPU with no memory of its own, such as GB10 or a Jetson's, uses the host's.
MemoryInfo Nvml::memory(void* device) const {
    constexpr int not_supported = 3;
    MemoryInfo memory;
    return error_of("nvmlDeviceGetMemoryInfo", device, &memory) == not_supported ? host_memory() : memory;
}

bool Nvml::takes_one_process(const Gpu& gpu) const {
    constexpr unsigned exclusive_process = 3;
    unsigned mode = 0;
    void* device = handle(gpu);
    return device != nullptr && call("nvmlDeviceGetComputeMode", device, &mode) && mode == exclusive_process;
}

Gpu Nvml::describe(void* device) const {
    return {.uuid = text("nvmlDeviceGetUUID", device),
            .name = text("nvmlDeviceGetName", device),
            .memory_bytes = memory(device).total};
}

std::vector<Gpu> Nvml::slices(void* device) const {
    unsigned enabled = 0;
    unsigned pending = 0;
    unsigned count = 0;
    if (call("nvmlDeviceGetMigMode", device, &enabled, &pending) && enabled != 0) {
        call("nvmlDeviceGetMaxMigDeviceCount", device, &count);
    }
    std::vector<Gpu> found;
    for (unsigned index = 0; index < count; ++index) {
        void* slice = nullptr;
        if (call("nvmlDeviceGetMigDeviceHandleByIndex", device, index, &slice)) found.push_back(describe(slice));
    }
    return found;
}

void* Nvml::handle(const Gpu& gpu) const {
    void* device = nullptr;
    return call("nvmlDeviceGetHandleByUUID", gpu.uuid.c_str(), &device) ? device : nullptr;
}

unsigned Nvml::utilisation(const Gpu& gpu) const {
    std::array<unsigned, 2> card_and_memory{};
    if (void* device = handle(gpu)) call("nvmlDeviceGetUtilizationRates", device, card_and_memory.data());
    return card_and_memory[0];
}

CardState Nvml::state(const Gpu& gpu) const {
    void* device = handle(gpu);
    if (device == nullptr) return {};
    const auto [total, free, used] = memory(device);
    // Grace Hopper's memory is the host's through a link between the chips.
    unsigned is_linked = 0;
    call("nvmlDeviceGetC2cModeInfoV", device, &is_linked);
    static const auto hosts_total = host_memory().total;
    CardState state{.used_bytes = used, .is_hosts_too = is_linked != 0 || total == hosts_total};

    // More contexts than fit in any card's memory.
    std::array<ProcessInfo, 1024> processes{};
    auto count = static_cast<unsigned>(processes.size());
    // Some drivers of the 535 series write longer entries through the third version.
    if (!call("nvmlDeviceGetComputeRunningProcesses_v2", device, &count, processes.data())) return state;
    for (const auto& process : std::span(processes).first(count)) {
        state.processes.push_back(
            {static_cast<pid_t>(process.pid), process.memory == not_available ? 0 : process.memory});
    }
    if (count < 2) return state;

    constexpr unsigned working_percent = 10;
    const auto since = std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(1);
    std::array<ProcessLoad, 1024> loads{};
    count = static_cast<unsigned>(loads.size());
    if (!call("nvmlDeviceGetProcessUtilization", device, loads.data(), &count,
              static_cast<unsigned long long>(since / std::chrono::microseconds(1))))
        return state;
    for (const auto& load : std::span(loads).first(count)) {
        const auto pid = static_cast<pid_t>(load.pid);
        if (load.compute_percent >= working_percent && !std::ranges::contains(state.working, pid))
            state.working.push_back(pid);
    }
    return state;
}

} // namespace testd
