#include "process/identity.hpp"

#include "model/text.hpp"
#include "process/fd.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

namespace testd {
namespace {

std::string boot_id() { return std::string(trim(read_file("/proc/sys/kernel/random/boot_id"))); }

std::string pid_namespace() {
    struct stat status{};
    stat("/proc/self/ns/pid", &status);
    return std::to_string(status.st_ino);
}

/// Tells a process from a later one with the same id. Empty if it cannot be read.
std::string start_time(pid_t process) {
    const auto status = read_file(fmt::format("/proc/{}/stat", process));
    const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
    constexpr std::size_t state = 1;
    constexpr std::size_t started = 20;
    if (fields.size() <= started) return "";
    return fields[state] == "Z" ? "ended" : std::string(fields[started]);
}

} // namespace

std::string host_name() {
    utsname system{};
    uname(&system);
    return system.nodename;
}

std::string own_identity() {
    return fmt::format("{}/{}/{}/{}/{}", host_name(), boot_id(), pid_namespace(), getpid(), start_time(getpid()));
}

bool known_dead(const std::string& identity) {
    const auto parts = split(identity, '/');
    if (parts.size() != 5 || parts[0] != host_name()) return false;
    if (parts[1] != boot_id()) return true;
    const auto process = parse_number<pid_t>(parts[3]);
    if (parts[2] != pid_namespace() || !process) return false;
    const auto started = start_time(*process);
    return started.empty() ? kill(*process, 0) != 0 && errno == ESRCH : started != parts[4];
}

std::vector<pid_t> members_of(pid_t session) {
    std::vector<pid_t> members;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
        const auto process = parse_number<pid_t>(entry.path().filename().native());
        if (process && getsid(*process) == session) members.push_back(*process);
    }
    return members;
}

pid_t parent_of(pid_t process) {
    const auto status = read_file(fmt::format("/proc/{}/status", process));
    return parse_number<pid_t>(trim(between(status, "\nPPid:", "\n").value_or(""))).value_or(0);
}

} // namespace testd
