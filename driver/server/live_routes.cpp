// The routes that wait on a run: its stream of events, and the long poll for its end.

#include "server/connection.hpp"
#include "server/route.hpp"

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
    EventStream(Daemon& daemon, RunId run, std::size_t after, bool with_cases)
        : daemon_(&daemon), watch_(daemon.news, run), run_(run), sequence_(after), with_cases_(with_cases) {}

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
                                       with_cases_ ? 0 : run.counts.sum());
        if (!is_over(run.status) && std::exchange(state_, state) != state) {
            events += fmt::format("event: run\ndata: {}\n\n", encode(run));
        }
        caught_up_ = true;
        if (with_cases_ && sequence_ < run.counts.sum()) {
            const ResultQuery query{
                .run = run_, .after = sequence_, .limit = results_at_once, .byte_limit = bytes_at_once};
            for (const auto& [sequence, result] : store->results(query)) {
                sequence_ = sequence;
                caught_up_ = sequence_ >= run.counts.sum();
                events += fmt::format("id: {}\nevent: case\ndata: {}\n\n", sequence, encode(result));
            }
        }
        if (caught_up_ && is_over(run.status)) events += fmt::format("event: end\ndata: {}\n\n", encode(run));
        ended_ = caught_up_ && (is_over(run.status) || last_chance);
        return events;
    }

    Daemon* daemon_;
    News::Watch watch_;
    RunId run_;
    std::size_t sequence_;
    bool with_cases_;
    std::string state_; ///< What was last said of the run itself.
    bool caught_up_ = false;
    bool ended_ = false;
};

HttpResponse stream_events(const Call& call) {
    const auto run = call.run(*call.daemon->readers.lease()).id;
    require_room(call.daemon->news);
    auto stream = std::make_shared<EventStream>(*call.daemon, run, call.number("Last-Event-ID", 0).value_or(0),
                                                call.flag("cases").value_or(true));
    return {.type = "text/event-stream", .headers = {{"X-Accel-Buffering", "no"}}, .stream = [stream] {
                return stream->next();
            }};
}

HttpResponse await_end(const Call& call) {
    auto& daemon = *call.daemon;
    const auto deadline =
        Clock::now() + from_seconds(std::min(longest_wait_s, call.real("timeout_s").value_or(usual_wait_s)));
    const auto expected = call.choice<RunStatus>("expect");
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
         "Server-sent events: `run` (a Run) when its state changes, `case` (a CaseResult) for each verdict, and last "
         "`end` (a Run)",
         stream_events,
         {.types = "text/event-stream"},
         {{"cases", "boolean", "False sends no `case` events, but a `run` event whenever the counts change."},
          {.name = "Last-Event-ID",
           .type = "integer",
           .description = "Resume after the `case` event with this id.",
           .in_header = true}}},
        {.method = "GET",
         .path = "/api/v1/runs/{id}/end",
         .summary = "Waits until the run is over. 202 means that the time ran out first",
         .handler = await_end,
         .answer = {"Run"},
         .parameters = {{"timeout_s", "number", "The longest wait: an hour unless given, and at most a day."},
                        {"expect", "string", "A status, such as `passed`. Any other gives a 409."}},
         .statuses = {200, 202}},
    };
}

} // namespace testd
