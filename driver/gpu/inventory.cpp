#include "gpu/inventory.hpp"

#include "gpu/self_check.hpp"
#include "model/text.hpp"
#include "process/child.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

namespace testd {
namespace {

bool is_slice(std::string_view selector) { return selector.starts_with("MIG-"); }

std::optional<Gpu> named_gpu(const std::vector<Board>& boards, std::string_view selector) {
    const auto index = parse_number<std::size_t>(selector);
    for (std::size_t position = 0; position < boards.size(); ++position) {
        const auto& [gpu, slices] = boards[position];
        // For a divided card CUDA takes its first slice.
        if (index == position || (selector.starts_with("GPU-") && gpu.uuid.starts_with(selector))) {
            return slices.empty() ? gpu : slices.front();
        }
        for (const auto& slice : slices) {
            if (is_slice(selector) && slice.uuid.starts_with(selector)) return slice;
        }
    }
    // The older form, MIG-GPU-UUID/INSTANCE/INSTANCE, is CUDA's to check.
    if (selector.starts_with("MIG-GPU-")) return Gpu{.uuid = std::string(selector), .name = "MIG slice"};
    return std::nullopt;
}

/// For a host that has CUDA and no NVML, as some containers and embedded boards do. CUDA shows only the visible cards.
std::vector<Gpu> ask_cuda() {
    if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE) == nullptr) return {};
    const Command command{{helper_path(self_check_program), "--list"}, inherited_environment({})};
    const auto listing = output_of(command, std::chrono::seconds(20)).value_or("");
    std::vector<Gpu> gpus;
    for (const auto line : split(listing, '\n')) {
        const auto words = split(line, '\t');
        if (words.size() != 4 || words[0] != "device") continue;
        gpus.push_back(
            {std::string(words[1]), std::string(words[3]), parse_number<std::uint64_t>(words[2]).value_or(0)});
    }
    return gpus;
}

/// CUDA itself looks for its control daemon there.
bool is_mps_running() {
    const auto folder = environment_variable("CUDA_MPS_PIPE_DIRECTORY");
    return access(((folder.empty() ? "/tmp/nvidia-mps" : folder) + "/control").c_str(), F_OK) == 0;
}

Inventory find_gpus(const std::optional<std::string>& visible) {
    const auto nvml = std::make_shared<Nvml>();
    Inventory inventory{
        .driver = nvml->driver(), .is_restricted = visible.has_value(), .has_mps = is_mps_running(), .nvml = nvml};
    const auto add = [&](const Gpu& gpu, std::string_view selector) {
        inventory.gpus.push_back(gpu);
        inventory.selectors.emplace_back(selector);
        inventory.is_exclusive = inventory.is_exclusive || inventory.has_mps || nvml->takes_one_process(gpu);
        inventory.used_at_first.push_back(nvml->state(gpu).used_bytes);
    };
    if (inventory.driver.empty()) {
        for (const auto& gpu : ask_cuda()) add(gpu, gpu.uuid);
        return inventory;
    }
    const auto boards = nvml->boards();
    if (!visible) {
        for (const auto& [position, board] : std::views::enumerate(boards)) {
            const auto& [gpu, slices] = board;
            // CUDA does not know a Jetson's GPU by the bare UUID that NVML gives for it.
            if (slices.empty()) add(gpu, gpu.uuid.starts_with("GPU-") ? gpu.uuid : std::to_string(position));
            for (const auto& slice : slices) add(slice, slice.uuid);
        }
        return inventory;
    }
    // The caller's own words are passed on, because CUDA may number the cards differently from NVML. Like CUDA, stop
    // at the first one that names no card.
    for (const auto word : split(*visible, ',')) {
        const auto gpu = named_gpu(boards, trim(word));
        if (!gpu || std::ranges::contains(inventory.gpus, gpu->uuid, &Gpu::uuid)) break;
        add(*gpu, trim(word));
    }
    return inventory;
}

} // namespace

std::optional<std::string> Inventory::visible_devices(std::span<const std::size_t> own,
                                                      std::span<const std::size_t> others) const {
    if (selectors.size() < 2) return std::nullopt;
    std::vector<std::string_view> words;
    for (const auto card : own) words.emplace_back(selectors[card]);
    // A process that is shown a slice uses that slice alone, wherever it stands in the list.
    for (const auto card : others) {
        if (!is_slice(gpus[own.front()].uuid) && !is_slice(gpus[card].uuid)) words.emplace_back(selectors[card]);
    }
    return fmt::to_string(fmt::join(words, ","));
}

bool Inventory::is_busy(std::size_t gpu) const {
    constexpr unsigned busy_percent = 10;
    return utilisation(gpu) >= busy_percent;
}

unsigned Inventory::utilisation(std::size_t gpu) const { return gpu < gpus.size() ? nvml->utilisation(gpus[gpu]) : 0; }

CardState Inventory::state(std::size_t gpu) const { return gpu < gpus.size() ? nvml->state(gpus[gpu]) : CardState{}; }

std::shared_future<Inventory> find_gpus_soon() {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return std::async(std::launch::async, find_gpus,
                      visible != nullptr ? std::optional<std::string>(visible) : std::nullopt);
}

} // namespace testd
