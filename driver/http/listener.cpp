#include "http/listener.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace testd {
namespace {

void set_option(int socket, int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
}

} // namespace

Listener::Listener(const Address& address) {
    constexpr int backlog = 512;
    const auto action = "listen on " + address.url();
    const addrinfo wanted{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const auto port = std::to_string(address.port.value_or(default_port));
    if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &wanted, &found); error != 0)
        throw std::runtime_error(fmt::format("cannot {}: {}", action, gai_strerror(error)));
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> places(found, freeaddrinfo);
    for (const auto* place = found; place != nullptr; place = place->ai_next) {
        const int made = socket(place->ai_family, place->ai_socktype | SOCK_CLOEXEC, place->ai_protocol);
        if (made < 0) continue;
        socket_ = Fd(made, action);
        set_option(made, SOL_SOCKET, SO_REUSEADDR, 1);
        set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
        if (place->ai_family == AF_INET6) set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        if (bind(made, place->ai_addr, place->ai_addrlen) == 0 && listen(made, backlog) == 0) return;
    }
    throw_errno(action);
}

int Listener::port() const {
    // The port lies at the same place in an address of either family.
    sockaddr_in6 address{};
    socklen_t size = sizeof address;
    getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin6_port);
}

void Listener::start(std::function<void(Fd)> take) {
    thread_ = std::jthread([socket = socket_.get(), take = std::move(take)](const std::stop_token& stop) {
        const std::stop_callback wake(stop, [socket] { shutdown(socket, SHUT_RDWR); });
        while (!stop.stop_requested()) {
            const int accepted = accept4(socket, nullptr, nullptr, SOCK_CLOEXEC);
            // Descriptors or memory may have run out for a moment.
            accepted < 0 ? std::this_thread::sleep_for(std::chrono::milliseconds(1)) : take(Fd(accepted, "accept"));
        }
    });
}

} // namespace testd
