// Carries a client's requests to the daemon, over HTTP or HTTPS.
#pragma once

#include "http/access.hpp"
#include "http/http.hpp"
#include "process/fd.hpp"

#include <expected>
#include <memory>

namespace httplib {
class Client;
}

namespace testd {

/// The daemon is down or busy, or the connection broke. Trying again may help.
struct Unreachable : std::runtime_error {
    Unreachable(const std::string& message, bool connected) : std::runtime_error(message), was_connected(connected) {}
    bool was_connected;
};

/// Posts JSON to a server that is not a daemon, with no token. Returns the status, or why there is none.
std::expected<int, std::string> post_elsewhere(const std::string& server, const std::string& path,
                                               const HeaderList& headers, const std::string& body);

/// A request that the daemon finds wrong throws UsageError; any other trouble is the machine's fault.
class Transport {
public:
    /// An empty `url` means the default address.
    explicit Transport(std::string_view url);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    Transport(Transport&&) = delete;
    Transport& operator=(Transport&&) = delete;
    ~Transport();

    [[nodiscard]] std::string url() const { return address_.url(); }

    /// For a client that calls often, and is answered soon.
    void keep_connection();

    // A `route` is what follows /api/v1/. Parameters with empty values are left out.
    std::string get(const std::string& route, const Parameters& parameters = {});
    HttpResponse post(const std::string& route, const Parameters& parameters = {}, const std::string& body = "",
                      const std::string& idempotency_key = "");
    void put(const std::string& route, const Fd& file);
    bool exists(const std::string& route);
    void stream(const std::string& route, const HeaderList& headers, const ByteSink& sink);

private:
    Address address_;
    std::unique_ptr<httplib::Client> http_;
};

} // namespace testd
