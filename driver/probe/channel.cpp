#include "probe/channel.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>

namespace testd::probe {
namespace {

/// A test may close a descriptor, and be given its number for a file of its own.
class Descriptor {
public:
    /// It moves out of the range that programs and scripts count on.
    void adopt(int low) {
        number_ = fcntl(low, F_DUPFD_CLOEXEC, output_fd + 1);
        close(low);
        fstat(number_, &identity_);
    }

    [[nodiscard]] bool is_ours() const {
        struct stat status{};
        return fstat(number_, &status) == 0 && status.st_ino == identity_.st_ino && status.st_dev == identity_.st_dev;
    }

    void drop() {
        if (is_ours()) close(number_);
        number_ = -1;
    }

    [[nodiscard]] int get() const { return number_; }

private:
    int number_ = -1;
    struct stat identity_{};
};

constinit Descriptor channel;
constinit Descriptor log;
sockaddr_un address{};
std::array<char, word_size> cut{};
bool asks_first = false;

// Recursive, because Catch2 reports from its signal handler.
pthread_mutex_t sending = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

std::array<char, 65536> outbox;
std::size_t outbox_size = 0;

void send_all(std::string_view bytes) {
    while (!bytes.empty()) {
        const auto size = TEMP_FAILURE_RETRY(send(channel.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
        if (size <= 0) return;
        bytes.remove_prefix(static_cast<std::size_t>(size));
    }
}

/// The driver answers the secret with an order, and with the log's pipe.
bool call_driver() {
    channel.drop();
    log.drop();
    channel.adopt(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    setsockopt(channel.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    if (TEMP_FAILURE_RETRY(connect(channel.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) != 0)
        return false;
    send_all({cut.data(), cut.size()});
    // Where only an ancestor may read a process's stack, the driver's helper needs leave.
    ucred driver{};
    socklen_t size = sizeof driver;
    if (getsockopt(channel.get(), SOL_SOCKET, SO_PEERCRED, &driver, &size) == 0) prctl(PR_SET_PTRACER, driver.pid);

    auto order = Order::stop;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(sizeof(int))> control{};
    iovec part{.iov_base = &order, .iov_len = 1};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    if (TEMP_FAILURE_RETRY(recvmsg(channel.get(), &message, MSG_CMSG_CLOEXEC)) != 1) return false;
    for (auto* item = CMSG_FIRSTHDR(&message); item != nullptr; item = CMSG_NXTHDR(&message, item)) {
        int pipe = -1;
        memcpy(&pipe, CMSG_DATA(item), sizeof pipe);
        if (item->cmsg_type == SCM_RIGHTS) log.adopt(pipe);
    }
    asks_first = asks_first || order == Order::ask_first;
    return true;
}

} // namespace

bool open_channel(const char* name, const char* secret) {
    address = address_of(name);
    asks_first = false;
    memcpy(cut.data(), secret, cut.size());
    if (call_driver()) return true;
    channel.drop();
    return false;
}

void flush() {
    pthread_mutex_lock(&sending);
    if (!channel.is_ours()) call_driver();
    send_all({outbox.data(), outbox_size});
    outbox_size = 0;
    pthread_mutex_unlock(&sending);
}

void post(Kind kind, int value, bool has_context, std::string_view bytes) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const Header header{nanoseconds(now), value, static_cast<std::uint32_t>(bytes.size()), kind, has_context};
    pthread_mutex_lock(&sending);
    if (outbox_size + sizeof header + bytes.size() > outbox.size()) flush();
    memcpy(&outbox[outbox_size], &header, sizeof header);
    outbox_size += sizeof header;
    if (outbox_size + bytes.size() > outbox.size()) {
        flush();
        send_all(bytes);
    } else if (!bytes.empty()) {
        memcpy(&outbox[outbox_size], bytes.data(), bytes.size());
        outbox_size += bytes.size();
    }
    pthread_mutex_unlock(&sending);
}

void write_cut() {
    pthread_mutex_lock(&sending);
    if (!log.is_ours()) call_driver();
    [[maybe_unused]] const auto written = TEMP_FAILURE_RETRY(write(log.get(), cut.data(), cut.size()));
    pthread_mutex_unlock(&sending);
}

bool must_ask() {
    auto order = Order::stop;
    asks_first = asks_first || (recv(channel.get(), &order, 1, MSG_DONTWAIT) == 1 && order == Order::ask_first);
    return asks_first;
}

Order receive_order() {
    for (auto order = Order::stop; TEMP_FAILURE_RETRY(recv(channel.get(), &order, 1, 0)) == 1;) {
        if (order != Order::ask_first) return order;
        asks_first = true;
    }
    return Order::stop;
}

} // namespace testd::probe
