#include "client/transport.hpp"

#include "http/httplib.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "process/environment.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

using httplib::StatusCode;

std::string path_of(const std::string& route, const Parameters& parameters = {}) {
    httplib::Params given;
    for (const auto& [name, value] : parameters) {
        if (!value.empty()) given.emplace(name, value);
    }
    const auto path = std::string(api_root) + route;
    return given.empty() ? path : httplib::append_query_params(path, given);
}

[[noreturn]] void throw_failure(const std::string& url, httplib::Error error) {
    using enum httplib::Error;
    const auto cause = httplib::to_string(error);
    if (error == SSLServerVerification || error == SSLServerHostnameVerification || error == SSLLoadingCerts) {
        throw std::runtime_error(fmt::format("the certificate of {} is not trusted for that name ({}): set "
                                             "GPU_TESTD_CA_FILE to the PEM file of its issuer",
                                             url, cause));
    }
    if (error == Connection || error == ConnectionTimeout) {
        throw Unreachable(
            fmt::format("cannot reach the daemon at {} ({}): start one with 'gpu-testd serve'", url, cause), false);
    }
    throw Unreachable(fmt::format("lost the daemon at {} ({})", url, cause), error != SSLConnection);
}

/// Empty for an answer that is not the daemon's own, such as a proxy's.
std::string detail_in(std::string_view body) try { return decode<ApiError>(body).detail; } catch (const UsageError&) {
    return "";
}

[[noreturn]] void throw_refusal(const std::string& url, int status, std::string_view body) {
    if (status == StatusCode::Unauthorized_401) {
        throw std::runtime_error(
            fmt::format("the daemon at {} refused our token: set GPU_TESTD_TOKEN to one of its tokens", url));
    }
    const auto detail = detail_in(body);
    if (status == StatusCode::RequestTimeout_408 || status == StatusCode::TooManyRequests_429 ||
        (status >= StatusCode::BadGateway_502 && status <= StatusCode::GatewayTimeout_504)) {
        throw Unreachable(fmt::format("the daemon at {} is not available (HTTP {}){}{}", url, status,
                                      detail.empty() ? "" : ": ", detail),
                          true);
    }
    if (detail.empty())
        throw std::runtime_error(fmt::format("the answer of {} (HTTP {}) is not gpu-testd's", url, status));
    if (status < StatusCode::InternalServerError_500 && status != StatusCode::Forbidden_403) throw UsageError(detail);
    throw std::runtime_error(fmt::format("the daemon at {} says: {}", url, detail));
}

std::string body_of(const std::string& url, httplib::Result result) {
    if (!result) throw_failure(url, result.error());
    if (result->status >= StatusCode::MultipleChoices_300) throw_refusal(url, result->status, result->body);
    return std::move(result->body);
}

/// A bundled OpenSSL does not know where this host keeps its certificates.
std::string trusted_certificates() {
    for (const char* variable : {"GPU_TESTD_CA_FILE", "SSL_CERT_FILE"}) {
        if (auto named = environment_variable(variable); !named.empty()) return named;
    }
    for (const char* path :
         {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
        if (access(path, R_OK) == 0) return path;
    }
    return "";
}

} // namespace

std::expected<int, std::string> post_elsewhere(const std::string& server, const std::string& path,
                                               const HeaderList& headers, const std::string& body) {
    httplib::Client client(server);
    if (server.starts_with("https")) client.set_ca_cert_path(trusted_certificates());
    client.set_connection_timeout(std::chrono::seconds(5));
    client.set_read_timeout(std::chrono::seconds(5));
    const auto result = client.Post(path, httplib::Headers(headers.begin(), headers.end()), body, json_type);
    if (!result) return std::unexpected(httplib::to_string(result.error()));
    return result->status;
}

Transport::Transport(std::string_view url)
    : address_(parse_url(url)), http_(std::make_unique<httplib::Client>(address_.url())) {
    http_->set_bearer_token_auth(client_token(address_));
    if (address_.tls) http_->set_ca_cert_path(trusted_certificates());
    http_->set_tcp_nodelay(true);
    http_->set_connection_timeout(std::chrono::seconds(10));
    http_->set_write_timeout(std::chrono::seconds(60));
    // An event stream is as long as its run.
    http_->set_payload_max_length(std::numeric_limits<std::size_t>::max());
}

Transport::~Transport() = default;

void Transport::keep_connection() {
    http_->set_keep_alive(true);
    http_->set_read_timeout(std::chrono::seconds(60));
}

std::string Transport::get(const std::string& route, const Parameters& parameters) {
    return body_of(url(), http_->Get(path_of(route, parameters)));
}

HttpResponse Transport::post(const std::string& route, const Parameters& parameters, const std::string& body,
                             const std::string& idempotency_key) {
    httplib::Headers headers;
    // The library decodes the value of every header that it receives.
    if (!idempotency_key.empty()) headers.emplace("Idempotency-Key", httplib::encode_uri_component(idempotency_key));
    auto result = http_->Post(path_of(route, parameters), headers, body, json_type);
    const int status = result ? result->status : 0;
    return {.status = status, .body = body_of(url(), std::move(result))};
}

void Transport::put(const std::string& route, const Fd& file) {
    std::string part(std::size_t{256} * 1024, '\0');
    const auto send_part = [&](std::size_t offset, std::size_t /*left*/, httplib::DataSink& sink) {
        const auto size = pread(file.get(), part.data(), part.size(), static_cast<off_t>(offset));
        return size > 0 && sink.write(part.data(), static_cast<std::size_t>(size));
    };
    const auto size = static_cast<std::size_t>(lseek(file.get(), 0, SEEK_END));
    body_of(url(), http_->Put(path_of(route), size, send_part, "application/zstd"));
}

bool Transport::exists(const std::string& route) {
    auto result = http_->Get(path_of(route));
    if (result && result->status == StatusCode::NotFound_404) return false;
    body_of(url(), std::move(result));
    return true;
}

void Transport::stream(const std::string& route, const HeaderList& headers, const ByteSink& sink) {
    // The daemon sends something several times a second, so a long silence is a dead connection.
    http_->set_read_timeout(std::chrono::seconds(30));
    int status = 0;
    std::string refusal;
    const auto on_head = [&](const httplib::Response& response) {
        status = response.status;
        return true;
    };
    const auto on_bytes = [&](const char* bytes, std::size_t size) {
        status == StatusCode::OK_200 ? sink({bytes, size}) : void(refusal.append(bytes, size));
        return true;
    };
    const auto result = http_->Get(path_of(route), httplib::Headers(headers.begin(), headers.end()), on_head, on_bytes);
    http_->set_read_timeout(CPPHTTPLIB_CLIENT_READ_TIMEOUT_SECOND);
    if (!result) throw_failure(url(), result.error());
    if (status != StatusCode::OK_200) throw_refusal(url(), status, refusal);
}

} // namespace testd
