// The library accepts, parses heads and writes responses. Its own connections have no limit on a request's whole time,
// and it reads a body before it knows who sent it, so it is given ours, and is never shown a body.

#include "http/http_server.hpp"

#include "http/httplib.hpp"
#include "model/json.hpp"
#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

class ConnectionStream final : public httplib::Stream {
public:
    explicit ConnectionStream(Connection& connection) : connection_(&connection) {}

    // Reading and writing do their own waiting.
    [[nodiscard]] bool is_readable() const override { return connection_->has_unread(); }
    [[nodiscard]] bool wait_readable() const override { return true; }
    [[nodiscard]] bool wait_writable() const override { return true; }
    ssize_t read(char* bytes, std::size_t size) override { return connection_->read({bytes, size}); }
    ssize_t write(const char* bytes, std::size_t size) override { return connection_->write({bytes, size}); }
    void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    [[nodiscard]] socket_t socket() const override { return connection_->socket(); }
    [[nodiscard]] time_t duration() const override { return 0; }

private:
    Connection* connection_;
};

/// `Connections` has the threads.
struct AtOnce final : httplib::TaskQueue {
    bool enqueue(std::function<void()> task) override {
        task();
        return true;
    }
    void shutdown() override {}
};

/// One request and its response.
class Exchange {
public:
    explicit Exchange(Connection& connection) : connection_(&connection) {}

    void begin(httplib::Request& head) {
        head_ = &head;
        if (head.has_header("Content-Length")) {
            unread_ = parse_number<std::uint64_t>(head.get_header_value("Content-Length"));
        }
        if (head.has_header("Transfer-Encoding") || head.get_header_value_count("Content-Length") > 1) unread_.reset();
        awaits_continue_ = head.has_header("Expect");
        for (const char* name : {"Content-Length", "Transfer-Encoding", "Expect"}) head.headers.erase(name);
        head.headers.emplace("Content-Length", "0");
    }

    void respond(const HttpHandler& handler, httplib::Response& out) {
        auto response = answer(handler);
        may_go_on_ = unread_ == 0U && response.status < 400;
        if (!response.allows_ranges) head_->ranges.clear();
        // The library refuses a tail that is longer than the body, which then means all of it.
        const auto is_all = [&](const httplib::Range& range) {
            return range.first < 0 && std::cmp_greater_equal(range.second, response.body.size());
        };
        if (std::ranges::any_of(head_->ranges, is_all)) head_->ranges.clear();
        out.status = head_->ranges.empty() ? response.status : httplib::StatusCode::PartialContent_206;
        for (const auto& [name, value] : response.headers) {
            out.headers.erase(name);
            out.set_header(name, value);
        }
        if (response.stream) {
            out.set_chunked_content_provider(
                response.type,
                [next = std::move(response.stream)](std::size_t, auto& sink) { return send_part(next, sink); });
        } else if (!response.type.empty()) {
            out.set_content(std::move(response.body), response.type);
        }
    }

    /// Whether the next byte on the connection starts another request.
    [[nodiscard]] bool may_go_on() const { return may_go_on_; }

private:
    HttpResponse answer(const HttpHandler& handler) {
        if (!unread_) return problem_response(411, "send the body with one Content-Length, not in chunks");
        const auto& given = head_->params;
        const auto twice = std::ranges::adjacent_find(given, {}, &httplib::Params::value_type::first);
        return twice == given.end() ? handler(request()) : problem_response(400, twice->first + " is given twice");
    }

    HttpRequest request() {
        return {.method = head_->method,
                .path = head_->path,
                .target = head_->target,
                .query = Parameters(head_->params.begin(), head_->params.end()),
                .header = [this](const std::string& name) { return head_->get_header_value(name); },
                .body_size = *unread_,
                .read_body = [this](const ByteSink& sink) { read_body(sink); },
                .client_is_gone = [connection = connection_] { return connection->client_is_gone(); }};
    }

