#include "server/client.hpp"

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"

#include <fmt/format.h>
#include <httplib.h>

namespace testd {
namespace {

using httplib::StatusCode;

Address address_of(std::string_view url) {
    if (url.empty()) return {.host = "127.0.0.1"};
    auto rest = url.starts_with("http://") ? url.substr(url.find("//") + 2) : url;
    if (rest.ends_with('/')) rest.remove_suffix(1);
    const auto address = parse_address(rest);
    if (!address) throw UsageError(fmt::format("the server must be given as http://HOST:PORT, not {}", url));
    return *address;
}

std::string run_path(RunId id, std::string_view rest = "") { return fmt::format("/api/v1/runs/{}{}", id, rest); }

template <class Value>
Value answer(std::string_view text) {
    try {
        return decode<Value>(text);
    } catch (const UsageError& error) {
        throw std::runtime_error(fmt::format("the server's answer is not gpu-testd's: {}", error.what()));
    }
}

[[noreturn]] void throw_refusal(const Address& server, int status, std::string_view body) {
    if (status == StatusCode::Unauthorized_401) {
        throw std::runtime_error(
            fmt::format("the daemon at {} refused our token: set GPU_TESTD_TOKEN to its token", server.url()));
    }
    const auto detail = answer<ApiError>(body).detail;
    if (status < StatusCode::InternalServerError_500) throw UsageError(detail);
    throw std::runtime_error(fmt::format("the daemon at {} failed: {}", server.url(), detail));
}

std::string body_of(const Address& server, httplib::Result result) {
    if (!result) {
        throw std::runtime_error(fmt::format("cannot reach the daemon at {} ({}): start one with 'gpu-testd serve'",
                                             server.url(), httplib::to_string(result.error())));
    }
    if (result->status >= StatusCode::MultipleChoices_300) throw_refusal(server, result->status, result->body);
    return std::move(result->body);
}

/// Reads server-sent events.
class Follower {
public:
    explicit Follower(const EventSink& events) : events_(&events) {}

    void feed(std::string_view bytes) {
        unread_ += bytes;
        if (!contains(bytes, "\n")) return;
        std::string_view rest = unread_;
        for (std::size_t end = 0; (end = rest.find("\n\n")) != std::string_view::npos; rest.remove_prefix(end + 2)) {
            on_event(rest.substr(0, end));
        }
        unread_.erase(0, unread_.size() - rest.size());
        (*events_)(Heartbeat{.total = run_.total});
    }

    [[nodiscard]] const Run& run() const { return run_; }
    [[nodiscard]] const std::string& unread() const { return unread_; }

private:
    void on_event(std::string_view text) {
        const auto name = between(text, "event: ", "\n");
        const auto data = between(text, "\ndata: ", "\n").value_or("");
        if (name == "case") (*events_)(answer<CaseResult>(data));
        if (name == "run" || name == "end") run_ = answer<Run>(data);
    }

    const EventSink* events_;
    std::string unread_;
    Run run_;
};

} // namespace

Client::Client(std::string_view url)
    : address_(address_of(url)),
      http_(std::make_unique<httplib::Client>(address_.host, address_.port.value_or(default_port))) {
    http_->set_bearer_token_auth(client_token(address_));
    http_->set_tcp_nodelay(true);
    http_->set_connection_timeout(std::chrono::seconds(10));
    http_->set_read_timeout(std::chrono::seconds(90));
    // An event stream is as long as its run.
    http_->set_payload_max_length(std::numeric_limits<std::size_t>::max());
}

Client::~Client() = default;

std::string Client::get(const std::string& path) { return body_of(address_, http_->Get(path)); }

std::string Client::post(const std::string& path, const std::string& body) {
    return body_of(address_, http_->Post(path, body, "application/json"));
}

RunId Client::submit(const RunRequest& request) { return answer<Created>(post("/api/v1/runs", encode(request))).id; }

Run Client::cancel(RunId id) { return answer<Run>(post(run_path(id, "/cancel"), "")); }

Run Client::run(RunId id) { return answer<Run>(get(run_path(id))); }

std::vector<Run> Client::runs(std::size_t limit) {
    std::vector<Run> runs;
    for (std::optional<std::string> cursor = ""; cursor && runs.size() < limit;) {
        auto page =
            answer<Page<Run>>(get(fmt::format("/api/v1/runs?limit={}&cursor={}", limit - runs.size(), *cursor)));
        std::ranges::move(page.items, std::back_inserter(runs));
        cursor = page.next;
    }
    return runs;
}

RunReport Client::report(RunId id) {
    RunReport report{.run = run(id)};
    for (std::optional<std::string> cursor = ""; cursor;) {
        auto page = answer<Page<CaseResult>>(get(run_path(id, "/cases?limit=1000&cursor=" + *cursor)));
        std::ranges::move(page.items, std::back_inserter(report.cases));
        cursor = page.next;
    }
    std::ranges::sort(report.cases, {}, &CaseResult::index);
    return report;
}

Run Client::follow(RunId id, const EventSink& events) {
    Follower follower(events);
    const auto result = http_->Get(run_path(id, "/events"), [&](const char* bytes, std::size_t size) {
        follower.feed({bytes, size});
        return true;
    });
    if (is_over(follower.run().status)) return follower.run();
    if (result && result->status != StatusCode::OK_200) throw_refusal(address_, result->status, follower.unread());
    throw std::runtime_error(fmt::format("lost the daemon at {} before run {} was over", address_.url(), id));
}

} // namespace testd
