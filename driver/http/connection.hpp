// The daemon's connections, plain or under TLS: the time that a client may take, and who gives way when all are in use.
#pragma once

#include "model/outcome.hpp"
#include "process/fd.hpp"

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

struct ssl_ctx_st;
struct ssl_st;

namespace testd {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

/// From two PEM files. Throws UsageError.
TlsContext load_tls(const std::string& certificate_chain, const std::string& key);

/// Every transfer has a deadline, so a client that sends a byte now and then cannot keep its connection.
class Connection {
public:
    /// `tls` may be empty.
    Connection(Fd socket, const TlsContext& tls);

    /// Waits for the first byte of a request, and starts the limits on its head. False if none comes.
    bool await_request();

    /// Lifts those limits. From here on the client must send at least 16 KiB a second.
    void expect_body();

    /// These return what read(2) and write(2) would. A missed deadline is an error.
    ssize_t read(std::span<char> into);
    ssize_t write(std::string_view bytes);

    /// Ends the connection so that a client that is still sending gets to read the response.
    void close_gently();

    [[nodiscard]] int socket() const { return socket_.get(); }
    [[nodiscard]] bool has_unread() const { return !unread_.empty(); }
    [[nodiscard]] bool client_is_gone() const;

    /// When its request began or its last one ended, if it is waiting for its client now. Any thread may ask.
    [[nodiscard]] std::optional<Clock::time_point> stalled_since() const;

private:
    bool fill();
    bool wait(short events, Clock::time_point deadline);
    [[nodiscard]] short wanted_after(ssize_t result, short plain_events) const;

    Fd socket_;
    std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
    std::string buffer_;
    std::string_view unread_;
    Clock::time_point deadline_;
    std::optional<std::size_t> head_bytes_left_;
    bool served_one_ = false;
    std::atomic<Clock::time_point> since_ = Clock::now();
    std::atomic<bool> waiting_ = true;
};

/// Gives each connection a thread. At the limit, a new one takes the place of the one that has stalled longest.
class Connections {
public:
    Connections(TlsContext tls, std::function<void(Connection&)> serve)
        : tls_(std::move(tls)), serve_(std::move(serve)) {}
    Connections(const Connections&) = delete;
    Connections& operator=(const Connections&) = delete;
    Connections(Connections&&) = delete;
    Connections& operator=(Connections&&) = delete;
    ~Connections() { close_all(); }

    void add(Fd socket);

    /// Gives the responses under way a moment to finish, and returns when every thread has.
    void close_all();

    /// Half of the descriptors that the process may have, and at most 4,096.
    static std::size_t limit();

private:
    struct Served {
        Served(Fd socket, const TlsContext& tls) : connection(std::move(socket), tls) {}
        Connection connection;
        std::thread thread;
        bool dropped = false;
    };

    bool make_room();
    void serve(std::list<Served>::iterator served);

    TlsContext tls_;
    std::function<void(Connection&)> serve_;
    std::mutex mutex_;
    std::condition_variable ended_;
    std::list<Served> open_;
    std::thread last_ended_; ///< Each thread joins the one that ended before it.
    bool closing_ = false;
};

} // namespace testd
