// The daemon's parts, and the way of a request through them to its route.
#pragma once

#include "daemon/answer_cache.hpp"
#include "daemon/gate.hpp"
#include "daemon/joined_runs.hpp"
#include "daemon/metrics.hpp"
#include "daemon/notices.hpp"
#include "daemon/queue.hpp"
#include "gpu/inventory.hpp"

namespace testd {

struct DaemonSettings {
    QueueSettings queue;
    std::string token;
    Address address;
    bool behind_proxy = false;
    std::uint64_t upload_quota = 0;
    Webhook webhook;
    bool trusts_reports = false; ///< `--changed` may rely on what a token that may only report has sent.
    Duration lease{};            ///< Of a joined host.
};

struct Daemon {
    explicit Daemon(const DaemonSettings& settings);

    /// Any thread may call it.
    HttpResponse respond(const HttpRequest& request);

    std::string store_path;
    bool trusts_reports;

    // Each kind of work has connections of its own, so that no kind can keep another waiting.
    StorePool readers;
    StorePool writers;
    StorePool bulk; ///< For a whole run at once, which also takes much memory.

    AnswerCache answers;
    Gate gate;
    std::shared_future<Inventory> inventory = find_gpus_soon();
    Metrics metrics;
    News news;
    Notices notices;
    Depot depot;
    Queue queue;
    JoinedRuns joined;

private:
    void note_end(const Run& run);
};

} // namespace testd
