#include "impact/suite_paths.hpp"

#include "model/text.hpp"
#include "probe/trace.hpp"
#include "process/child.hpp"

#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

/// The item for the path itself, or for a folder above it.
auto find_start(const auto& items, const std::string& path) {
    for (auto end = path.size(); !items.empty() && end != 0 && end != std::string::npos;
         end = path.rfind('/', end - 1)) {
        if (const auto found = items.find(path.substr(0, end)); found != items.end()) return found;
    }
    return items.end();
}

} // namespace

std::string normal_path(std::string_view text) {
    std::error_code ignored;
    const auto up = text.rfind("/..");
    const bool goes_up = up != std::string_view::npos && lies_in(text.substr(up), "/..");
    const auto path =
        goes_up ? fs::weakly_canonical(text.substr(0, up + 3), ignored).concat(text.substr(up + 3)) : text;
    auto normal = path.lexically_normal().string();
    if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
    return normal;
}

SuitePaths::SuitePaths(const Inputs& inputs) : places_(&inputs.places()) {
    for (const auto* name :
         {"CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "PYTHONPYCACHEPREFIX", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"}) {
        if (const auto folder = inputs.variable(name); !folder.empty()) caches_.push_back(normal_path(folder));
    }
}

void SuitePaths::add_link(std::string_view link, std::string_view target) {
    const auto path = normal_path(link);
    links_[path] = fs::path(path).parent_path() / target;
}

std::string SuitePaths::through_links(std::string path) const {
    constexpr int most_links = 8;
    for (int count = 0; count < most_links; ++count) {
        const auto link = find_start(links_, path);
        if (link == links_.end()) break;
        path = normal_path(link->second + path.substr(link->first.size()));
    }
    return path;
}

bool SuitePaths::is_input(const std::string& path) const {
    return find_start(made_, path) == made_.end() && !is_ignored(path);
}

/// The kernel's files, our own, and caches whose entries are named by all that they were made from.
bool SuitePaths::is_ignored(const std::string& path) const {
    constexpr std::array roots{"/proc", "/sys", "/dev", "/run/udev"};
    constexpr std::array parts{"/__pycache__",   "/.pytest_cache",  "/pytest-of-",       "/gpu-testd-artifacts-",
                               "/.nv/",          "/.triton/",       "/.cupy/",           "/torchinductor_",
                               "/libgpu-testd-", "/gpu-testd-rank", "/gpu-testd-keeper", "/gpu_testd_pytest"};
    static const auto helpers = fs::path(helper_path(trace::tracer_name)).parent_path().string();
    const auto rest = places_->portable(path) + "/";
    const auto holds_it = [&](std::string_view folder) { return lies_in(path, folder); };
    return (std::ranges::any_of(roots, holds_it) && !path.starts_with("/dev/shm/")) || path == helpers ||
           std::ranges::any_of(caches_, holds_it) ||
           std::ranges::any_of(parts, [&](const char* part) { return rest.contains(part); });
}

} // namespace testd
