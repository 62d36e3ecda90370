// The routes that wait on a run: its stream of events, and the long poll for its end.

#include "api/route.hpp"
#include "http/connection.hpp"
#include "model/text.hpp"

#include <set>

namespace testd {
namespace {

constexpr std::size_t results_at_once = 200;
constexpr std::size_t bytes_at_once = std::size_t{256} * 1024;
constexpr double usual_wait_s = 3600;
constexpr double longest_wait_s = 24 * 3600;

/// How soon a waiter notices a client that left, or a run that another process is writing.
constexpr auto look_interval = std::chrono::milliseconds(250);

/// Half of the connections always stay free for other requests.
void require_room(News& news) {
    if (const auto most = Connections::limit() / 2; news.watchers() >= most) {
        throw HttpError(503, fmt::format("{} event streams and long polls are open already", most));
    }
}

class EventStream {
public:
    /// `last_id` is "40" if the client has 40 results, and "40-7" if the 7th was the first still being confirmed.
    EventStream(Daemon& daemon, RunId run, std::string_view last_id, bool with_cases)
        : daemon_(&daemon), watch_(daemon.news, run), run_(run), with_cases_(with_cases) {
        const auto numbers = split(last_id.empty() ? "0" : last_id, '-');
        const auto sent = parse_number<std::size_t>(numbers.front());
        const auto open = parse_number<std::size_t>(numbers.back());
        if (!sent || !open || numbers.size() > 2 || *open > *sent || (numbers.size() == 2 && *open == 0))
            throw UsageError("Last-Event-ID is not the id of an event");
        resumed_at_ = *sent;
        sequence_ = numbers.size() == 2 ? *open - 1 : *sent;
    }

    /// Waits a short while for events, and gives a comment if none come.
    std::optional<std::string> next() {
        if (ended_) return std::nullopt;
        if (caught_up_) watch_.wait(look_interval);
        const auto events = read_events();
        return events.empty() ? ":\n\n" : events;
    }

private:
    std::string read_events() {
        const bool last_chance = daemon_->news.closed();
        const auto store = daemon_->readers.lease();
        // The run is read first: if it is over, every result is there to be read.
        const auto run = daemon_->queue.find_run(*store, run_).value();
        std::string events;
        const auto state = fmt::format("{} {} {} {}", name_of(run.status), run.total, run.problems.size(),
                                       with_cases_ ? "" : encode(run.counts));
        if (!is_over(run.status) && std::exchange(state_, state) != state) {
            events += fmt::format("event: run\ndata: {}\n\n", encode(run));
        }
        for (const auto sequence : std::exchange(confirming_, {})) {
            const auto stored = store->results({.run = run_, .after = sequence - 1, .with_logs = false, .limit = 1});
            if (stored.at(0).result.confirming) confirming_.insert(sequence);
            if (!stored.at(0).result.confirming) settled_.insert(sequence);
        }
        while (!settled_.empty() && events.size() < bytes_at_once) {
            const auto sequence = settled_.extract(settled_.begin()).value();
            events += case_event(store->results({.run = run_, .after = sequence - 1, .limit = 1}).at(0).result);
        }
        if (with_cases_ && sequence_ < run.counts.sum()) {
            const ResultQuery query{
                .run = run_, .after = sequence_, .limit = results_at_once, .byte_limit = bytes_at_once};
            for (const auto& [sequence, result] : store->results(query)) {
                sequence_ = sequence;
                if (result.confirming) confirming_.insert(sequence);
                const bool may_be_news = std::ranges::any_of(result.attempts, is_failure, &Attempt::status);
                if (sequence > resumed_at_ || may_be_news) events += case_event(result);
            }
        }
        caught_up_ = !with_cases_ || (sequence_ >= run.counts.sum() && settled_.empty());
        if (caught_up_ && is_over(run.status)) events += fmt::format("event: end\ndata: {}\n\n", encode(run));
        ended_ = caught_up_ && (is_over(run.status) || last_chance);
        return events;
    }

