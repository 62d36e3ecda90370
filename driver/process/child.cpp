#include "process/child.hpp"

#include "process/identity.hpp"
#include "process/keeper_protocol.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <ranges>
#include <set>

namespace testd {
namespace {

/// A process stuck in the kernel ignores even SIGKILL, and must not hold the driver too.
constexpr int kill_patience_ms = 10'000;

/// We give a child descriptors numbered up to 199, clear of those that it opens itself, so the limit must be higher.
constexpr long least_open_files = 256;

pid_t spawn_keeper(const Command& command, const std::vector<Inherited>& descriptors) {
    static const std::string program = helper_path("gpu-testd-keeper");
    std::vector<std::string> argv{program, command.directory};
    argv.insert(argv.end(), command.argv.begin(), command.argv.end());
    std::vector<std::string> environment;
    environment.reserve(command.environment.size());
    for (const auto& [name, value] : command.environment) {
        environment.push_back(fmt::format("{}{}={}", keeper::environment_prefix, name, value));
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> actions_owner(
        &actions, posix_spawn_file_actions_destroy);
    if (sysconf(_SC_OPEN_MAX) < least_open_files)
        throw std::runtime_error(
            fmt::format("the limit on open files is too low: raise `ulimit -n` to {} or more", least_open_files));
    // Copies above every number that is given out, so that one move cannot overwrite the source of the next.
    std::vector<Fd> copies;
    for (const auto [ours, number] : descriptors) {
        copies.emplace_back(fcntl(ours, F_DUPFD_CLOEXEC, keeper::control_fd + 1), "copy a descriptor");
        posix_spawn_file_actions_adddup2(&actions, copies.back().get(), number);
    }
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    // A session of its own keeps the terminal's Ctrl-C and Ctrl-Z away: the driver decides what they do.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);

    pid_t keeper = 0;
    errno = posix_spawn(&keeper, program.c_str(), &actions, &attributes, pointers_to(argv).data(),
                        pointers_to(environment).data());
    if (errno != 0) throw_errno("start " + command.argv.front());
    return keeper;
}

/// Sends a child's descriptors to the process that will start it, with a byte for the number that each is to have. The
/// one numbered 0 is a file with the variables.
bool send_request(const Fd& socket, const Environment& variables, std::vector<Inherited> descriptors) {
    std::string assignments;
    for (const auto& [name, value] : variables) assignments += fmt::format("{}={}{}", name, value, '\0');
    const auto file = make_memory_file(assignments);
    descriptors.push_back({.ours = file.get(), .number = 0});
    const std::string numbers(std::from_range, descriptors | std::views::transform(&Inherited::number));
    return send_descriptors(socket, numbers, {std::from_range, descriptors | std::views::transform(&Inherited::ours)});
}

/// A member may fork before its signal arrives, so this looks again.
void kill_session(pid_t session) {
    std::set<pid_t> killed;
    for (std::size_t before = SIZE_MAX; std::exchange(before, killed.size()) != killed.size();) {
        for (const auto member : members_of(session)) {
            if (killed.insert(member).second) kill(member, SIGKILL);
        }
    }
}

std::string signal_name(int number) {
    constexpr std::array known{"HUP",  "INT",  "QUIT", "ILL",  "TRAP", "ABRT", "BUS", "FPE",
                               "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM", "TERM"};
    const auto index = static_cast<std::size_t>(number - 1);
    return index < known.size() ? fmt::format("SIG{}", known.at(index)) : fmt::format("signal {}", number);
}

} // namespace

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (auto& string : strings) pointers.push_back(string.data());
    pointers.push_back(nullptr);
    return pointers;
}

std::string Exit::describe() const {
    if (start_error != 0) return fmt::format("could not be started: {}", std::strerror(start_error));
    if (signal != 0) return fmt::format("was killed by {} ({})", signal_name(signal), strsignal(signal));
    return fmt::format("exited with code {}", code);
}

Child::Child(const Command& command, const std::vector<Inherited>& descriptors) {
    auto control = make_socket_pair(SOCK_SEQPACKET);
    auto all = descriptors;
    all.push_back({.ours = control.theirs.get(), .number = keeper::control_fd});
    keeper_ = spawn_keeper(command, all);
    control_ = std::move(control.ours);
}

std::unique_ptr<Child> Child::fork_from(const Fd& copy, const Environment& variables,
                                        std::vector<Inherited> descriptors) {
    auto control = make_socket_pair(SOCK_SEQPACKET);
    descriptors.push_back({.ours = control.theirs.get(), .number = keeper::control_fd});
    if (!send_request(copy, variables, std::move(descriptors))) return nullptr;
    return std::unique_ptr<Child>(new Child(std::move(control.ours)));
}

std::unique_ptr<Child> Child::answer(Fd line, const Environment& variables, std::vector<Inherited> descriptors) {
    send_request(line, variables, std::move(descriptors));
    return std::unique_ptr<Child>(new Child(std::move(line)));
}

Child::~Child() {
    signal(SIGKILL);
    while (!gone()) {
        pollfd watched{.fd = fd(), .events = POLLIN, .revents = 0};
        if (poll(&watched, 1, kill_patience_ms) == 0) return;
        update();
    }
    if (keeper_ != 0) TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
}

void Child::update() {
    while (!gone()) {
        keeper::Notice notice{};
        const auto size = recv(control_.get(), &notice, sizeof notice, 0);
        // A keeper that ends with a signal of ours unread resets the socket, and its last notice comes after that.
        if (size < 0 && errno == ECONNRESET) continue;
        if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
        if (size <= 0) {
            // A keeper that was killed takes its child along, but not that child's descendants.
            if (!exit_ && keeper_ != 0) kill_session(keeper_);
            if (!exit_) exit_ = Exit{.signal = SIGKILL};
            control_ = {};
        } else if (notice.kind == keeper::Kind::started) {
            pid_ = notice.value;
            keeper_ = notice.keeper;
        } else if (notice.kind == keeper::Kind::cannot_start) {
            exit_ = Exit{.start_error = notice.value};
        } else {
            const int status = notice.value;
            if (!exit_)
                exit_ = WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)} : Exit{.code = WEXITSTATUS(status)};
            if (notice.kind == keeper::Kind::exited) control_ = {};
        }
    }
}

