#include "http/connection.hpp"

#include "model/error.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cstring>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr auto head_time = 10s;
constexpr auto idle_time = 30s;
constexpr auto stall_time = 30s;
constexpr auto linger_time = 1s;
constexpr std::size_t max_head_bytes = std::size_t{64} * 1024;
constexpr std::size_t buffer_bytes = std::size_t{16} * 1024;
constexpr Duration time_per_body_byte = Duration(1s) / (16 * 1024);

[[noreturn]] void throw_tls(std::string_view what, const std::string& path) {
    const auto error = ERR_get_error();
    const char* reason =
        ERR_SYSTEM_ERROR(error) ? std::strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    throw UsageError(fmt::format("cannot use {} as {}: {}", path, what, reason != nullptr ? reason : "unknown error"));
}

} // namespace

TlsContext load_tls(const std::string& certificate_chain, const std::string& key) {
    TlsContext tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    if (!tls) throw std::runtime_error("OpenSSL cannot start");
    SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION);
    SSL_CTX_set_options(tls.get(), SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(tls.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    if (SSL_CTX_use_certificate_chain_file(tls.get(), certificate_chain.c_str()) != 1) {
        throw_tls("a PEM certificate", certificate_chain);
    }
    if (SSL_CTX_use_PrivateKey_file(tls.get(), key.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(tls.get()) != 1) {
        throw_tls("the certificate's PEM key", key);
    }
    return tls;
}

Connection::Connection(Fd socket, const TlsContext& tls)
    : socket_(std::move(socket)), tls_(tls ? SSL_new(tls.get()) : nullptr, SSL_free) {
    fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
    if (!tls) return;
    if (!tls_ || SSL_set_fd(tls_.get(), socket_.get()) != 1) throw std::runtime_error("OpenSSL is out of memory");
    SSL_set_accept_state(tls_.get());
}

bool Connection::await_request() {
    since_ = Clock::now();
    deadline_ = Clock::now() + (std::exchange(served_one_, true) ? idle_time : head_time);
    if (unread_.empty() && !fill()) return false;
    deadline_ = Clock::now() + head_time;
    head_bytes_left_ = max_head_bytes;
    return true;
}

void Connection::expect_body() {
    head_bytes_left_.reset();
    deadline_ = Clock::now() + head_time;
}

ssize_t Connection::read(std::span<char> into) {
    if (unread_.empty() && !fill()) return -1;
    const auto size = unread_.copy(into.data(), into.size());
    unread_.remove_prefix(size);
    if (!head_bytes_left_) {
        deadline_ =
            std::min(deadline_ + (time_per_body_byte * static_cast<std::int64_t>(size)), Clock::now() + stall_time);
        since_ = deadline_ - stall_time;
    } else if (size > *head_bytes_left_) {
        return -1;
    } else {
        *head_bytes_left_ -= size;
    }
    return static_cast<ssize_t>(size);
}

bool Connection::fill() {
    buffer_.resize(buffer_bytes);
    while (true) {
        if (tls_) ERR_clear_error();
        const ssize_t size = tls_ ? SSL_read(tls_.get(), buffer_.data(), buffer_bytes)
                                  : recv(socket_.get(), buffer_.data(), buffer_bytes, 0);
        if (size > 0) {
            unread_ = std::string_view(buffer_).substr(0, static_cast<std::size_t>(size));
            waiting_ = false;
            return true;
        }
        if (!wait(wanted_after(size, POLLIN), deadline_)) return false;
    }
}

ssize_t Connection::write(std::string_view bytes) {
    constexpr std::size_t most_at_once = std::size_t{1} << 30U;
    bytes = bytes.substr(0, most_at_once);
    const auto deadline = Clock::now() + stall_time;
    while (!bytes.empty()) {
        if (tls_) ERR_clear_error();
        const ssize_t size = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                                  : send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (size > 0) return size;
        if (!wait(wanted_after(size, POLLOUT), deadline)) return -1;
    }
    return 0;
}

/// What to wait for before a transfer that gave `result` is tried again. Nothing if it failed for good.
short Connection::wanted_after(ssize_t result, short plain_events) const {
    if (!tls_) return result < 0 && (errno == EAGAIN || errno == EINTR) ? plain_events : short{0};
    const int error = SSL_get_error(tls_.get(), static_cast<int>(result));
    if (error == SSL_ERROR_WANT_READ) return POLLIN;
    return error == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
}

bool Connection::wait(short events, Clock::time_point deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (events == 0 || left <= 0ms) return false;
    pollfd watched{.fd = socket_.get(), .events = events, .revents = 0};
    waiting_ = true;
    const int ready = poll(&watched, 1, static_cast<int>(left.count()));
    waiting_ = false;
    return ready != 0;
}

void Connection::close_gently() {
    if (tls_ && SSL_is_init_finished(tls_.get()) != 0) SSL_shutdown(tls_.get());
    tls_.reset();
    shutdown(socket_.get(), SHUT_WR);
    deadline_ = Clock::now() + linger_time;
    while (Clock::now() < deadline_ && fill()) {}
}

bool Connection::client_is_gone() const {
    pollfd watched{.fd = socket_.get(), .events = POLLRDHUP, .revents = 0};
    return poll(&watched, 1, 0) > 0;
}

std::optional<Clock::time_point> Connection::stalled_since() const {
    return waiting_ ? std::optional(since_.load()) : std::nullopt;
}

std::size_t Connections::limit() {
    constexpr rlim_t most = 4096;
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return std::min(most, descriptors.rlim_cur / 2);
}

void Connections::add(Fd socket) {
    const std::scoped_lock lock(mutex_);
    if (closing_ || (open_.size() >= limit() && !make_room())) return;
    const auto served = open_.emplace(open_.end(), std::move(socket), tls_);
    try {
        served->thread = std::thread([this, served] { serve(served); });
    } catch (const std::system_error&) {
        open_.erase(served); // The host has no more threads: this client is turned away, and the others stay.
        make_room();
    }
}

bool Connections::make_room() {
    Served* victim = nullptr;
    auto oldest = Clock::time_point::max();
    for (auto& served : open_) {
        if (const auto since = served.connection.stalled_since(); since && *since < oldest && !served.dropped) {
            victim = &served;
            oldest = *since;
        }
    }
    if (victim == nullptr) return false;
    victim->dropped = true;
    shutdown(victim->connection.socket(), SHUT_RDWR);
    return true;
}

void Connections::serve(std::list<Served>::iterator served) {
    serve_(served->connection);
    std::unique_lock lock(mutex_);
    auto earlier = std::exchange(last_ended_, std::move(served->thread));
    open_.erase(served);
    ended_.notify_all();
    lock.unlock();
    if (earlier.joinable()) earlier.join();
}

void Connections::close_all() {
    std::unique_lock lock(mutex_);
    closing_ = true;
    const auto all_ended = [this] { return open_.empty(); };
    const auto deadline = Clock::now() + 2s;
    do {
        for (auto& served : open_) {
            const bool late = Clock::now() > deadline;
            if (late || served.connection.stalled_since())
                shutdown(served.connection.socket(), late ? SHUT_RDWR : SHUT_RD);
        }
    } while (!ended_.wait_for(lock, 10ms, all_ended));
    if (last_ended_.joinable()) last_ended_.join();
}

} // namespace testd
