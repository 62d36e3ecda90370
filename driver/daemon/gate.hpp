// Who a request is from, and whether a web page could have made a browser send it.
#pragma once

#include "daemon/store_pool.hpp"
#include "http/access.hpp"
#include "http/http.hpp"
#include "model/service.hpp"

namespace testd {

struct Caller {
    Token token;
    bool by_cookie = false;
    std::optional<RunId> run; ///< The token is good only for joining this one.
};

/// What the store keeps of a token. It cannot be turned back into the token.
std::string stored_hash(std::string_view token);

class Gate {
public:
    Gate(const std::string& own_token, Address address, bool behind_proxy, StorePool& readers, StorePool& writers);

    /// Throws HttpError for a request from another site, or under a name that is not ours.
    void check_origin(const HttpRequest& request) const;

    /// Nothing if it has no token or cookie that is valid now.
    [[nodiscard]] std::optional<Caller> identify(const HttpRequest& request) const;

    /// The value of a Set-Cookie header, or nothing for a token that is not valid.
    [[nodiscard]] std::optional<std::string> cookie_for(const HttpRequest& request, std::string_view token) const;

    /// Ends the request's cookie. Returns the value of a Set-Cookie header that has the browser drop it.
    [[nodiscard]] std::string end_session(const HttpRequest& request) const;

    /// Empty if it has none.
    static std::string bearer_token(const HttpRequest& request);

private:
    [[nodiscard]] std::optional<Token> token_of_hash(const std::string& hash) const;
    [[nodiscard]] std::string session_hash(const HttpRequest& request) const;
    [[nodiscard]] std::string cookie(const HttpRequest& request, std::string_view value, int seconds) const;

    std::string own_hash_;
    Address address_;
    bool behind_proxy_;
    std::string cookie_name_;
    StorePool* readers_;
    StorePool* writers_;
};

} // namespace testd
