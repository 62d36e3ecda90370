// Serves the dashboard, and trades a token in a page's address for a cookie.

#include "api/route.hpp"
#include "dashboard/assets.hpp"
#include "model/text.hpp"

namespace testd {
namespace {

constexpr const char* page_policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
                                    "connect-src 'self'; base-uri 'none'; "
                                    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

bool is_page(std::string_view path) {
    constexpr auto views =
        std::to_array<std::string_view>({"runs", "queue", "benchmarks", "compare", "health", "history"});
    return path == "/" ||
           (path.starts_with('/') && std::ranges::contains(views, path.substr(1, path.find('/', 1) - 1)));
}

std::optional<HttpResponse> asset_response(const HttpRequest& request, std::string_view path) {
    const auto assets = dashboard_assets();
    const auto asset = std::ranges::find(assets, path, &Asset::path);
    if (asset == assets.end()) return std::nullopt;
    const bool gzipped = request.header("Accept-Encoding").contains("gzip");
    HttpResponse response{.type = std::string(asset->type),
                          .body = std::string(gzipped ? asset->gzipped : asset->bytes),
                          .headers = {{"Vary", "Accept-Encoding"}}};
    if (gzipped) response.headers.emplace_back("Content-Encoding", "gzip");
    if (path == "/index.html") return response;

    const auto etag = "W/" + std::string(asset->etag);
    if (request.header("If-None-Match").contains(asset->etag)) response = {.status = 304, .type = ""};
    response.headers.insert(response.headers.end(), {{"ETag", etag}, {"Cache-Control", "no-cache"}});
    return response;
}

std::string without_token(std::string_view target) {
    const auto mark = target.find('?');
    auto kept = split(target.substr(mark + 1), '&');
    std::erase_if(
        kept, [](std::string_view pair) { return decode_hex_escapes(pair.substr(0, pair.find('=')), "%") == "token"; });
    return fmt::format("{}{}{}", target.substr(0, mark), kept.empty() ? "" : "?", fmt::join(kept, "&"));
}

/// A wrong token leaves the address too: it may be right somewhere else.
HttpResponse sign_in(const Gate& gate, const HttpRequest& request, const std::string& token) {
    auto address = without_token(request.target);
    auto cookie = gate.cookie_for(request, token);
    if (!cookie) address += address.contains('?') ? "&refused=1" : "?refused=1";
    HttpResponse response{.status = 303, .type = "", .headers = {{"Location", address}}};
    if (cookie) response.headers.emplace_back("Set-Cookie", std::move(*cookie));
    return response;
}

} // namespace

std::optional<HttpResponse> dashboard_response(const Gate& gate, const HttpRequest& request) {
    if (request.method != "GET" && request.method != "HEAD") return std::nullopt;
    if (request.path.starts_with("/assets/")) return asset_response(request, request.path);
    const bool is_known = is_page(request.path);
    if (!is_known && (request.path.starts_with("/api/") || !request.header("Accept").contains("text/html")))
        return std::nullopt;

    // An address that is not ours is never the goal of a redirect.
    const auto token = is_known ? request.query.find("token") : request.query.end();
    auto response =
        token != request.query.end() ? sign_in(gate, request, token->second) : asset_response(request, "/index.html");
    if (!response) return std::nullopt;
    // The page holds no data, and asks for a token itself.
    if (response->status == 200 && !gate.identify(request)) response->status = 401;
    if (response->status == 200 && !is_known) response->status = 404;
    response->headers.insert(response->headers.end(),
                             {{"Content-Security-Policy", page_policy}, {"Referrer-Policy", "same-origin"}});
    return response;
}

} // namespace testd
