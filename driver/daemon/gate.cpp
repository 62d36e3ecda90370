// A cookie is random, and the store has its hash beside its token's. So it lasts through a restart, ends when its token
// is revoked, and does not give the token away to other ports of this host, which browsers send it to.

#include "daemon/gate.hpp"

#include "http/digest.hpp"
#include "model/text.hpp"
#include "process/random.hpp"
#include "store/joins.hpp"
#include "store/service.hpp"

#include <fmt/format.h>
#include <strings.h>

namespace testd {

std::string stored_hash(std::string_view token) { return sha256(sha256(token)); }

Gate::Gate(const std::string& own_token, Address address, bool behind_proxy, StorePool& readers, StorePool& writers)
    : own_hash_(stored_hash(own_token)), address_(std::move(address)), behind_proxy_(behind_proxy),
      cookie_name_(fmt::format("gpu_testd_{}", address_.port.value_or(default_port))), readers_(&readers),
      writers_(&writers) {}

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
        const auto hash = stored_hash(offered);
        if (auto token = token_of_hash(hash)) return Caller{std::move(*token)};
        const auto run = find_join_of_token(*readers_->lease(), hash);
        if (!run) return std::nullopt;
        return Caller{.token = {.name = fmt::format("of run {}", *run), .scopes = {Permission::report}}, .run = run};
    }
    const auto hash = find_session(*readers_->lease(), session_hash(request));
    auto token = hash ? token_of_hash(*hash) : std::nullopt;
    return token ? std::optional(Caller{std::move(*token), true}) : std::nullopt;
}

std::string Gate::session_hash(const HttpRequest& request) const {
    const auto cookies = "; " + request.header("Cookie");
    return sha256(between(cookies, "; " + cookie_name_ + "=", ";").value_or(""));
}

std::optional<Token> Gate::token_of_hash(const std::string& hash) const {
    // The time that comparing hashes takes says nothing of use about a token.
    if (hash != own_hash_) return find_token(*readers_->lease(), hash);
    return Token{.name = own_token_name, .scopes = {Permission::read, Permission::report, Permission::execute}};
}

std::optional<std::string> Gate::cookie_for(const HttpRequest& request, std::string_view token) const {
    constexpr std::chrono::seconds life = std::chrono::days(30);
    const auto hash = stored_hash(token);
    if (!token_of_hash(hash)) return std::nullopt;
    const auto value = random_hex() + random_hex();
    add_session(*writers_->lease(), sha256(value), hash, timestamp_now() + life);
    return cookie(request, value, life.count());
}

std::string Gate::end_session(const HttpRequest& request) const {
    remove_session(*writers_->lease(), session_hash(request));
    return cookie(request, "", 0);
}

std::string Gate::cookie(const HttpRequest& request, std::string_view value, int seconds) const {
    const bool secure = address_.tls || (behind_proxy_ && request.header("X-Forwarded-Proto") == "https");
    return fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}", cookie_name_, value, seconds,
                       secure ? "; Secure" : "");
}

} // namespace testd
