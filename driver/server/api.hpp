// What each route of the API answers, apart from how HTTP carries it.
#pragma once

#include "server/queue.hpp"

#include <functional>
#include <map>

namespace testd {

/// Becomes a problem document.
struct HttpError : std::runtime_error {
    HttpError(int http_status, const std::string& detail) : std::runtime_error(detail), status(http_status) {}
    int status;
};

using Parameters = std::multimap<std::string, std::string>;

/// Where a client's event stream has got to.
struct StreamPosition {
    RunId run = 0;
    std::size_t sequence = 0;
    std::string state; ///< What was last said of the run itself.
    bool ended = false;
};

/// Every method may be called from any thread. Those that return text return JSON, unless they say otherwise.
class Api {
public:
    Api(std::string store_path, Queue& queue) : store_path_(std::move(store_path)), queue_(&queue) {}

    RunId submit(std::string_view body);
    std::string runs(const Parameters& parameters);
    std::string run(std::string_view id);
    std::string cases(std::string_view id, const Parameters& parameters);
    std::string junit(std::string_view id);
    std::string cancel(std::string_view id);

    StreamPosition open_stream(std::string_view id, std::string_view last_event_id);

    /// The next server-sent events. Waits a short while for some, and gives a comment if none come.
    std::string next_events(StreamPosition& position);

private:
    using Lease = std::unique_ptr<Store, std::function<void(Store*)>>;

    Lease lease_store();
    Run existing_run(Store& store, std::string_view id);

    std::string store_path_;
    Queue* queue_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<Store>> idle_stores_;
};

} // namespace testd
