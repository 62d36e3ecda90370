#include "host/probe_link.hpp"

#include "process/random.hpp"

#include <sys/socket.h>

#include <cstring>

namespace testd {
namespace {

/// Anyone on the host can call, so those who have not yet shown the secret are bounded.
constexpr std::size_t most_connections = 64;

} // namespace

ProbeLink::ProbeLink(std::string secret, Fd log)
    : secret_(std::move(secret)), name_(random_hex()), log_(std::move(log)),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket") {
    // The kernel then names the sender of all that comes through a connection.
    const int on = 1;
    setsockopt(listener_.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    const auto address = probe::address_of(name_.c_str());
    if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_.get(), SOMAXCONN) != 0)
        throw_errno("listen for the probe");
}

void ProbeLink::watch(std::vector<pollfd>& watched) const {
    watched.push_back({.fd = listener_.get(), .events = POLLIN});
    for (const auto& connection : connections_) watched.push_back({.fd = connection.socket.get(), .events = POLLIN});
}

void ProbeLink::read(const FrameHandler& handle) {
    for (int call = 0; (call = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        const int on = 1;
        setsockopt(call, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
        connections_.push_back({.socket = Fd(call, "accept")});
        const auto stranger = std::ranges::find(connections_, false, &Connection::is_welcome);
        if (connections_.size() > most_connections) connections_.erase(stranger);
    }
    for (auto& connection : connections_) {
        for (int reads = 0; reads < max_reads && receive(connection, handle); ++reads) {}
    }
    connections_.remove_if([](const Connection& connection) { return !connection.socket; });
}

/// Returns whether there may be more.
bool ProbeLink::receive(Connection& connection, const FrameHandler& handle) {
    std::array<char, read_size> chunk; // NOLINT(*member-init): clearing it would cost more than the read
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    iovec part{.iov_base = chunk.data(), .iov_len = chunk.size()};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    const auto size = recvmsg(connection.socket.get(), &message, 0);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNRESET)) connection.socket = {};
    const cmsghdr* credentials = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
    if (credentials == nullptr) return size < 0 && errno == ECONNRESET;

    ucred sender{};
    std::memcpy(&sender, CMSG_DATA(credentials), sizeof sender);
    const std::string_view bytes(chunk.data(), static_cast<std::size_t>(size));
    if (!connection.is_welcome) {
        welcome(connection, sender.pid, bytes);
        return false;
    }
    // Forked copies of the suite hold the socket too.
    if (sender.pid != owner_) return true;

    std::string_view rest = connection.inbox += bytes;
    for (probe::Header header{}; rest.size() >= sizeof header;) {
        std::memcpy(&header, rest.data(), sizeof header);
        if (rest.size() < sizeof header + header.size) break;
        Frame frame{.kind = header.kind,
                    .value = header.value,
                    .has_context = header.has_context,
                    .time = Clock::time_point(Duration(header.time_ns)),
                    .bytes = rest.substr(sizeof header, header.size)};
        rest.remove_prefix(sizeof header + header.size);
        handle(frame);
    }
    connection.inbox.erase(0, connection.inbox.size() - rest.size());
    return true;
}

void ProbeLink::welcome(Connection& connection, pid_t caller, std::string_view secret) {
    if (secret != secret_ || (owner_ != 0 && owner_ != caller)) {
        connection.socket = {};
        return;
    }
    owner_ = caller;
    connection.is_welcome = true;
    const auto greeting = static_cast<char>(asks_first_ ? probe::Order::ask_first : probe::Order::go);
    send_descriptors(connection.socket, {&greeting, 1}, {log_.get()});
}

void ProbeLink::order(probe::Order order) {
    asks_first_ = asks_first_ || order == probe::Order::ask_first;
    const auto latest = std::ranges::find_last(connections_, true, &Connection::is_welcome);
    if (!latest.empty()) send(latest.front().socket.get(), &order, 1, MSG_NOSIGNAL);
}

} // namespace testd