    [[nodiscard]] std::string case_event(const CaseResult& result) const {
        auto open = sequence_ < resumed_at_ ? sequence_ + 1 : std::numeric_limits<std::size_t>::max();
        for (const auto* unsent : {&confirming_, &settled_}) {
            if (!unsent->empty()) open = std::min(open, *unsent->begin());
        }
        const auto sent = std::max(sequence_, resumed_at_);
        return fmt::format("id: {}{}\nevent: {}\ndata: {}\n\n", sent, open <= sent ? fmt::format("-{}", open) : "",
                           result.confirming ? "confirming" : "case", encode(result));
    }

    Daemon* daemon_;
    News::Watch watch_;
    RunId run_;
    std::size_t sequence_ = 0; ///< The latest result that was read.
    std::size_t resumed_at_ = 0;
    std::set<std::size_t> confirming_; ///< Results that were sent as being confirmed.
    std::set<std::size_t> settled_;    ///< Those of them whose verdicts are yet to be sent.
    bool with_cases_;
    std::string state_; ///< What was last said of the run itself.
    bool caught_up_ = false;
    bool ended_ = false;
};

struct EventsQuery {
    bool with_cases = true;
};

Query query_of(EventsQuery& query) {
    return {field("cases", "", "False sends no `case` events, but a `run` event whenever the counts change",
                  query.with_cases)};
}

struct EndQuery {
    double timeout_s = usual_wait_s;
    std::optional<RunStatus> expected;
};

Query query_of(EndQuery& query) {
    return {field("timeout_s", "SECONDS", "The longest wait: an hour unless given, and at most a day", query.timeout_s),
            field("expect", "STATUS", "A status, such as `passed`. Any other gives a 409", query.expected)};
}

HttpResponse stream_events(const Call& call) {
    const auto run = call.run(*call.daemon->readers.lease()).id;
    require_room(call.daemon->news);
    auto stream = std::make_shared<EventStream>(*call.daemon, run, call.text("Last-Event-ID"),
                                                call.query<EventsQuery>().with_cases);
    return {.type = "text/event-stream", .headers = {{"X-Accel-Buffering", "no"}}, .stream = [stream] {
                return stream->next();
            }};
}

HttpResponse await_end(const Call& call) {
    auto& daemon = *call.daemon;
    const auto [timeout_s, expected] = call.query<EndQuery>();
    const auto deadline = Clock::now() + from_seconds(std::min(longest_wait_s, timeout_s));
    auto run = call.run(*daemon.readers.lease());
    if (!is_over(run.status)) require_room(daemon.news);
    for (News::Watch watch(daemon.news, run.id); !is_over(run.status);) {
        const bool last_chance = daemon.news.closed();
        run = call.run(*daemon.readers.lease());
        if (is_over(run.status) || Clock::now() >= deadline || call.request->client_is_gone()) break;
        if (last_chance) throw HttpError(503, "the daemon is stopping: ask again when it is back");
        watch.wait(std::min<Duration>(look_interval, deadline - Clock::now()));
    }
    if (expected && run.status != expected) {
        throw HttpError(409, fmt::format("the status of run {} is {}, not {}{}", run.id, name_of(run.status),
                                         name_of(*expected), run.message.empty() ? "" : ": " + run.message));
    }
    return {.status = is_over(run.status) ? 200 : 202, .body = encode(run)};
}

} // namespace

std::vector<Route> live_routes() {
    return {
        {"GET",
         "/api/v1/runs/{id}/events",
         "Server-sent events: `run` (a Run) when its state changes, `case` (a CaseResult) for each verdict, "
         "`confirming` (a CaseResult) for a failure whose reruns are not over, and last `end` (a Run)",
         stream_events,
         {.types = "text/event-stream"},
         parameters_of<EventsQuery>({{.name = "Last-Event-ID",
                                      .type = "string",
                                      .description = "Resume after the event with this id.",
                                      .in_header = true}})},
        {.method = "GET",
         .path = "/api/v1/runs/{id}/end",
         .summary = "Waits until the run is over. 202 means that the time ran out first",
         .handler = await_end,
         .answer = {"Run"},
         .parameters = parameters_of<EndQuery>(),
         .statuses = {200, 202}},
    };
}

} // namespace testd
