// Carries the API over HTTP, and turns away every request that should not reach it.
#pragma once

#include "server/access.hpp"
#include "server/api.hpp"

namespace httplib {
class Server;
}

namespace testd {

/// Serves from threads of its own until it is destroyed.
class HttpServer {
public:
    /// Port 0 takes any free one.
    HttpServer(Address address, const std::string& token, Api& api);
    HttpServer(const HttpServer&) = delete;
    HttpServer& operator=(const HttpServer&) = delete;
    HttpServer(HttpServer&&) = delete;
    HttpServer& operator=(HttpServer&&) = delete;
    ~HttpServer();

    [[nodiscard]] const Address& address() const { return address_; }

private:
    Address address_;
    std::unique_ptr<httplib::Server> server_;
    std::thread thread_;
};

} // namespace testd
