// Stands between a launcher and one rank, as a keeper does between the driver and a child.
//
// Launchers pass on no descriptors and mix their ranks' output, so this fetches the rank's own from the driver. It then
// ends as the rank did. On another host it finds no driver, and only runs the rank.

#include "probe/calls.hpp"
#include "process/keeper_protocol.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <string_view>

namespace {

using namespace testd;

constexpr std::size_t most_descriptors = 16;

/// Descriptors, and for each the number that it is to have. Number 0 holds variables, each ended by a NUL.
struct Request {
    std::array<unsigned char, most_descriptors> numbers{};
    std::array<int, most_descriptors> descriptors{};
    std::size_t count = 0;
};

Request receive(int line) {
    Request request;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof request.descriptors)> control{};
    iovec part{.iov_base = request.numbers.data(), .iov_len = request.numbers.size()};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const auto size = TEMP_FAILURE_RETRY(recvmsg(line, &message, MSG_CMSG_CLOEXEC));
    if (size <= 0 || CMSG_FIRSTHDR(&message) == nullptr) return {};
    request.count = static_cast<std::size_t>(size);
    memcpy(request.descriptors.data(), CMSG_DATA(CMSG_FIRSTHDR(&message)), request.count * sizeof(int));
    return request;
}

/// The launcher may have put its own items in the two lists.
void set_variables(int file) {
    struct stat status{};
    fstat(file, &status);
    auto* text = static_cast<char*>(
        mmap(nullptr, static_cast<std::size_t>(status.st_size), PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0));
    for (char* name = text; text != MAP_FAILED && name < text + status.st_size;) {
        char* value = strchr(name, '=');
        *value++ = '\0';
        const bool is_list = name == std::string_view("LD_PRELOAD") || name == std::string_view("ASAN_OPTIONS");
        char* joined = nullptr;
        setenv(name,
               is_list && getenv(name) != nullptr && asprintf(&joined, "%s:%s", getenv(name), value) > 0 ? joined
                                                                                                         : value,
               1);
        name = value + strlen(value) + 1;
    }
}

[[noreturn]] void run(char** argv) {
    execvp(argv[0], argv);
    perror(argv[0]);
    _exit(127);
}

[[noreturn]] void become_rank(const Request& request, const sigset_t& mask, char** argv) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    std::array<char, 16> keeper{};
    snprintf(keeper.data(), keeper.size(), "%d", getppid());
    setenv(probe::rank_keeper_variable, keeper.data(), 1);
    for (std::size_t index = 0; index < request.count; ++index) {
        if (request.numbers[index] == 0) set_variables(request.descriptors[index]);
        if (request.numbers[index] != 0) dup2(request.descriptors[index], request.numbers[index]);
    }
    run(argv);
}

/// Passes on the launcher's signals and the driver's. Returns the wait status.
int watch(pid_t rank, int line, const sigset_t& signals) {
    std::array<pollfd, 2> watched{{{signalfd(-1, &signals, 0), POLLIN, 0}, {line, POLLIN, 0}}};
    int status = 0;
    while (waitpid(rank, &status, WNOHANG) == 0) {
        poll(watched.data(), watched.size(), -1);
        signalfd_siginfo caught{};
        if (watched[0].revents != 0 && read(watched[0].fd, &caught, sizeof caught) > 0 && caught.ssi_signo != SIGCHLD)
            kill(rank, static_cast<int>(caught.ssi_signo));
        if (watched[1].revents == 0) continue;
        unsigned char signal = SIGKILL;
        if (recv(line, &signal, 1, 0) != 1) watched[1].fd = -1;
        kill(rank, signal);
    }
    return status;
}

void tell(int line, keeper::Kind kind, int value) {
    const keeper::Notice notice{.kind = kind, .value = value, .keeper = getpid()};
    send(line, &notice, sizeof notice, MSG_NOSIGNAL);
}

} // namespace

int main(int argc, char** argv) {
    if (argc < 2) {
        fputs("gpu-testd-rank is a part of gpu-testd, and does nothing alone\n", stderr);
        return 2;
    }
    const int line = probe::place_call({.is_rank = true});
    const auto request = receive(line);
    if (request.count == 0) run(argv + 1);

    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    const pid_t rank = fork();
    if (rank == 0) become_rank(request, mask, argv + 1);
    if (rank < 0) return 1;
    tell(line, keeper::Kind::started, rank);
    const int status = watch(rank, line, all);
    tell(line, keeper::Kind::exited, status);
    // The launcher learns of a clean end only once the driver has closed the line.
    for (char ignored = 0; status == 0 && TEMP_FAILURE_RETRY(recv(line, &ignored, 1, 0)) > 0;) {}
    if (WIFEXITED(status)) return WEXITSTATUS(status);

    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    sigdelset(&all, WTERMSIG(status));
    sigprocmask(SIG_SETMASK, &all, nullptr);
    raise(WTERMSIG(status));
    return 1;
}
