// http_load PORT CLIENTS SECONDS CACHE-CONTROL PATH...
//
// Reads the paths in turn from a daemon on loopback, with the token in GPU_TESTD_TOKEN. Each client keeps its
// connection and has one request open. Prints the requests, the errors, and the median and p99 in seconds.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

struct Tally {
    std::vector<double> seconds;
    bool failed = false;
};

bool exchange(int socket, const std::string& request, std::string& buffer) {
    if (send(socket, request.data(), request.size(), MSG_NOSIGNAL) != std::ssize(request)) return false;
    const auto first = recv(socket, buffer.data(), buffer.size(), 0);
    const std::string_view start(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(first, 0)));
    constexpr std::string_view length_header = "Content-Length: ";
    const auto head = start.find("\r\n\r\n");
    const auto length = start.find(length_header);
    if (!start.starts_with("HTTP/1.1 200") || head == std::string_view::npos || length > head) return false;
    auto left = std::strtol(&buffer[length + length_header.size()], nullptr, 10) + static_cast<long>(head) + 4 - first;
    while (left > 0) {
        const auto size = recv(socket, buffer.data(), buffer.size(), 0);
        if (size <= 0) return false;
        left -= size;
    }
    return true;
}

Tally load(std::uint16_t port, const std::vector<std::string>& requests, std::size_t turn, Clock::time_point end) {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    Tally tally{.failed = connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0};
    std::string buffer(std::size_t{256} * 1024, '\0');
    for (auto start = Clock::now(); !tally.failed && start < end; start = Clock::now()) {
        tally.failed = !exchange(client, requests[turn++ % requests.size()], buffer);
        tally.seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
    close(client);
    return tally;
}

} // namespace

int main(int argc, char** argv) {
    const std::vector<std::string> arguments(argv, argv + argc);
    const char* token = std::getenv("GPU_TESTD_TOKEN");
    if (arguments.size() < 6 || token == nullptr) return 2;
    std::vector<std::string> requests;
    for (auto path = arguments.begin() + 5; path != arguments.end(); ++path) {
        requests.push_back("GET " + *path + " HTTP/1.1\r\nHost: localhost\r\nCache-Control: " + arguments[4] +
                           "\r\nAuthorization: Bearer " + token + "\r\n\r\n");
    }
    const auto port = static_cast<std::uint16_t>(std::stoi(arguments[1]));
    const auto end = Clock::now() + std::chrono::milliseconds(static_cast<long>(std::stod(arguments[3]) * 1000));
    std::vector<Tally> tallies(std::stoul(arguments[2]));
    {
        std::vector<std::jthread> clients;
        clients.reserve(tallies.size());
        for (std::size_t each = 0; each < tallies.size(); ++each) {
            clients.emplace_back(
                [&, each] { tallies[each] = load(port, requests, each * requests.size() / tallies.size(), end); });
        }
    }
    std::vector<double> all;
    for (const auto& tally : tallies) all.insert(all.end(), tally.seconds.begin(), tally.seconds.end());
    if (all.empty()) return 1;
    std::ranges::sort(all);
    std::printf("%zu %td %g %g\n", all.size(), std::ranges::count(tallies, true, &Tally::failed), all[all.size() / 2],
                all[all.size() * 99 / 100]);
}
