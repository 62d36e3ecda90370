// The keeper: a small program that stands between the driver and one child.
//
// It is a subreaper, so every descendant of that child comes back to it, even one that left the process group. It
// also outlives a driver that was killed outright, and then kills them all. It uses libc alone, to start quickly.
//
// Its arguments are a folder and the command to start there. A fork of pytest's waiting copy has forked the child
// already when it executes the keeper, and gives that child's id instead.

#include "process/keeper_protocol.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

using namespace testd::keeper;

void tell(Kind kind, int value) {
    const Notice notice{.kind = kind, .value = value, .keeper = getpid()};
    send(control_fd, &notice, sizeof notice, MSG_NOSIGNAL);
}

/// Whether the process is our own child, and not a waiting copy of pytest, which must outlive this keeper.
bool is_in_our_care(long process) {
    std::array<char, 512> text{};
    snprintf(text.data(), text.size(), "/proc/%ld/stat", process);
    const int file = open(text.data(), O_RDONLY);
    const auto size = read(file, text.data(), text.size() - 1);
    close(file);
    if (size <= 0) return false;
    text[static_cast<std::size_t>(size)] = '\0';
    // "pid (name) S ppid", where the name may hold anything.
    char* name_end = strrchr(text.data(), ')');
    if (name_end == nullptr || strtol(name_end + 3, nullptr, 10) != getpid()) return false;
    *name_end = '\0';
    return strcmp(strchr(text.data(), '(') + 1, spared_name) != 0;
}

/// Signals each of our children and its group, and returns whether there were any. Only our own children are safe to
/// signal, since their ids cannot be reused before we reap them. Their children become ours as they die.
bool signal_children(int signal) {
    DIR* processes = opendir("/proc");
    if (processes == nullptr) return true;
    bool found = false;
    while (const dirent* entry = readdir(processes)) {
        const long process = strtol(entry->d_name, nullptr, 10);
        if (process <= 0 || !is_in_our_care(process)) continue;
        found = true;
        kill(static_cast<pid_t>(-process), signal);
        kill(static_cast<pid_t>(process), signal);
    }
    closedir(processes);
    return found;
}

[[noreturn]] void become_child(char** argv, pid_t group) {
    setpgid(0, group);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    // `execvp` would hand a program for another machine to the shell.
    (strchr(argv[0], '/') != nullptr ? execv : execvp)(argv[0], argv);
    tell(Kind::cannot_start, errno);
    _exit(127);
}

pid_t start_child(char** argv) {
    const pid_t group = make_group();
    // posix_spawn cannot ask for the signal that follows the parent's death.
    const pid_t child = vfork(); // NOLINT(*unsafe-functions,cert-msc*)
    if (child == 0) become_child(argv, group);
    return child;
}

/// Reaps what has ended, and clears `child` when it is among them. Returns whether any descendant is left.
bool reap(pid_t& child) {
    int child_status = -1;
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (ended == child) child_status = status;
    }
    const bool some_left = ended == 0 && ((child != 0 && child_status == -1) || signal_children(0));
    if (child_status != -1) {
        tell(some_left ? Kind::exited_leaving : Kind::exited, child_status);
        child = 0;
    }
    return some_left;
}

void watch(pid_t child, int child_signals) {
    constexpr int rescan_ms = 20;
    std::array<pollfd, 2> watched{{{child_signals, POLLIN, 0}, {control_fd, POLLIN, 0}}};
    bool killing = false;
    while (reap(child)) {
        if (killing) signal_children(SIGKILL);
        poll(watched.data(), killing ? 1 : 2, killing ? rescan_ms : -1);
        signalfd_siginfo ignored{};
        while (read(child_signals, &ignored, sizeof ignored) > 0) {}
        if (killing || watched[1].revents == 0) continue;

        unsigned char signal = 0;
        if (recv(control_fd, &signal, 1, 0) != 1) signal = SIGKILL;
        killing = signal == SIGKILL;
        if (child != 0) kill(-getpgid(child), signal);
    }
}

} // namespace

int main(int argc, char** argv) {
    if (argc < 2 || fcntl(control_fd, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("gpu-testd-keeper is a part of gpu-testd, and does nothing alone\n", stderr);
        return 2;
    }
    if (argc > 2 && chdir(argv[1]) != 0) {
        tell(Kind::cannot_start, errno);
        return 1;
    }
    for (char** entry = environ; *entry != nullptr; ++entry) ++*entry;
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    const int child_signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

    const pid_t child = argc == 2 ? static_cast<pid_t>(strtol(argv[1], nullptr, 10)) : start_child(argv + 2);
    if (child < 0) {
        tell(Kind::cannot_start, errno);
        return 1;
    }
    tell(Kind::started, child);
    watch(child, child_signals);
}
