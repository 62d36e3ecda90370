#include "http/access.hpp"

#include "http/files.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "process/fd.hpp"
#include "process/random.hpp"

#include <arpa/inet.h>
#include <pwd.h>
#include <strings.h>

#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

std::string token_path() { return state_folder() + "/token"; }

/// Editors add line ends, and sometimes a byte-order mark.
std::string clean_token(std::string_view text, std::string_view source) {
    const auto token = trim(without_byte_order_mark(text));
    if (std::ranges::any_of(token, [](char letter) { return letter < ' ' || letter > '~' || letter == '%'; })) {
        throw UsageError(fmt::format("the token in {} must be one line of ASCII, with no %", source));
    }
    return std::string(token);
}

std::string token_in_environment() { return clean_token(environment_variable("GPU_TESTD_TOKEN"), "GPU_TESTD_TOKEN"); }

void make_token_file(const std::string& path) {
    std::error_code ignored;
    fs::create_directories(state_folder(), ignored);
    // Two daemons that start at once agree on the first that is published.
    Draft draft(path);
    draft.write(random_hex() + random_hex() + "\n");
    draft.publish();
}

} // namespace

bool Address::is_loopback() const {
    in_addr v4{};
    if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return host == "::1" || strcasecmp(host.c_str(), "localhost") == 0;
}

std::string Address::url() const {
    return fmt::format("http{}://{}:{}", tls ? "s" : "", host.contains(":") ? "[" + host + "]" : host,
                       port.value_or(default_port));
}

std::optional<Address> parse_address(std::string_view text) {
    Address address;
    const auto colon = text.rfind(':');
    if (colon != std::string_view::npos && !text.ends_with(']')) {
        address.port = parse_number<std::uint16_t>(text.substr(colon + 1));
        if (!address.port) return std::nullopt;
        text = text.substr(0, colon);
    }
    address.host = text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
    if (address.host.empty() || address.host.find_first_of("/?#@ []") != std::string::npos) return std::nullopt;
    return address;
}

Address parse_url(std::string_view url) {
    if (url.empty()) return {.host = "127.0.0.1"};
    const auto end = url.find("://");
    const std::string scheme(end != std::string_view::npos ? url.substr(0, end) : "http");
    auto rest = url.substr(end != std::string_view::npos ? end + 3 : 0);
    if (rest.ends_with('/')) rest.remove_suffix(1);
    auto address = parse_address(rest);
    const bool tls = strcasecmp(scheme.c_str(), "https") == 0;
    if (!address || (!tls && strcasecmp(scheme.c_str(), "http") != 0)) {
        throw UsageError(fmt::format("the server must be given as http://HOST:PORT or https://HOST:PORT, not {}", url));
    }
    address->tls = tls;
    if (!address->port && end != std::string_view::npos) address->port = tls ? 443 : 80;
    return *address;
}

std::string state_folder() {
    fs::path base = environment_variable("XDG_STATE_HOME");
    if (!base.is_absolute()) {
        auto home = environment_variable("HOME");
        if (const passwd* user = home.empty() ? getpwuid(getuid()) : nullptr) home = user->pw_dir;
        if (home.empty()) throw UsageError("there is no home folder: set XDG_STATE_HOME");
        base = fs::path(home) / ".local/state";
    }
    return base / "gpu-testd";
}

std::string daemon_token() {
    if (auto token = token_in_environment(); !token.empty()) return token;
    const auto path = token_path();
    if (!fs::exists(path)) make_token_file(path);
    if ((fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none) {
        throw std::runtime_error(
            fmt::format("other users have access to the token file {}: delete it, to get a new one", path));
    }
    auto token = clean_token(read_file(path), path);
    if (token.empty())
        throw std::runtime_error(fmt::format("the token file {} is empty: delete it, to get a new one", path));
    return token;
}

std::string client_token(const Address& server) {
    const auto token = token_in_environment();
    return token.empty() && server.is_loopback() ? clean_token(read_file(token_path()), token_path()) : token;
}

} // namespace testd
