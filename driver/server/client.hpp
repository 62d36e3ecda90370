// A client of the daemon's API.
#pragma once

#include "model/event.hpp"
#include "server/access.hpp"

#include <memory>

namespace httplib {
class Client;
}

namespace testd {

/// A request that the daemon finds wrong throws UsageError; any other trouble is the machine's fault.
class Client {
public:
    /// An empty `url` means the default address.
    explicit Client(std::string_view url);
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    Client(Client&&) = delete;
    Client& operator=(Client&&) = delete;
    ~Client();

    RunId submit(const RunRequest& request);
    Run cancel(RunId id);
    Run run(RunId id);
    std::vector<Run> runs(std::size_t limit);
    RunReport report(RunId id);

    /// Sends the run's results and heartbeats to `events` until it is over, and returns it.
    Run follow(RunId id, const EventSink& events);

private:
    std::string get(const std::string& path);
    std::string post(const std::string& path, const std::string& body);

    Address address_;
    std::unique_ptr<httplib::Client> http_;
};

} // namespace testd
