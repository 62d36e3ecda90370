// A cookie is the hash of its token, and the store has the hash of that. So a cookie lasts through a restart, ends when
// its token is revoked, and does not give the token away to other ports of this host, which browsers send it to.

#include "daemon/gate.hpp"

#include "http/digest.hpp"
#include "model/text.hpp"
#include "store/service.hpp"

#include <fmt/format.h>
#include <strings.h>

namespace testd {

std::string stored_hash(std::string_view token) { return sha256(sha256(token)); }

Gate::Gate(const std::string& own_token, Address address, bool behind_proxy, StorePool& stores)
    : own_hash_(stored_hash(own_token)), address_(std::move(address)), behind_proxy_(behind_proxy),
      cookie_name_(fmt::format("gpu_testd_{}", address_.port.value_or(default_port))), stores_(&stores) {}

void Gate::check_origin(const HttpRequest& request) const {
    // A page's owner can point a name of theirs at our address. Under TLS the certificate stops that.
    const auto host = request.header("Host");
    if (!address_.tls && !behind_proxy_ && !parse_address(host).value_or(Address{}).is_loopback()) {
        throw HttpError(403, "the Host header must name a loopback address: see 'serve --behind-proxy'");
    }
    const auto origin = request.header("Origin");
    const bool is_ours =
        origin == (address_.tls ? "https://" : "http://") + host ||
        (behind_proxy_ && (origin == "https://" + host || request.header("Sec-Fetch-Site") == "same-origin"));
    if (!origin.empty() && !is_ours) throw HttpError(403, "requests from other origins are refused");
}

std::string Gate::bearer_token(const HttpRequest& request) {
    const std::string scheme = "Bearer ";
    const auto offered = request.header("Authorization");
    if (strncasecmp(offered.c_str(), scheme.c_str(), scheme.size()) != 0) return "";
    return std::string(trim(std::string_view(offered).substr(scheme.size())));
}

std::optional<Caller> Gate::identify(const HttpRequest& request) const {
    if (const auto offered = bearer_token(request); !offered.empty()) {
        auto token = token_of_cookie(sha256(offered));
        return token ? std::optional(Caller{std::move(*token)}) : std::nullopt;
    }
    const auto cookies = "; " + request.header("Cookie");
    const auto offered = between(cookies, "; " + cookie_name_ + "=", ";");
    auto token = offered ? token_of_cookie(*offered) : std::nullopt;
    return token ? std::optional(Caller{std::move(*token), true}) : std::nullopt;
}

std::optional<Token> Gate::token_of_cookie(std::string_view cookie) const {
    // The time that comparing hashes takes says nothing of use about a token.
    const auto hash = sha256(cookie);
    if (hash != own_hash_) return find_token(*stores_->lease(), hash);
    return Token{.name = own_token_name, .scopes = {Permission::read, Permission::report, Permission::execute}};
}

std::optional<std::string> Gate::cookie_for(const HttpRequest& request, std::string_view token) const {
    constexpr int thirty_days = 30 * 24 * 3600;
    const auto value = sha256(token);
    return token_of_cookie(value) ? std::optional(cookie(request, value, thirty_days)) : std::nullopt;
}

std::string Gate::expired_cookie(const HttpRequest& request) const { return cookie(request, "", 0); }

std::string Gate::cookie(const HttpRequest& request, std::string_view value, int seconds) const {
    const bool secure = address_.tls || (behind_proxy_ && request.header("X-Forwarded-Proto") == "https");
    return fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}", cookie_name_, value, seconds,
                       secure ? "; Secure" : "");
}

} // namespace testd
