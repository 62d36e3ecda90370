#include "projects/building.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "process/child.hpp"
#include "projects/manifest.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/file.h>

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

Command build_command(const fs::path& folder, const Selection& selection) {
    Command command{{"cmake", "--build", folder, "--parallel"}, inherited_environment(selection.environment)};
    assign_variables(command.environment, selection.variables);
    command.argv.push_back(std::to_string(sysconf(_SC_NPROCESSORS_ONLN)));
    if (!selection.entries.configuration.empty())
        command.argv.insert(command.argv.end(), {"--config", selection.entries.configuration});
    // Meson does not build a test's program by default.
    if (!fs::exists(folder / "CMakeCache.txt"))
        command.argv = {"ninja", "-C", folder, "all",
                        selection.entries.benchmarks ? "meson-benchmark-prereq" : "meson-test-prereq"};
    return command;
}

/// Returns what went wrong, or an empty text after a clean build or a stop.
std::string build_folder(const fs::path& folder, const Selection& selection, int output, const Control& control) {
    constexpr int pause_ms = 50;
    pollfd stop{.fd = control.fd(), .events = POLLIN};
    // Two builds at once would write the same files.
    const Fd lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open " + folder.string());
    while (!control.stopping() && flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        poll(&stop, 1, pause_ms);
    if (control.stopping()) return "";

    const auto command = build_command(folder, selection);
    Child child(command, {{output, STDOUT_FILENO}, {output, STDERR_FILENO}});
    while (!child.exit() && !control.stopping()) {
        std::array watched{stop, pollfd{.fd = child.fd(), .events = POLLIN}};
        poll(watched.data(), watched.size(), -1);
        child.update();
    }
    const auto exit = child.exit().value_or(Exit{});
    return exit.clean() ? ""
                        : fmt::format("cannot build {}: {} {}", folder.string(), command.argv.front(), exit.describe());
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
    if (folders.empty()) throw UsageError("--build needs a target in a configured CMake or Meson build folder");
    return folders;
}

} // namespace

bool can_build(const Selection& selection) try { return !build_folders(selection).empty(); } catch (const UsageError&) {
    return false;
}

void check_build(const Selection& selection) { build_folders(selection); }

void build_targets(const Selection& selection) {
    if (!selection.builds) return;
    for (const auto& folder : build_folders(selection)) {
        if (const auto failure = build_folder(folder, selection, STDERR_FILENO, Control()); !failure.empty())
            throw UsageError(failure);
    }
}

void build_targets(const Selection& selection, const Control& control) {
    constexpr std::size_t lines_shown = 30;
    if (!selection.builds) return;
    for (const auto& folder : build_folders(selection)) {
        const auto output = make_memory_file("");
        const auto failure = build_folder(folder, selection, output.get(), control);
        if (failure.empty()) continue;
        const auto log = read_all(output);
        throw UsageError(fmt::format("{}:\n{}", failure, last_lines(log, lines_shown)));
    }
}

} // namespace testd
