// Speaks HTTP on the daemon's connections.
#pragma once

#include "http/connection.hpp"
#include "http/http.hpp"
#include "http/listener.hpp"

namespace testd {

/// Called from many threads at once. It throws nothing.
using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

HttpResponse problem_response(int status, const std::string& detail);

class HttpServer {
public:
    /// Binds the address; port 0 takes any free one. `tls` may be empty.
    HttpServer(Address address, const TlsContext& tls);

    /// Serves from threads of its own, until it is destroyed.
    void start(HttpHandler handler);

    [[nodiscard]] const Address& address() const { return address_; }

private:
    Address address_;
    HttpHandler handler_;
    Connections connections_;
    Listener listener_;
};

} // namespace testd