void Child::signal(int number) {
    const auto byte = static_cast<unsigned char>(number);
    if (!gone()) send(control_.get(), &byte, 1, MSG_NOSIGNAL);
}

std::optional<Captured> capture(const Command& command, std::chrono::milliseconds limit, std::vector<Inherited> inputs,
                                const Control* control) {
    using namespace std::chrono_literals;
    const auto now = std::chrono::steady_clock::now;
    const auto out = make_memory_file("");
    const auto err = make_memory_file("");
    inputs.insert(inputs.end(), {{out.get(), STDOUT_FILENO}, {err.get(), STDERR_FILENO}});
    Child child(command, inputs);
    for (auto deadline = now() + limit; !child.exit(); child.update()) {
        if (control != nullptr && control->stopping())
            deadline = std::min(deadline, now() + (control->urgent() ? 1s : 10s));
        if (now() > deadline) return std::nullopt;
        pollfd watched{.fd = child.fd(), .events = POLLIN, .revents = 0};
        poll(&watched, 1, 100);
    }
    return Captured{*child.exit(), read_all(out), read_all(err)};
}

std::optional<std::string> output_of(const Command& command, std::chrono::milliseconds limit) {
    auto captured = capture(command, limit);
    return captured && captured->exit.clean() ? std::optional(std::move(captured->out)) : std::nullopt;
}

std::optional<std::string> find_program(std::string_view name, std::string_view search_path) {
    namespace fs = std::filesystem;
    while (!search_path.empty()) {
        const auto folder = search_path.substr(0, search_path.find(':'));
        search_path.remove_prefix(std::min(folder.size() + 1, search_path.size()));
        const auto path = fs::path(folder) / name;
        std::error_code ignored;
        if (fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) return fs::absolute(path);
    }
    return std::nullopt;
}

std::string helper_path(std::string_view name) {
    namespace fs = std::filesystem;
    static const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
    const auto installed = (folder / "../lib/gpu-testd" / name).lexically_normal();
    for (const auto& path : {folder / name, installed}) {
        if (fs::exists(path)) return path;
    }
    throw std::runtime_error(fmt::format("{} is missing: install gpu-testd again", installed.string()));
}

} // namespace testd
