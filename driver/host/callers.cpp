#include "host/callers.hpp"

#include "process/random.hpp"

namespace testd {
namespace {

constexpr std::size_t most_silent = 256;

/// Past this many reports, only faults are kept.
constexpr std::size_t most_reports = 1000;

} // namespace

Callers::Callers()
    : name_(random_hex()),
      listener_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket") {
    const auto address = probe::address_of(name_.c_str());
    if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_.get(), SOMAXCONN) != 0)
        throw_errno("listen for a child's descendants");
}

void Callers::watch(std::vector<pollfd>& watched) const {
    watched.push_back({.fd = listener_.get(), .events = POLLIN});
    for (const auto& line : silent_) watched.push_back({.fd = line.get(), .events = POLLIN});
}

void Callers::read() {
    const auto is_done_with = [this](Fd& line) {
        probe::Call call;
        const auto size = recv(line.get(), &call, sizeof call, 0);
        if (size != sizeof call) return size >= 0 || errno != EAGAIN;
        call.program.back() = '\0';
        if (call.is_rank) {
            ranks_.push_back({std::move(line), call});
        } else if (reports_.size() < (call.sticky_error != 0 ? 2 * most_reports : most_reports)) {
            reports_.push_back(call);
        }
        return true;
    };
    std::erase_if(silent_, is_done_with);
    for (int call = 0; (call = accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        Fd line(call, "accept");
        // Anyone on the host can find the socket's name.
        ucred peer{};
        socklen_t size = sizeof peer;
        const bool is_ours = getsockopt(call, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
        if (is_ours && !is_done_with(line) && silent_.size() < most_silent) silent_.push_back(std::move(line));
    }
}

std::vector<probe::Call> Callers::take_reports(std::int64_t before_ns) {
    std::vector<probe::Call> taken;
    for (; !reports_.empty() && reports_.front().time_ns <= before_ns; reports_.pop_front())
        taken.push_back(reports_.front());
    return taken;
}

} // namespace testd
