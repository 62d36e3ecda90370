#include "server/http_server.hpp"

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"

#include <fmt/format.h>
#include <httplib.h>

namespace testd {
namespace {

using httplib::Request;
using httplib::Response;
using httplib::StatusCode;
using Handled = httplib::Server::HandlerResponse;

constexpr const char* json_type = "application/json";
constexpr const char* problem_type = "application/problem+json";
constexpr std::size_t max_body = std::size_t{1} << 20U;

// Each open connection holds a thread.
constexpr std::size_t resident_threads = 4;
constexpr std::size_t max_threads = 512;

void refuse(Response& response, int status, const std::string& detail) {
    response.status = status;
    response.set_content(encode(ApiError{status, httplib::status_message(status), detail}), problem_type);
}

bool has_token(const Request& request, const std::string& token) {
    constexpr std::string_view scheme = "Bearer ";
    const auto offered = request.get_header_value("Authorization");
    return strncasecmp(offered.c_str(), scheme.data(), scheme.size()) == 0 && // NOLINT(*stringview-data-usage)
           same_secret(trim(std::string_view(offered).substr(scheme.size())), token);
}

/// The library would read the body of a refused request after all, to reach the next one on the connection. It does not
/// if the request seems to have none, and it closes a connection whose response seems to have failed.
void hang_up_after(const Request& request, Response& response) {
    auto& headers = const_cast<Request&>(request).headers;
    headers.erase("Transfer-Encoding");
    headers.erase("Content-Length");
    headers.emplace("Content-Length", "0");
    const auto body = std::exchange(response.body, {});
    response.headers.erase("Content-Type");
    response.set_content_provider(body.size(), problem_type, [body](std::size_t, std::size_t, httplib::DataSink& sink) {
        sink.write(body.data(), body.size());
        return false;
    });
}

/// This runs before any of the body is read.
Handled guard(const Request& request, Response& response, const std::string& token) {
    // A web page can make a browser call us, under our own address or under a name that the page's owner controls.
    const auto host = request.get_header_value("Host");
    if (!parse_address(host).value_or(Address{}).is_loopback()) {
        refuse(response, StatusCode::Forbidden_403, "the Host header must name a loopback address");
    } else if (request.has_header("Origin") && request.get_header_value("Origin") != "http://" + host) {
        refuse(response, StatusCode::Forbidden_403, "requests from other origins are refused");
    } else if (request.path != "/healthz" && !has_token(request, token)) {
        response.set_header("WWW-Authenticate", "Bearer");
        refuse(response, StatusCode::Unauthorized_401, "send the daemon's token as 'Authorization: Bearer TOKEN'");
    } else if (request.has_header("Transfer-Encoding")) {
        refuse(response, StatusCode::LengthRequired_411, "send the body with a Content-Length, not in chunks");
    } else if (request.get_header_value_u64("Content-Length") > max_body) {
        refuse(response, StatusCode::PayloadTooLarge_413, fmt::format("a body may have at most {} bytes", max_body));
    } else {
        return Handled::Unhandled;
    }
    hang_up_after(request, response);
    return Handled::Handled;
}

void report_exception(const Request& /*request*/, Response& response, const std::exception_ptr& thrown) {
    try {
        std::rethrow_exception(thrown);
    } catch (const HttpError& error) {
        refuse(response, error.status, error.what());
    } catch (const UsageError& error) {
        refuse(response, StatusCode::BadRequest_400, error.what());
    } catch (const std::exception& error) {
        refuse(response, StatusCode::InternalServerError_500, error.what());
    }
}

void stream_events(Api& api, const Request& request, Response& response) {
    auto position = api.open_stream(request.path_params.at("id"), request.get_header_value("Last-Event-ID"));
    response.set_chunked_content_provider(
        "text/event-stream", [&api, position](std::size_t, httplib::DataSink& sink) mutable {
            try {
                const auto events = api.next_events(position);
                if (!sink.write(events.data(), events.size())) return false;
            } catch (const std::exception&) {
                return false; // The status has been sent. A stream with no `end` tells the client.
            }
            if (position.ended) sink.done();
            return true;
        });
}

void add_routes(httplib::Server& server, Api& api) {
    const auto id = [](const Request& request) { return request.path_params.at("id"); };
    const auto parameters = [](const Request& request) {
        return Parameters(request.params.begin(), request.params.end());
    };
    server.Get("/healthz",
               [](const Request&, Response& response) { response.set_content(R"({"status":"ok"})", json_type); });
    // Reading the body here keeps the library from taking it for a form, which is what `curl -d` calls it.
    server.Post("/api/v1/runs", [&api](const Request& request, Response& response, const httplib::ContentReader& read) {
        if (request.is_multipart_form_data()) throw UsageError("the body must be JSON");
        std::string body;
        read([&](const char* bytes, std::size_t size) { return body.append(bytes, size).size() <= max_body; });
        const auto run = api.submit(body);
        response.status = StatusCode::Created_201;
        response.set_header("Location", fmt::format("/api/v1/runs/{}", run));
        response.set_content(encode(Created{run}), json_type);
    });
    server.Get("/api/v1/runs", [=, &api](const Request& request, Response& response) {
        response.set_content(api.runs(parameters(request)), json_type);
    });
    server.Get("/api/v1/runs/:id", [=, &api](const Request& request, Response& response) {
        response.set_content(api.run(id(request)), json_type);
    });
    server.Get("/api/v1/runs/:id/cases", [=, &api](const Request& request, Response& response) {
        response.set_content(api.cases(id(request), parameters(request)), json_type);
    });
    server.Get("/api/v1/runs/:id/junit", [=, &api](const Request& request, Response& response) {
        response.set_content(api.junit(id(request)), "application/xml");
    });
    server.Post("/api/v1/runs/:id/cancel", [=, &api](const Request& request, Response& response) {
        response.set_content(api.cancel(id(request)), json_type);
    });
    server.Get("/api/v1/runs/:id/events",
               [&api](const Request& request, Response& response) { stream_events(api, request, response); });
}

} // namespace

HttpServer::HttpServer(Address address, const std::string& token, Api& api)
    : address_(std::move(address)), server_(std::make_unique<httplib::Server>()) {
    auto& server = *server_;
    server.new_task_queue = [] { return new httplib::ThreadPool(resident_threads, max_threads); };
    server.set_tcp_nodelay(true);
    server.set_payload_max_length(max_body);
    server.set_default_headers({{"X-Content-Type-Options", "nosniff"},
                                {"Content-Security-Policy", "default-src 'none'"},
                                {"Cache-Control", "no-store"}});
    // The library's default would let a second daemon share the port.
    server.set_socket_options([](int socket) {
        const int on = 1;
        setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server.set_pre_routing_handler(
        [token](const Request& request, Response& response) { return guard(request, response, token); });
    server.set_exception_handler(report_exception);
    server.set_error_handler([](const Request& request, Response& response) {
        if (!response.has_header("Content-Type"))
            refuse(response, response.status, fmt::format("cannot {} {}", request.method, request.path));
    });
    add_routes(server, api);

    const int wanted = address_.port.value_or(default_port);
    const int port = wanted == 0 ? server.bind_to_any_port(address_.host) : wanted;
    if (port < 0 || (wanted != 0 && !server.bind_to_port(address_.host, port)))
        throw_errno("listen on " + address_.url());
    address_.port = port;
    thread_ = std::thread([&server] { server.listen_after_bind(); });
    server.wait_until_ready();
}

HttpServer::~HttpServer() {
    server_->stop();
    thread_.join();
}

} // namespace testd
