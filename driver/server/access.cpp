#include "server/access.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "process/fd.hpp"
#include "process/random.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <pwd.h>
#include <strings.h>
#include <sys/stat.h>

#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

std::string token_path() { return state_folder() + "/token"; }

/// Editors add line ends, and sometimes a byte-order mark.
std::string clean_token(std::string_view text) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    return std::string(trim(text));
}

void make_token_file(const std::string& path) {
    std::error_code ignored;
    fs::create_directories(state_folder(), ignored);
    // Linking a whole file into place lets two daemons start at once and agree.
    auto draft = path + ".XXXXXX";
    const Fd file(mkostemp(draft.data(), O_CLOEXEC), "make the token file " + path);
    const std::unique_ptr<const char, int (*)(const char*)> remove_draft(draft.c_str(), unlink);
    write_all(file, random_hex() + random_hex() + "\n", "write the token file " + path);
    if (link(draft.c_str(), path.c_str()) != 0 && errno != EEXIST) throw_errno("make the token file " + path);
}

} // namespace

bool Address::is_loopback() const {
    in_addr v4{};
    if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return host == "::1" || strcasecmp(host.c_str(), "localhost") == 0;
}

std::string Address::url() const {
    return fmt::format("http://{}:{}", contains(host, ":") ? "[" + host + "]" : host, port.value_or(default_port));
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
    if (address.host.empty() || contains(address.host, "/")) return std::nullopt;
    return address;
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
    if (auto token = clean_token(environment_variable("GPU_TESTD_TOKEN")); !token.empty()) return token;
    const auto path = token_path();
    if (!fs::exists(path)) make_token_file(path);
    if ((fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none) {
        throw std::runtime_error(
            fmt::format("other users have access to the token file {}: delete it, to get a new one", path));
    }
    auto token = clean_token(read_file(path));
    if (token.empty())
        throw std::runtime_error(fmt::format("the token file {} is empty: delete it, to get a new one", path));
    return token;
}

std::string client_token(const Address& server) {
    const auto token = clean_token(environment_variable("GPU_TESTD_TOKEN"));
    return token.empty() && server.is_loopback() ? clean_token(read_file(token_path())) : token;
}

bool same_secret(std::string_view offered, std::string_view expected) {
    if (offered.size() != expected.size()) return false;
    volatile unsigned difference = 0;
    for (std::size_t index = 0; index < expected.size(); ++index) {
        difference = difference | static_cast<unsigned char>(offered[index] ^ expected[index]);
    }
    return difference == 0;
}

} // namespace testd
