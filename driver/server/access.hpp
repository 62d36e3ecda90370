// Who may talk to the daemon: the token, and the loopback addresses.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace testd {

struct Address {
    std::string host; ///< Without the brackets of IPv6.
    std::optional<int> port;

    [[nodiscard]] bool is_loopback() const;
    [[nodiscard]] std::string url() const;
};

inline constexpr int default_port = 7878;

/// "host", "host:port" or "[::1]:port".
std::optional<Address> parse_address(std::string_view text);

/// The folder of the default store and of the token.
std::string state_folder();

/// GPU_TESTD_TOKEN, or else the token file, which is made on first use.
std::string daemon_token();

/// GPU_TESTD_TOKEN, or else the token file, which is never sent to another host. Empty if there is none.
std::string client_token(const Address& server);

/// Takes the same time wherever they differ.
bool same_secret(std::string_view offered, std::string_view expected);

} // namespace testd
