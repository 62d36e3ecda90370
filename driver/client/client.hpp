// A client of the daemon's API.
#pragma once

#include "client/query.hpp"
#include "client/transport.hpp"
#include "model/event.hpp"
#include "model/service.hpp"
#include "process/control.hpp"

namespace testd {

inline constexpr double usual_patience_s = 60;

/// Calls `read`, which decodes an answer. One that cannot be decoded is the server's fault, and no wrong call.
auto read_answer(auto read) try { return read(); } catch (const UsageError& error) {
    throw std::runtime_error(fmt::format("the server's answer is not gpu-testd's: {}", error.what()));
}

class Client : public Transport {
public:
    /// Once it has reached the daemon, it tries for `patience_s` to reach it again.
    explicit Client(std::string_view url, double patience_s = usual_patience_s)
        : Transport(url), patience_(from_seconds(patience_s)) {}

    /// An empty `key` gets a random one.
    RunId submit(const Submission& submission, const std::string& key);

    /// Sends the folder, unless the daemon has it already. Returns its hash.
    std::string upload(const std::string& folder);

    /// Writes the route's answer, which must have that SHA-256, to a new file.
    void download(const std::string& route, const std::string& hash, const std::string& path);

    Stored send_report(const RunReport& report);

    Run cancel(RunId id);
    Run run(RunId id);
    std::vector<Run> runs(const RunQuery& query);
    RunReport report(RunId id) { return report_at(fmt::format("runs/{}/export", id)); }

    /// Sends each of the run's results once to `events`, and heartbeats, until it is over. Returns it.
    Run follow(RunId id, const EventSink& events);

    /// Of a route that answers with a whole run.
    RunReport report_at(const std::string& route, const Parameters& parameters = {});

    /// As `persist`, but it gives a daemon that it has never reached a few seconds too, since that may be restarting.
    void await_daemon(const std::function<void()>& attempt);

    /// From now on, waiting for a lost daemon ends with Interrupted once `control` asks for a stop.
    void heed(const Control& control) { control_ = &control; }

    /// Repeats `attempt` until it does not throw Unreachable. It may set `progressed`, which renews the patience.
    void persist(const std::function<void(bool& progressed)>& attempt, const std::function<void()>& on_wait = [] {});

private:
    void throw_if_stopped() const;

    const Control* control_ = nullptr;
    Duration patience_;
    bool reached_ = false;
};

} // namespace testd
