#include "client/client.hpp"

#include "client/archive.hpp"
#include "http/digest.hpp"
#include "http/files.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "process/random.hpp"

#include <sstream>
#include <thread>
#include <unordered_set>

namespace testd {
namespace {

using namespace std::chrono_literals;

std::string run_route(RunId id, std::string_view rest = "") { return fmt::format("runs/{}{}", id, rest); }

template <class Value>
Value answer(std::string_view text) {
    return read_answer([&] { return decode<Value>(text); });
}

/// Reads server-sent events.
class Follower {
public:
    explicit Follower(const EventSink& events) : events_(&events) {}

    /// The headers with which a new connection takes up the stream.
    HeaderList resume() {
        unread_.clear();
        return {{"Last-Event-ID", last_id_}};
    }

    void feed(std::string_view bytes) {
        unread_ += bytes;
        if (!bytes.contains("\n")) return;
        std::string_view rest = unread_;
        for (std::size_t end = 0; (end = rest.find("\n\n")) != std::string_view::npos; rest.remove_prefix(end + 2)) {
            on_event(rest.substr(0, end));
        }
        unread_.erase(0, unread_.size() - rest.size());
        beat();
    }

    void beat() const { (*events_)(Heartbeat{.total = run_.total}); }

    [[nodiscard]] const Run& run() const { return run_; }
    [[nodiscard]] std::size_t decided() const { return decided_.size(); }

private:
    void on_event(std::string_view text) {
        const auto name = between(text, "event: ", "\n");
        const auto data = between(text, "\ndata: ", "\n").value_or("");
        if (name == "run" || name == "end") run_ = answer<Run>(data);
        if (name != "case" && name != "confirming") return;
        last_id_ = between(text, "id: ", "\n").value_or("0");
        auto result = answer<CaseResult>(data);
        // After a reconnection a result can come again.
        if (decided_.contains(result.index)) return;
        if (!result.confirming) decided_.insert(result.index);
        (*events_)(std::move(result));
    }

    const EventSink* events_;
    std::string unread_;
    std::string last_id_ = "0";
    std::unordered_set<std::size_t> decided_;
    Run run_;
};

} // namespace

void Client::throw_if_stopped() const {
    if (control_ != nullptr && control_->stopping()) throw Interrupted(control_->signal());
}

void Client::persist(const std::function<void(bool&)>& attempt, const std::function<void()>& on_wait) {
    std::optional<Clock::time_point> lost_at;
    while (true) {
        bool progressed = false;
        try {
            attempt(progressed);
            reached_ = true;
            return;
        } catch (const Unreachable& error) {
            throw_if_stopped();
            reached_ = reached_ || error.was_connected;
            if (!lost_at || progressed) lost_at = Clock::now();
            const auto lost_for = Clock::now() - *lost_at;
            if (!reached_ || lost_for >= patience_) throw;
            if (lost_for < 1ms) {
                std::fputs(fmt::format("gpu-testd: lost the daemon at {}: trying again for {:.0f} s\n", url(),
                                       to_seconds(patience_))
                               .c_str(),
                           stderr);
            }
            on_wait();
            std::this_thread::sleep_for(std::clamp<Duration>(lost_for / 4, 20ms, 1s));
        }
    }
}

void Client::await_daemon(const std::function<void()>& attempt) {
    for (const auto deadline = Clock::now() + std::min<Duration>(patience_, 10s);; std::this_thread::sleep_for(100ms)) {
        try {
            persist([&](bool&) { attempt(); });
            return;
        } catch (const Unreachable&) {
            if (Clock::now() >= deadline) throw;
        }
    }
}

RunId Client::submit(const Submission& submission, const std::string& key) {
    const auto sure_key = key.empty() ? random_hex() : key;
    RunId id = 0;
    persist([&](bool&) { id = answer<Created>(post("runs", {}, encode(submission), sure_key).body).id; });
    return id;
}

std::string Client::upload(const std::string& folder) {
    const auto packed = pack_folder(folder);
    const auto route = "uploads/" + packed.hash;
    persist([&](bool&) {
        if (!exists(route)) put(route, packed.file);
    });
    return packed.hash;
}

void Client::download(const std::string& route, const std::string& hash, const std::string& path) {
    await_daemon([&] {
        Draft draft(path);
        Sha256 digest;
        stream(route, {}, [&](std::string_view part) {
            digest.add(part);
            draft.write(part);
        });
        if (digest.finish() != hash) throw std::runtime_error("the upload that came from " + url() + " is damaged");
        draft.publish();
    });
}

Stored Client::send_report(const RunReport& report) {
    std::ostringstream body;
    write_json(body, report);
    constexpr int created = 201;
    const auto response = post("reports", {}, std::move(body).str());
    return {answer<Created>(response.body).id, response.status == created};
}

Run Client::cancel(RunId id) { return answer<Run>(post(run_route(id, "/cancel")).body); }

Run Client::run(RunId id) { return answer<Run>(get(run_route(id))); }

std::vector<Run> Client::runs(const RunQuery& query) {
    auto values = values_of(query);
    std::vector<Run> runs;
    for (std::optional cursor = values["cursor"]; cursor && runs.size() < query.limit;) {
        values["limit"] = std::to_string(query.limit - runs.size());
        values["cursor"] = *cursor;
        auto page = answer<Page<Run>>(get("runs", values));
        std::ranges::move(page.items, std::back_inserter(runs));
        cursor = page.next;
    }
    return runs;
}

RunReport Client::report_at(const std::string& route, const Parameters& parameters) {
    std::optional<RunReport> report;
    persist([&](bool&) { report = read_json(get(route, parameters)); });
    if (!report) throw std::runtime_error("the server's answer is not gpu-testd's");
    return std::move(*report);
}

Run Client::follow(RunId id, const EventSink& events) {
    Follower follower(events);
    const auto attempt = [&](bool& progressed) {
        // Mere bytes are no progress: a relay may cut every answer at the same place.
        const auto start = Clock::now();
        const auto decided = follower.decided();
        stream(run_route(id, "/events"), follower.resume(), [&](std::string_view bytes) {
            follower.feed(bytes);
            progressed = follower.decided() > decided || Clock::now() - start > 1s;
        });
        if (!is_over(follower.run().status)) throw Unreachable("the daemon at " + url() + " stopped", true);
    };
    try {
        persist(attempt, [&] { follower.beat(); });
    } catch (const Unreachable&) {
        throw std::runtime_error(fmt::format("lost the daemon at {} before run {} was over", url(), id));
    }
    return follower.run();
}

} // namespace testd
