#include "gpu/inventory.hpp"

#include "model/text.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

namespace testd {

class Nvml {
public:
    Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE)), ready_(call("nvmlInit_v2")) {}
    Nvml(const Nvml&) = delete;
    Nvml& operator=(const Nvml&) = delete;
    Nvml(Nvml&&) = delete;
    Nvml& operator=(Nvml&&) = delete;
    ~Nvml() {
        if (ready_) call("nvmlShutdown");
    }

    [[nodiscard]] std::string driver() const { return text("nvmlSystemGetDriverVersion"); }

    [[nodiscard]] std::vector<Gpu> gpus() const {
        std::vector<Gpu> found;
        unsigned count = 0;
        call("nvmlDeviceGetCount_v2", &count);
        for (unsigned index = 0; index < count; ++index) {
            // A card that a cgroup denies us has no handle, and CUDA does not number it either.
            void* device = nullptr;
            if (!call("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;
            std::array<unsigned long long, 3> total_free_used{};
            call("nvmlDeviceGetMemoryInfo", device, total_free_used.data());
            found.push_back({.uuid = text("nvmlDeviceGetUUID", device),
                             .name = text("nvmlDeviceGetName", device),
                             .memory_bytes = total_free_used[0]});
        }
        return found;
    }

    /// The percentage of the last sampling period, about 200 ms, in which the card had work.
    [[nodiscard]] unsigned utilisation(const Gpu& gpu) const {
        void* device = nullptr;
        std::array<unsigned, 2> card_and_memory{};
        if (call("nvmlDeviceGetHandleByUUID", gpu.uuid.c_str(), &device)) {
            call("nvmlDeviceGetUtilizationRates", device, card_and_memory.data());
        }
        return card_and_memory[0];
    }

    [[nodiscard]] unsigned process_count(const Gpu& gpu) const {
        void* device = nullptr;
        unsigned count = 0;
        // With no room for them, NVML refuses, and says how many there are.
        if (call("nvmlDeviceGetHandleByUUID", gpu.uuid.c_str(), &device)) {
            call("nvmlDeviceGetComputeRunningProcesses_v3", device, &count, static_cast<void*>(nullptr));
        }
        return count;
    }

private:
    template <class... Arguments>
    bool call(const char* name, Arguments... arguments) const {
        void* function = library_ != nullptr ? dlsym(library_, name) : nullptr;
        return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
    }

    std::string text(const char* name, auto... arguments) const {
        std::array<char, 96> buffer{};
        return call(name, arguments..., buffer.data(), static_cast<unsigned>(buffer.size())) ? buffer.data() : "";
    }

    void* library_;
    bool ready_;
};

namespace {

std::optional<Gpu> named_gpu(const std::vector<Gpu>& all, std::string_view selector) {
    if (const auto index = parse_number<std::size_t>(selector)) {
        return *index < all.size() ? std::optional(all[*index]) : std::nullopt;
    }
    if (selector.starts_with("MIG-")) return Gpu{.uuid = std::string(selector), .name = "MIG slice"};
    const auto found = std::ranges::find_if(all, [&](const Gpu& gpu) { return gpu.uuid.starts_with(selector); });
    return selector.starts_with("GPU-") && found != all.end() ? std::optional(*found) : std::nullopt;
}

Inventory find_gpus(const std::optional<std::string>& visible) {
    const auto nvml = std::make_shared<Nvml>();
    Inventory inventory{.driver = nvml->driver(), .nvml = nvml};
    const auto all = nvml->gpus();
    if (!visible) {
        inventory.gpus = all;
        for (const auto& gpu : all) inventory.selectors.push_back(gpu.uuid);
        return inventory;
    }
    // The caller's own words are passed on, because CUDA may number the cards differently from NVML. Like CUDA, stop
    // at the first one that names no card.
    for (const auto word : split(*visible, ',')) {
        const auto gpu = named_gpu(all, trim(word));
        if (!gpu) break;
        inventory.gpus.push_back(*gpu);
        inventory.selectors.emplace_back(trim(word));
    }
    return inventory;
}

} // namespace

std::optional<std::string> Inventory::visible_devices(std::size_t first) const {
    if (selectors.size() < 2) return std::nullopt;
    auto rotated = selectors;
    std::ranges::rotate(rotated, rotated.begin() + static_cast<std::ptrdiff_t>(first));
    return fmt::to_string(fmt::join(rotated, ","));
}

bool Inventory::is_busy(std::size_t gpu) const {
    constexpr unsigned busy_percent = 10;
    return gpu < gpus.size() && nvml->utilisation(gpus[gpu]) >= busy_percent;
}

std::size_t Inventory::process_count(std::size_t gpu) const {
    return gpu < gpus.size() ? nvml->process_count(gpus[gpu]) : 0;
}

std::shared_future<Inventory> find_gpus_soon() {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return std::async(std::launch::async, find_gpus,
                      visible != nullptr ? std::optional<std::string>(visible) : std::nullopt);
}

} // namespace testd
