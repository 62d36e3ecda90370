// Who may talk to the daemon: its addresses, and its own token.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace testd {

struct Address {
    std::string host; ///< Without the brackets of IPv6.
    std::optional<int> port;
    bool tls = false;

    [[nodiscard]] bool is_loopback() const;
    [[nodiscard]] std::string url() const;
};

inline constexpr int default_port = 7878;

/// The name of the token that the daemon starts with, which has every scope.
inline constexpr const char* own_token_name = "owner";

/// "host", "host:port" or "[::1]:port".
std::optional<Address> parse_address(std::string_view text);

/// "https://host:port", "http://host" or "host:port". Empty for the default. Throws UsageError.
Address parse_url(std::string_view url);

/// The folder of the default store and of the token.
std::string state_folder();

/// GPU_TESTD_TOKEN, or else the token file, which is made on first use.
std::string daemon_token();

/// GPU_TESTD_TOKEN, or else the token file, which is never sent to another host. Empty if there is none.
std::string client_token(const Address& server);

} // namespace testd
