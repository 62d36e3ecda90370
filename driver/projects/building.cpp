#include "projects/building.hpp"

#include "model/error.hpp"
#include "process/child.hpp"
#include "projects/manifest.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <filesystem>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

/// The path itself need not exist yet. A program that is a link counts where the link is, not where it leads.
std::optional<fs::path> build_folder_around(const fs::path& path) {
    std::error_code ignored;
    const auto start = fs::is_directory(path, ignored) ? path : path.parent_path();
    for (auto folder = fs::weakly_canonical(start, ignored); folder.has_relative_path();
         folder = folder.parent_path()) {
        if (fs::exists(folder / "CMakeCache.txt", ignored) || fs::exists(folder / "meson-private", ignored))
            return folder;
    }
    return std::nullopt;
}

void build_folder(const fs::path& folder, const Selection& selection) {
    Command command{{"cmake", "--build", folder, "--parallel"}, inherited_environment(selection.environment)};
    assign_variables(command.environment, selection.variables);
    command.argv.push_back(std::to_string(sysconf(_SC_NPROCESSORS_ONLN)));
    if (!selection.entries.configuration.empty())
        command.argv.insert(command.argv.end(), {"--config", selection.entries.configuration});
    // Meson does not build a test's program by default.
    if (!fs::exists(folder / "CMakeCache.txt"))
        command.argv = {"ninja", "-C", folder, "all",
                        selection.entries.benchmarks ? "meson-benchmark-prereq" : "meson-test-prereq"};
    Child child(command, {{STDERR_FILENO, STDOUT_FILENO}, {STDERR_FILENO, STDERR_FILENO}});
    while (!child.exit()) {
        pollfd watched{.fd = child.fd(), .events = POLLIN};
        poll(&watched, 1, -1);
        child.update();
    }
    const auto exit = child.exit().value_or(Exit{});
    if (!exit.clean())
        throw UsageError(fmt::format("cannot build {}: {} {}", folder.string(), command.argv.front(), exit.describe()));
}

std::set<fs::path> build_folders(const Selection& selection) {
    std::set<fs::path> folders;
    const auto add = [&](const fs::path& path) {
        if (const auto folder = build_folder_around(path)) folders.insert(*folder);
    };
    const auto add_target = [&](const std::string& target) {
        const auto path = fs::path(selection.directory) / target;
        const auto manifest = manifest_at(path);
        add(path);
        if (manifest.empty()) return;
        for (const auto& declared : read_manifest(manifest).suites) add(declared.settings.path);
    };
    std::ranges::for_each(selection.targets, add_target);
    // A script or a Python test may use what the project builds.
    if (folders.empty() && !selection.settings.file.empty()) add_target(selection.settings.file);
    return folders;
}

} // namespace

bool can_build(const Selection& selection) try { return !build_folders(selection).empty(); } catch (const UsageError&) {
    return false;
}

void build_targets(const Selection& selection) {
    const auto folders = build_folders(selection);
    if (folders.empty()) throw UsageError("--build needs a target in a configured CMake or Meson build folder");
    for (const auto& folder : folders) build_folder(folder, selection);
}

} // namespace testd