    void read_body(const ByteSink& sink) {
        if (std::exchange(awaits_continue_, false)) connection_->write("HTTP/1.1 100 Continue\r\n\r\n");
        connection_->expect_body();
        std::string part(std::min<std::uint64_t>(*unread_, std::size_t{16} * 1024), '\0');
        while (*unread_ > 0) {
            const auto size = connection_->read({part.data(), std::min<std::uint64_t>(*unread_, part.size())});
            if (size <= 0) throw HttpError(408, "the body was cut short, or came too slowly");
            *unread_ -= static_cast<std::size_t>(size);
            sink({part.data(), static_cast<std::size_t>(size)});
        }
    }

    static bool send_part(const std::function<std::optional<std::string>()>& next, httplib::DataSink& sink) {
        try {
            if (const auto part = next()) return sink.write(part->data(), part->size());
        } catch (const std::exception&) {
            return false; // The status has been sent. A body with no end tells the client.
        }
        sink.done();
        return true;
    }

    Connection* connection_;
    httplib::Request* head_ = nullptr;
    std::optional<std::uint64_t> unread_ = 0; ///< Nothing if the length of the body is unclear.
    bool awaits_continue_ = false;
    bool may_go_on_ = false;
};

thread_local Exchange* current_exchange = nullptr;

} // namespace

class HttpServer::Protocol final : public httplib::Server {
public:
    explicit Protocol(TlsContext tls) : connections(std::move(tls), [this](Connection& each) { serve(each); }) {
        new_task_queue = [] { return new AtOnce; };
        set_tcp_nodelay(true);
        set_keep_alive_timeout(30);
        set_keep_alive_max_count(std::numeric_limits<int>::max());
        set_default_headers({{"X-Content-Type-Options", "nosniff"},
                             {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
                             {"Cache-Control", "no-store"}});
        // The library's default would let a second daemon share the port.
        set_socket_options([](int socket) {
            const int on = 1;
            setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        });
        set_pre_routing_handler([this](const httplib::Request&, httplib::Response& response) {
            current_exchange->respond(handler, response);
            return HandlerResponse::Handled;
        });
        set_error_handler([](const httplib::Request&, httplib::Response& response) {
            if (!response.body.empty()) return HandlerResponse::Unhandled;
            const auto* detail = response.status == 416 ? "the range is malformed or lies past the end"
                                                        : "the head of the request is malformed, too long or too slow";
            response.set_content(problem_response(response.status, detail).body, problem_type);
            return HandlerResponse::Handled;
        });
    }

    HttpHandler handler;
    Connections connections;

private:
    bool process_and_close_socket(socket_t socket) override {
        connections.add(Fd(socket, "accept a connection"));
        return true;
    }

    void serve(Connection& connection) {
        ConnectionStream stream(connection);
        for (bool closed = false; !closed && connection.await_request();) {
            Exchange exchange(connection);
            current_exchange = &exchange;
            try {
                const auto begin = [&](httplib::Request& head) { exchange.begin(head); };
                if (!process_request(stream, "", 0, "", 0, false, closed, begin) || !exchange.may_go_on())
                    closed = true;
            } catch (const std::exception&) {
                closed = true; // One connection's trouble must not end the daemon.
            }
            current_exchange = nullptr;
        }
        connection.close_gently();
    }
};

HttpResponse problem_response(int status, const std::string& detail) {
    return {.status = status,
            .type = problem_type,
            .body = encode(ApiError{status, httplib::status_message(status), detail})};
}

HttpServer::HttpServer(Address address, TlsContext tls) : address_(std::move(address)) {
    address_.tls = tls != nullptr;
    protocol_ = std::make_unique<Protocol>(std::move(tls));
    const int wanted = address_.port.value_or(default_port);
    const int port = wanted == 0 ? protocol_->bind_to_any_port(address_.host) : wanted;
    if (port < 0 || (wanted != 0 && !protocol_->bind_to_port(address_.host, port))) {
        throw_errno("listen on " + address_.url());
    }
    address_.port = port;
}

void HttpServer::start(HttpHandler handler) {
    protocol_->handler = std::move(handler);
    listener_ = std::thread([this] { protocol_->listen_after_bind(); });
    protocol_->wait_until_ready();
}

HttpServer::~HttpServer() {
    if (!listener_.joinable()) return;
    // Streams end with the listener, so they go first.
    protocol_->connections.close_all();
    protocol_->stop();
    listener_.join();
}

} // namespace testd
