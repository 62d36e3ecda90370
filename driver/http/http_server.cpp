// The one source that serves through the library, which parses heads and writes responses. Its own connections have no
// limit on a request's whole time, and it reads a body before it knows who sent it. So it is given our connections,
// through what it offers to a subclass, and is never shown a body.

#include "http/http_server.hpp"

#include "http/httplib.hpp"
#include "model/json.hpp"
#include "model/text.hpp"

#include <set>

namespace testd {
namespace {

/// To the library a request ends with its head.
class HeadStream final : public httplib::Stream {
public:
    explicit HeadStream(Connection& connection) : connection_(&connection) {}

    void end_head() { is_over_ = true; }

    // Reading and writing do their own waiting.
    [[nodiscard]] bool is_readable() const override { return connection_->has_unread(); }
    [[nodiscard]] bool wait_readable() const override { return true; }
    [[nodiscard]] bool wait_writable() const override { return true; }
    ssize_t read(char* bytes, std::size_t size) override { return is_over_ ? 0 : connection_->read({bytes, size}); }
    ssize_t write(const char* bytes, std::size_t size) override { return connection_->write({bytes, size}); }
    void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
    [[nodiscard]] socket_t socket() const override { return connection_->socket(); }
    [[nodiscard]] time_t duration() const override { return 0; }

private:
    Connection* connection_;
    bool is_over_ = false;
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
    }

    void respond(const HttpHandler& handler, httplib::Response& out) {
        auto response = answer(handler);
        may_go_on_ = unread_ == 0U && response.status < 400;
        // The library says so itself after an error.
        if (!may_go_on_ && response.status < 400) out.set_header("Connection", "close");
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
        // The library's own list drops a pair that it has seen, and its releases differ in the order of the rest.
        std::set<std::string> names;
        for (const auto pair : split(between(head_->target, "?", "#").value_or(""), '&')) {
            const auto name = decode_hex_escapes(pair.substr(0, pair.find('=')), "%");
            if (!pair.empty() && !names.insert(name).second) return problem_response(400, name + " is given twice");
        }
        return handler(request());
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

/// Speaks on one connection.
class Protocol final : public httplib::Server {
public:
    Protocol(Connection& connection, const HttpHandler& handler) : connection_(&connection) {
        // The library ends every stream while it has no socket.
        svr_sock_ = connection.socket();
        set_keep_alive_timeout(30);
        set_keep_alive_max_count(std::numeric_limits<int>::max());
        set_default_headers({{"X-Content-Type-Options", "nosniff"},
                             {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
                             {"Cache-Control", "no-store"}});
        set_pre_routing_handler([this, &handler](const httplib::Request&, httplib::Response& response) {
            exchange_->respond(handler, response);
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

    void serve() {
        for (bool closed = false; !closed && connection_->await_request();) {
            HeadStream stream(*connection_);
            exchange_.emplace(*connection_);
            const auto begin = [&](httplib::Request& head) {
                stream.end_head();
                exchange_->begin(head);
            };
            try {
                if (!process_request(stream, "", 0, "", 0, false, closed, begin) || !exchange_->may_go_on())
                    closed = true;
            } catch (const std::exception&) {
                closed = true; // One connection's trouble must not end the daemon.
            }
        }
        connection_->close_gently();
    }

private:
    Connection* connection_;
    std::optional<Exchange> exchange_;
};

} // namespace

HttpResponse problem_response(int status, const std::string& detail) {
    return {.status = status,
            .type = problem_type,
            .body = encode(ApiError{status, httplib::status_message(status), detail})};
}

HttpServer::HttpServer(Address address, const TlsContext& tls)
    : address_(std::move(address)),
      connections_(tls, [this](Connection& connection) { Protocol(connection, handler_).serve(); }),
      listener_({address_.host, address_.port, tls != nullptr}) {
    address_.tls = tls != nullptr;
    address_.port = listener_.port();
}

void HttpServer::start(HttpHandler handler) {
    handler_ = std::move(handler);
    listener_.start(std::bind_front(&Connections::add, &connections_));
}

} // namespace testd
